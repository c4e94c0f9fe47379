"""`PageTest`, the result of the test for coupling, and the weakest bias that the test could have found.

*Coupling* is a pull of one worker's answers on a page on each other. It is *polarised* if the answers are too
much alike, and a *quota* if a yes makes other yeses rarer. Its *strength* is in the units of
`SimulatedCrowd.bias_strength`: at 1, unanimous other answers move an answer's log-odds by 0.4.

The weakest bias that a job would show is found by simulating new answers on the job's own pages.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, ndtr, ndtri

from ..labels.screen import slopes
from ..markup import paragraph
from ..paper import counts
from ..tables import renumber, totals
from .answers import Answers, first_rows
from .coupling import screened, statistic
from .harm import draw_from, grid_posterior
from .regression import Estimate
from .wording import CONFOUNDS, name_of, p_in_words, sentences

POWER = 0.8  # a bias counts as detectable if the test would find it this often
STRONGEST = 8.0  # the greatest strength that is simulated
WEAKEST_TRIED = 0.5  # weaker biases are scaled down from this one, since z is then linear in the strength
SIMULATED_ANSWERS = 800_000  # for each kind of bias
# The workers simulated here are equally skilled, which overstates z by up to this factor.
# `benchmarks.verdicts constants` measures it.
OPTIMISM = 1.1
GRID = np.linspace(-5, 5, 21)  # of an item's log-odds
LONGEST_EXTRAPOLATION = 200  # no number of pages is advised beyond this many times the job's own
VERDICTS = {
    "not detected": "No coupling was found",
    "polarised": "Polarised: answers on a page are more alike than items and workers explain",
    "quota": "A yes makes other yeses on the page rarer, as if workers kept to a quota",
}


@dataclass(eq=False)
class PageTest:
    """The result of `page_test`.

    Attributes
    ----------
    verdict : str
        "polarised", "quota", "not detected" or "not testable".
    status : str
        The audit's status for coupling: "found", "suspected", "not found" or "not testable".
    z, p_value : float
        z is positive for polarised and negative for quota. Both are NaN when not testable.
    explanation : str
        The result in words.
    screen : DataFrame
        Each worker's `judgments`, `slope` on the other voters, and whether they were `set_aside`.
    z_unscreened : float
        z with every worker.
    not_ruled_out : tuple of str
        What else could explain a "polarised" or "quota" verdict.
    detectable_by_kind : dict
        After "not detected", the weakest "polarised" and "quota" bias that these pages would show 80% of the
        time, in the units of `SimulatedCrowd.bias_strength`. A kind that could be missed at 8 has inf.
    detectable : float or None
        The larger of those two.
    pages_needed : int or None
        Roughly how many more pages would show half of `detectable`, or strength 4 if that is inf. It is None
        if the job is too small to tell.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> judgments = pd.DataFrame({"item": range(2000), "worker": "w1", "label": [0, 1] * 1000})
    >>> bb.page_test(judgments).status
    'not testable'
    """

    screen: pd.DataFrame
    explanation: str = ""
    verdict: str = "not testable"
    status: str = "not testable"
    z: float = np.nan
    p_value: float = np.nan
    z_unscreened: float = np.nan
    not_ruled_out: tuple[str, ...] = ()
    detectable: float | None = None
    detectable_by_kind: dict[str, float] = field(default_factory=dict)
    pages_needed: int | None = None

    def _repr_html_(self) -> str:
        return paragraph(self.explanation, lead=f"Coupling: {self.status}.")

    def __repr__(self) -> str:
        return f"Coupling: {self.status}. {self.explanation}"


def describe(answers: Answers, result: Estimate | str, status: str) -> PageTest:
    """Make a `PageTest` from the audit's `result` for coupling and its `status`, such as "found".

    A `result` that is text says why coupling cannot be tested. `add_sensitivity` fills in `detectable` later.
    """
    answers = answers.without_repeats()
    slope, set_aside = slopes(answers.item, answers.worker, answers.label)
    names = answers.table["worker"].take(answers.row[first_rows(answers.worker)])
    screen = pd.DataFrame(
        {"judgments": np.bincount(answers.worker), "slope": slope.round(9) + 0.0, "set_aside": set_aside},
        pd.Index(names),
    ).sort_index()
    if isinstance(result, str):
        return PageTest(screen, f"Coupling cannot be tested. {result}")

    z = z_unscreened = result.statistic.z
    p_value = float(2 * ndtr(-abs(z)))
    verdict = "not detected" if status == "not found" else name_of("coupling", result)
    said = [f"{VERDICTS[verdict]} (z = {z:.1f}, {p_in_words(p_value)})."]
    said += [f"The test allows for signs of {CONFOUNDS[name]}." for name in result.statistic.removed]
    confounds: tuple = ()
    if status == "suspected":
        said.append(result.caveat)
        confounds = result.confounds
    if set_aside.any():
        unscreened = statistic(answers)
        z_unscreened = unscreened.z if unscreened else np.nan
        said.append(
            f"The test set aside {set_aside.sum():,} of {len(screen):,} workers for hardly following the "
            f"other voters, which can mimic a page effect. With them, z would be {z_unscreened:.1f}."
        )
    return PageTest(screen, sentences(*said), verdict, status, z, p_value, z_unscreened, confounds)


def add_sensitivity(test: PageTest, result: Estimate, level: float, rng: np.random.Generator) -> None:
    """Add to a "not detected" `test`, in place, how strong a bias must be for these pages to show it.

    This sets `detectable_by_kind`, `detectable` and `pages_needed`, and extends the `explanation`. `level` is
    the test's false alarm rate.
    """
    answers = result.answers.without_repeats()
    needed_z = (ndtri(POWER) - ndtri(level / 2)) * result.statistic.widening * OPTIMISM
    weakest = detectable_strengths(screened(answers), needed_z, rng)
    shown = {}
    for kind, strength in weakest.items():
        test.detectable_by_kind[kind] = strength if strength <= STRONGEST else np.inf
        shown[kind] = f"{strength:g}" if strength <= STRONGEST else f"over {STRONGEST:g}"
    test.detectable = max(test.detectable_by_kind.values())
    test.explanation += (
        f" To be found on these pages {POWER:.0%} of the time, polarisation would need a strength of "
        f"{shown['polarised']}, and a quota a strength of {shown['quota']}. So a weaker bias is possible. "
        "At strength 1, a page whose other answers are unanimous moves an answer's log-odds by 0.4."
    )
    # z grows as the root of the number of pages, so finding half the strength takes four times the pages.
    growth = (2 * max(*weakest.values(), STRONGEST) / STRONGEST) ** 2
    if growth <= LONGEST_EXTRAPOLATION:
        test.pages_needed = int(float(f"{(growth - 1) * (answers.page.max() + 1):.2g}"))
        test.explanation += (
            f" Finding both at strength {min(test.detectable, STRONGEST) / 2:.2g} takes roughly "
            f"{test.pages_needed:,} more pages, with items assigned to them at random."
        )


def plausible_logits(answers: Answers, rng: np.random.Generator) -> np.ndarray:
    """Draw each answer's log-odds of a yes, item plus worker, for a crowd that disagrees as much as this one.

    An item's own few votes would make it look surer than it is, so each item is drawn from its posterior.
    """
    item = renumber(answers.item)
    yeses = np.bincount(item, answers.label)
    log_likelihood = np.outer(yeses, log_expit(GRID)) + np.outer(np.bincount(item) - yeses, log_expit(-GRID))
    posterior = grid_posterior(log_likelihood, np.ones_like(GRID), steps=49)
    logit = draw_from(GRID, posterior.cumsum(axis=1), rng)[item]
    p = expit(logit)
    # This is one Newton step for each worker's bias in log-odds. The 2 is a prior precision that shrinks it.
    worker_bias = totals(answers.worker, answers.label - p) / (totals(answers.worker, p * (1 - p)) + 2)
    # Workers' biases pull an item's yes-share toward a half, by about this factor on the log-odds.
    return logit * np.sqrt(1 + np.pi / 8 * worker_bias.var()) + worker_bias


def simulate(answers: Answers, logits: np.ndarray, strength: float, rng: np.random.Generator) -> Answers:
    """Draw new answers on the same pages: a quota if `strength` is positive, and polarised if negative."""
    label = np.empty_like(answers.label)
    for k in np.unique(answers.size).tolist():
        rows = np.flatnonzero(answers.size == k).reshape(-1, k)
        # Pages are drawn in chunks, to limit memory.
        for part in np.array_split(rows, 1 + rows.size * k // 4_000_000):
            label[part] = counts.sample(counts.binary(logits[part]), strength * counts.bias_shape(k), rng)
    return replace(answers, label=label)


def detectable_strengths(answers: Answers, needed_z: float, rng: np.random.Generator) -> dict[str, float]:
    """Find, for each kind of bias, the strength at which simulated answers have a mean z of `needed_z`.

    Each run moves the strength to where the runs so far put that mean. A result above STRONGEST is only a
    straight-line extrapolation.
    """
    # A run is charged 4,000 answers beyond its own, which limits a tiny job to about 200 runs.
    n_runs = max(SIMULATED_ANSWERS // (len(answers) + 4000), 2)
    logits = [plausible_logits(answers, rng) for _ in range(min(n_runs // 2, 16))]
    found = {}
    for kind, sign in {"polarised": 1, "quota": -1}.items():
        strength = 1.0
        weighted_z = weighted_strength = 0.0
        for run in range(n_runs):
            tried = np.clip(strength, WEAKEST_TRIED, STRONGEST)
            simulated = simulate(answers, logits[run % len(logits)], -sign * tried, rng)
            test = statistic(screened(simulated), rough=True)
            # Later runs are nearer the answer, and count for more.
            weighted_z += (run + 1) * sign * (test.z if test else 0)
            weighted_strength += (run + 1) * tried
            strength = needed_z * weighted_strength / weighted_z if weighted_z > 0 else np.inf
        found[kind] = float(f"{strength:.2g}")
    return found
