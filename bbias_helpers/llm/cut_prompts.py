"""Which prompts a server cut to its context without a word, as Ollama does. Its token counts show it."""

import re
from collections.abc import Sequence

import numpy as np

SHORTEST_CONTEXT = 200  # tokens. No prompt under this is taken for cut
SHORTFALL = 0.7  # of the tokens that shorter prompts predict, under which a prompt was cut
MOST_BYTES_A_TOKEN = 16  # on average, in any script
USUAL_BYTES_A_TOKEN = 4.2
USUAL_CONTEXTS = 2 ** np.arange(10, 21)
SUSPECTS = 20  # token counts that are looked into. A server cuts all prompts to about one count
_RUN = re.compile(r"(.)\1{3,}", re.DOTALL)  # such as a rule of dashes, which takes few tokens
# Where kinds of character end: space and signs, digits, signs, Latin, accents, and then block by block.
_KINDS = np.r_[48, 58, 65, 128, 0x250, 0x400:0x3100:0x80, 0x3400, 0xA000, 0xAC00, 0xD800, 0x10000]


def make_up(prompt: str) -> np.ndarray:
    """A prompt's words, its bytes, and its characters of each kind."""
    text = _RUN.sub(r"\1", prompt)
    points = np.frombuffer(text.encode("utf-32-le", "replace"), dtype=np.uint32)
    kinds = np.bincount(np.searchsorted(_KINDS, points, side="right"), minlength=len(_KINDS) + 1)
    return np.r_[len(text.split()), len(text.encode(errors="replace")), kinds].astype(np.int32)


def _predicted(kinds: np.ndarray, counted: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The tokens of some rows, from what each kind of character took in prompts with clearly fewer."""
    from scipy.optimize import nnls  # slow to import

    shorter = np.flatnonzero(counted < 0.9 * counted[rows].min())[:5000]
    if not len(shorter):
        return np.zeros(rows.sum())
    # A kind that those prompts hardly vary in could get any rate, and so gets none.
    known = np.ptp(kinds[shorter], axis=0) >= 10
    design = np.c_[np.ones(len(kinds)), kinds[:, known]]
    rates = nnls(design[shorter], counted[shorter])[0]
    return design[rows] @ rates


def cut(prompts: Sequence[np.ndarray], counts: Sequence[int]) -> np.ndarray:
    """Whether each prompt was cut, which shows as fewer tokens than its length calls for.

    That many prompts share a count shows nothing, since texts are often cut to one length beforehand.

    Parameters
    ----------
    prompts : sequence of arrays
        The `make_up` of each prompt that one model was sent.
    counts : sequence of int
        The tokens that its server counted in each.
    """
    table = np.array(prompts)
    counted = np.array(counts)
    words = table[:, 0]
    size = table[:, 1]
    kinds = table[:, 2:]
    long = counted >= SHORTEST_CONTEXT
    found = long & (counted < np.maximum(words, size / MOST_BYTES_A_TOKEN))
    by_suspicion = counted[long][np.argsort((counted / size)[long], kind="stable")]
    for count in list(dict.fromkeys(by_suspicion))[:SUSPECTS]:
        rows = counted == count
        predicted = _predicted(kinds, counted, rows)
        if count == counted.max() and count in USUAL_CONTEXTS:  # here any shortfall is a cut
            predicted = np.maximum(predicted, size[rows] / USUAL_BYTES_A_TOKEN) / SHORTFALL
        found[rows] |= count < SHORTFALL * predicted
        found[rows] |= found[rows].mean() > 0.5  # most fall short, so the server cuts to this count
    return found
