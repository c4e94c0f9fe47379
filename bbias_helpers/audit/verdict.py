"""The page test: a verdict on whether items on one page sway each other's labels."""

from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ..checks import check
from ..tables import MAX_CLASSES, as_judgments, is_binary
from .answers import Answers, as_answers, obstacle, varies
from .comparison import Comparison, compare
from .detectable import POWER, STRONGEST, detectable_strengths
from .screen import screen

LEVEL = 0.05
LONGEST_EXTRAPOLATION = 200  # times the pages at hand
CONFOUNDS = {
    "drift": "workers whose leniency drifts over time",
    "group taste": "workers' tastes for certain groups of items",
    "position": "an effect of position on pages shown in shuffled order",
    "page composition": "what the other items on the page are, which can shift a whole page either way",
}
COLUMNS = {"drift": "time", "group taste": "group", "position": "position"}


@dataclass(frozen=True, eq=False)
class PageTest:
    """The result of `page_test`.

    `z` is positive for polarised and negative for quota; it and `p_value` are NaN when not testable.
    `screen` has each worker's `judgments`, `slope` and `set_aside`, and `z_unscreened` is z with everyone.
    `not_ruled_out` names what else could explain a "polarised" or "quota" verdict.

    After "not detected", `detectable_by_kind` holds the weakest "polarised" and "quota" bias that these pages
    would show 80% of the time, in the units of `SimulatedCrowd.bias_strength`. `detectable` is the larger,
    and `pages_needed` is roughly how many more pages half of it needs. A kind that could be missed even
    at strength 8 has inf; `pages_needed` is then for strength 4, or None if the job is too small to tell.
    """

    verdict: str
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
        return f"<p><strong>Verdict: {self.verdict}.</strong> {escape(self.explanation)}</p>"

    def __repr__(self) -> str:
        return f"Verdict: {self.verdict}. {self.explanation}"


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def rivals_of(verdict: str, found: Comparison, answers: Answers, critical: float) -> dict[str, str]:
    """The confounds that could have produced this verdict, and what stops the data from excluding each."""
    if verdict == "quota":
        # Drift and taste only ever make a page's answers more alike.
        return {"position": "`position` is not recorded"} if (answers.position < 0).mean() > 0.1 else {}
    rivals = {}
    for name, z in found.z_without.items():
        if (getattr(answers, COLUMNS[name]) < 0).all():
            rivals[name] = f"`{COLUMNS[name]}` is not recorded"
        elif not z > critical:
            pages = "consecutive pages" if name == "drift" else "other pages in the same group"
            rivals[name] = f"the comparison with workers' {pages} is too weak to tell"
    if varies(answers.item, answers.company()).mean() > 0.1:
        rivals["page composition"] = "items met different page-mates, and `page_effects` tests for that"
    return rivals


def _more_pages(strength: float, n_pages: int) -> int | None:
    """How many more pages would show half this strength, at most STRONGEST: z grows as their root."""
    growth = (2 * strength / min(strength, STRONGEST)) ** 2
    return int(float(f"{(growth - 1) * n_pages:.2g}")) if growth <= LONGEST_EXTRAPOLATION else None


def _reach(weakest: dict[str, float], pages_needed: int | None, found: Comparison) -> list[str]:
    """What a verdict of "not detected" leaves open."""
    names = {"polarised": "polarisation", "quota": "a quota"}
    shown = " or ".join(f"{names[kind]} of strength {v:g}" for kind, v in weakest.items() if np.isfinite(v))
    missed = " or ".join(names[kind] for kind, v in weakest.items() if np.isinf(v))
    said = ["A bias has strength 1 if unanimous page-mates move an answer's log-odds by 0.4."]
    if shown:
        said.append(f"These pages would show {shown}, {POWER:.0%} of the time; a weaker bias is possible.")
    if missed:
        said.append(f"This job could miss {missed} even at strength {STRONGEST:g}.")
    if pages_needed:
        half = min(max(weakest.values()), STRONGEST) / 2
        dealt = ", with items dealt to them at random" if found.misfit_share > 0.2 else ""
        said.append(f"Showing both at strength {half:.2g} needs roughly {pages_needed:,} more pages{dealt}.")
    else:
        said.append("It is too small to say how many more pages would do: get at least ten times as many.")
    return said


