"""Find the prompts that a server silently shortened, from the token counts that it reports.

A model's *context* is the most tokens that it can read. Some servers, such as Ollama, *cut* a longer prompt
to fit and answer without a warning, so the model labels items that it has not seen.
"""

import re

import numpy as np

SHORTEST_CONTEXT = 200  # tokens. No prompt under this is taken for cut
SHORTFALL = 0.7  # a prompt was cut if it has under this share of the tokens that shorter prompts predict
MOST_BYTES_A_TOKEN = 16  # on average, in any script
USUAL_BYTES_A_TOKEN = 4.2
USUAL_CONTEXTS = 2 ** np.arange(10, 21)  # tokens: 1,024, 2,048 and so on
MOST_SUSPECTS = 20  # token counts that are looked into. A server cuts all prompts to about one count
# The Unicode code points at which one kind of character ends and the next starts. Each kind may take its own
# number of tokens. The kinds are space and signs, digits, signs, Latin, accents, and then other scripts.
KINDS = np.r_[48, 58, 65, 128, 0x250, 0x400:0x3100:0x80, 0x3400, 0xA000, 0xAC00, 0xD800, 0x10000]


def composition(prompt: str) -> np.ndarray:
    """Count a prompt's words, its bytes, and its characters of each of the `KINDS`, in that order."""
    text = re.sub(r"(?s)(.)\1{3,}", r"\1", prompt)  # a run, such as a rule of dashes, takes few tokens
    points = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    kinds = np.bincount(KINDS.searchsorted(points, "right"), minlength=len(KINDS) + 1)
    return np.r_[len(text.split()), len(text.encode(errors="replace")), kinds].astype("int32")


def _predicted_tokens(kinds: np.ndarray, counted: np.ndarray, count: int) -> np.ndarray:
    """Predict each prompt's tokens from its characters, to judge the prompts that have `count` tokens.

    `kinds` has each prompt's characters of each kind, and `counted` its tokens by the server's count. The
    tokens for a character of each kind are fitted to up to 5,000 prompts with under 90% of `count`, which
    cannot have been cut to it. With no such prompt, every prediction is 0.
    """
    from scipy.optimize import nnls  # slow to import

    shorter = np.flatnonzero(counted < 0.9 * count)[:5000]
    if not len(shorter):
        return 0 * counted
    # If those prompts differ by under 10 characters of a kind, they cannot tell its rate, so it is left out.
    varied = np.ptp(kinds[shorter], axis=0) >= 10
    design = np.c_[np.ones(len(kinds)), kinds[:, varied]]
    return design @ nnls(design[shorter], counted[shorter])[0]


def were_cut(compositions: list, counted: np.ndarray) -> np.ndarray:
    """Return whether each prompt was cut, which shows as fewer tokens than its length calls for.

    That many prompts share a count shows nothing, since texts are often cut to one length beforehand.

    Parameters
    ----------
    compositions : list of ndarray
        The `composition` of each prompt that one model was sent.
    counted : ndarray
        The tokens that its server counted in each.
    """
    table = np.array(compositions)
    words, size = table.T[:2]
    long = counted >= SHORTEST_CONTEXT
    # A whole prompt has at least a token for each word, and one for every `MOST_BYTES_A_TOKEN` bytes.
    cut = long & (counted < np.maximum(words, size / MOST_BYTES_A_TOKEN))
    # Look into the token counts of the most suspect prompts: those with the fewest tokens for their bytes.
    fewest_a_byte_first = counted[long][(counted / size)[long].argsort(kind="stable")]
    for count in list(dict.fromkeys(fewest_a_byte_first))[:MOST_SUSPECTS]:
        predicted = _predicted_tokens(table[:, 2:], counted, count)
        least = SHORTFALL * predicted
        if count == counted.max() and count in USUAL_CONTEXTS:  # here any shortfall is a cut
            least = np.maximum(predicted, size / USUAL_BYTES_A_TOKEN)
        rows = counted == count
        cut[rows] |= count < least[rows]
        cut[rows] |= cut[rows].mean() > 0.5  # most fall short, so the server cuts to this count
    return cut
