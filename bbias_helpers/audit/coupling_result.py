"""The page test's result by itself: its verdict in words, and after "not detected", what it could have shown.

The weakest bias that a job would show is found by simulating new answers on the job's own pages.
"""

from dataclasses import dataclass, field, replace
from typing import Any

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

POWER = 0.8
STRONGEST = 8.0
WEAKEST_TRIED = 0.5  # weaker biases are scaled down from this one, since z is then linear in the strength
SIMULATED_ANSWERS = 800_000  # for each kind of bias
# The workers simulated here are equally skilled, which overstates z by up to this factor.
# `benchmarks.verdicts constants` measures it.
OPTIMISM = 1.1
GRID = np.linspace(-5, 5, 21)  # of an item's log-odds
LONGEST_EXTRAPOLATION = 200  # times the pages at hand
VERDICTS = {
    "not detected": "No coupling was found",
    "polarised": "Polarised: answers on a page are more alike than items and workers explain",
    "quota": "A yes makes other yeses on the page rarer, as if workers kept to a quota",
}


@dataclass(frozen=True, eq=False)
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
    >>> import bbias_helpers as bb
    >>> judgments = pd.DataFrame({"item": range(2000), "worker": "Ann", "label": [0, 1] * 1000})
    >>> bb.page_test(judgments).status
    'not testable'
    """

    verdict: str
    status: str
    z: float
    p_value: float
    explanation: str
    screen: pd.DataFrame
    z_unscreened: float = np.nan
    not_ruled_out: tuple[str, ...] = ()
    detectable: float | None = None
    detectable_by_kind: dict[str, float] = field(default_factory=dict)
    pages_needed: int | None = None

    def _repr_html_(self) -> str:
        return paragraph(self.explanation, lead=f"Coupling: {self.status}.")

    def __repr__(self) -> str:
        return f"Coupling: {self.status}. {self.explanation}"


def describe(
    table: pd.DataFrame, answers: Answers, result: Estimate | str, status: str, level: float, rng: Any = None
) -> PageTest:
    """Turn the audit's `result` for coupling and its `status` into a `PageTest`.

    `table` names the workers. With an `rng`, "not detected" comes with the strengths that would have shown.
    """
    answers = answers.without_repeats()
    slope, set_aside = slopes(answers.item, answers.worker, answers.label)
    names = table["worker"].take(answers.row[first_rows(answers.worker)])
    columns = {
        "judgments": np.bincount(answers.worker),
        "slope": slope.round(9) + 0.0,
        "set_aside": set_aside,
    }
    workers = pd.DataFrame(columns, pd.Index(names)).sort_index()
    screening = ""
    if set_aside.any():
        screening = (
            f"The test set aside {set_aside.sum():,} of {len(workers):,} workers "
            f"({1 - np.mean(~set_aside[answers.worker]):.0%} of the answers) for hardly following the other "
            "voters."
        )
    if isinstance(result, str):
        explanation = sentences("Coupling cannot be tested.", result, screening)
        return PageTest("not testable", "not testable", np.nan, np.nan, explanation, workers)

    z = result.details.z
    p_value = float(2 * ndtr(-abs(z)))
    z_unscreened = statistic(answers).z if screening else z
    verdict = "not detected" if status == "not found" else name_of("coupling", result)
    said = [f"{VERDICTS[verdict]} (z = {z:.1f}, {p_in_words(p_value)})."]
    said += [f"The test allows for signs of {CONFOUNDS[name]}." for name in result.details.removed]
    confounds: tuple = ()
    if status == "suspected":
        said.append(result.caveat)
        confounds = result.confounds
    critical = -ndtri(level / 2)
    weakest = {}
    pages_needed = None
    if status == "not found" and rng:
        weakest = detectable_strengths(screened(answers), critical, result.details.widening, rng)
        # z grows as the root of the number of pages.
        growth = (2 * max(*weakest.values(), STRONGEST) / STRONGEST) ** 2
        if growth <= LONGEST_EXTRAPOLATION:
            pages_needed = int(float(f"{(growth - 1) * (answers.page.max() + 1):.2g}"))
        weakest = {kind: value if value <= STRONGEST else np.inf for kind, value in weakest.items()}
        said += _left_open(weakest, pages_needed, like_items=result.details.misfit_share > 0.2)
    said.append(screening)
    if status == "not found" and abs(z_unscreened) > critical:
        said.append(f"With them z would be {z_unscreened:.1f}, but such workers can mimic a page effect.")
    detectable = max(weakest.values(), default=None)
    return PageTest(
        verdict,
        status,
        z,
        p_value,
        sentences(*said),
        workers,
        z_unscreened,
        confounds,
        detectable,
        weakest,
        pages_needed,
    )


def _left_open(weakest: dict[str, float], pages_needed: int | None, *, like_items: bool) -> list[str]:
    """Say which biases a "not detected" leaves open, and how many more pages would show weaker ones."""
    names = {"polarised": "polarisation", "quota": "a quota"}
    shown = " or ".join(f"{names[kind]} of strength {v:g}" for kind, v in weakest.items() if v < np.inf)
    missed = " or ".join(names[kind] for kind in weakest if weakest[kind] == np.inf)
    said = ["At strength 1, a page whose other answers are unanimous moves an answer's log-odds by 0.4."]
    if shown:
        said.append(f"These pages would show {shown}, {POWER:.0%} of the time; a weaker bias is possible.")
    if missed:
        said.append(f"This job could miss {missed} even at strength {STRONGEST:g}.")
    if pages_needed:
        half = min(max(weakest.values()), STRONGEST) / 2
        how = ", with items assigned to them at random" if like_items else ""
        said.append(f"Showing both at strength {half:.2g} needs roughly {pages_needed:,} more pages{how}.")
    else:
        said.append("The job is too small to say how many more pages would do: get ten times as many.")
    return said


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
    worker_bias = totals(answers.worker, answers.label - p) / (totals(answers.worker, p * (1 - p)) + 2)
    # Workers' biases pull an item's yes-share toward a half, by about this factor on the log-odds.
    return logit * np.sqrt(1 + np.pi / 8 * worker_bias.var()) + worker_bias


def simulate(answers: Answers, logits: np.ndarray, strength: float, rng: np.random.Generator) -> Answers:
    """Draw new answers on the same pages: a quota if `strength` is positive, and polarised if negative."""
    label = np.empty_like(answers.label)
    for k in np.unique(answers.size).tolist():
        rows = np.flatnonzero(answers.size == k).reshape(-1, k)
        for part in np.array_split(rows, 1 + rows.size * k // 4_000_000):
            label[part] = counts.sample(counts.binary(logits[part]), strength * counts.bias_shape(k), rng)
    return replace(answers, label=label)


def detectable_strengths(
    answers: Answers, critical: float, widening: float, rng: np.random.Generator
) -> dict[str, float]:
    """Find, for each kind of bias, the strength at which z passes `critical` with probability POWER.

    Each run moves the strength to where the runs so far put the mean z that this power needs.
    `widening` is the factor by which the controls raised the standard error on the real answers.
    A result above STRONGEST is only a straight-line extrapolation.
    """
    needed = (critical + ndtri(POWER)) * widening * OPTIMISM
    n_runs = max(SIMULATED_ANSWERS // (len(answers) + 4000), 2)
    logits = [plausible_logits(answers, rng) for _ in range(min(n_runs // 2, 16))]
    found = {}
    for kind, sign in {"polarised": 1, "quota": -1}.items():
        strength = 1.0
        weighted_z = weighted_strength = 0.0
        for run in range(n_runs):
            tried = np.clip(strength, WEAKEST_TRIED, STRONGEST)
            simulated = simulate(answers, logits[run % len(logits)], -sign * tried, rng)
            z = statistic(screened(simulated), rough=True).z
            # Later runs are nearer the answer, and count for more.
            weighted_z += (run + 1) * sign * np.nan_to_num(z)
            weighted_strength += (run + 1) * tried
            strength = needed * weighted_strength / weighted_z if weighted_z > 0 else np.inf
        found[kind] = float(f"{strength:.2g}")
    return found