def page_test(
    judgments: pd.DataFrame,
    *,
    positive: Any = None,
    level: float = LEVEL,
    sensitivity: bool = True,
    seed: int = 0,
) -> PageTest:
    """Test whether items on one page sway each other's labels. It needs no gold and no features.

    Workers who hardly follow the others are set aside. The rest are compared with the other voters on each
    item and with themselves on their other pages. `time`, `group` and `position` are used where known.
    `level` is the two-sided false alarm rate. `sensitivity=False` skips the simulation behind `detectable`,
    which is all that `seed` affects.
    """
    check(level=level)
    answers, workers = as_answers(judgments, positive)
    slope, set_aside = screen(answers)
    table = pd.DataFrame({"judgments": np.bincount(answers.worker)}, workers)
    table = table.assign(slope=slope.round(9) + 0.0, set_aside=set_aside)
    if reason := obstacle(answers):
        return PageTest("not testable", np.nan, np.nan, f"A page effect cannot be tested. {reason}", table)

    kept = answers[~set_aside[answers.worker]]
    found = compare(kept)
    z_unscreened = compare(answers).z if set_aside.any() else found.z
    screening = []
    if set_aside.any():
        screening.append(
            f"The test set aside {set_aside.sum():,} of {len(workers):,} workers "
            f"({1 - len(kept) / len(answers):.0%} of the answers) for hardly following the other voters."
        )
    if found.shortage:
        said = ["A page effect cannot be tested.", found.shortage, *screening]
        return PageTest("not testable", np.nan, np.nan, " ".join(said), table)

    p_value, critical = float(2 * ndtr(-abs(found.z))), -ndtri(level / 2)
    if p_value >= level:
        verdict, finding = "not detected", "No page effect was detected"
    elif found.z > 0:
        verdict, finding = "polarised", "Answers on a page are more alike than items and workers explain"
    else:
        verdict, finding = "quota", "A yes makes other yeses on the page rarer, as if workers kept to a quota"
    said = [f"{finding} (z = {found.z:.1f}, {p_text(p_value)})."]
    said += [f"This allows for signs of {CONFOUNDS[name]}." for name in found.removed]
    rivals = {} if verdict == "not detected" else rivals_of(verdict, found, kept, critical)
    said += [f"It could also come from {CONFOUNDS[name]}: {why}." for name, why in rivals.items()]

    weakest: dict[str, float] = {}
    pages_needed = None
    if verdict == "not detected" and sensitivity:
        weakest = detectable_strengths(kept, critical, found.widening, np.random.default_rng(seed))
        pages_needed = _more_pages(max(weakest.values()), answers.page.max() + 1)
        weakest = {kind: value if value <= STRONGEST else np.inf for kind, value in weakest.items()}
        said += _reach(weakest, pages_needed, found)
    said += screening
    if verdict == "not detected" and abs(z_unscreened) > critical:
        said.append(f"With them z would be {z_unscreened:.1f}, but such workers can mimic a page effect.")
    return PageTest(
        verdict=verdict,
        z=found.z,
        p_value=p_value,
        explanation=" ".join(said),
        screen=table,
        z_unscreened=z_unscreened,
        not_ruled_out=tuple(rivals),
        detectable=max(weakest.values(), default=None),
        detectable_by_kind=weakest,
        pages_needed=pages_needed,
    )


def page_tests(judgments: pd.DataFrame, *, seed: int = 0, sensitivity: bool = True) -> dict[str, PageTest]:
    """`page_test` of each class against the rest, at one joint 5% level. Of two classes, one is enough.

    Of more than 20, the commonest are tested.
    """
    labels = as_judgments(judgments)["label"]
    if is_binary(labels):
        return {"yes": page_test(judgments, sensitivity=sensitivity, seed=seed)}
    classes = sorted(labels.value_counts().sort_index().nlargest(MAX_CLASSES).index)
    if len(classes) == 2:
        del classes[1]
    level = LEVEL / len(classes)
    return {
        c: page_test(judgments, positive=c, level=level, sensitivity=sensitivity, seed=seed) for c in classes
    }
