"""The page test: a verdict on whether items on one page sway each other's labels."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ..intervals import LEVEL
from ..markup import paragraph
from ..tables import MAX_CLASSES, as_judgments, is_binary, varies
from ..tables.checks import check
from . import wording
from .answers import Answers, as_answers, obstacle
from .coupling_z import Comparison, compare
from .detectable import STRONGEST, detectable_strengths
from .remark import Remark
from .screen import screen

LONGEST_EXTRAPOLATION = 200  # times the pages at hand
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
        return paragraph(self.explanation, lead=f"Verdict: {self.verdict}.")

    def __repr__(self) -> str:
        return f"Verdict: {self.verdict}. {self.explanation}"


def rivals_of(found: Comparison, answers: Answers, critical: float) -> dict[str, Remark]:
    """The confounds that could have produced this z, and what stops the data from excluding each."""
    if found.z <= 0:
        # Drift and worker-by-group interaction only ever make a page's answers more alike.
        unknown = (answers.position < 0).mean() > 0.1
        return (
            {"position": Remark("confound not recorded", confound="position", column="position")}
            if unknown
            else {}
        )
    rivals = {}
    for name, z in found.z_without.items():
        if (getattr(answers, COLUMNS[name]) < 0).all():
            rivals[name] = Remark("confound not recorded", confound=name, column=COLUMNS[name])
        elif not z > critical:
            rivals[name] = Remark(f"weak control of {name}", confound=name)
    if varies(answers.item, answers.item_set()).mean() > 0.1:
        rivals["page composition"] = Remark("items change pages", confound="page composition")
    return rivals


def _more_pages(strength: float, n_pages: int) -> int | None:
    """How many more pages would show half this strength, at most STRONGEST: z grows as their root."""
    growth = (2 * strength / min(strength, STRONGEST)) ** 2
    return int(float(f"{(growth - 1) * n_pages:.2g}")) if growth <= LONGEST_EXTRAPOLATION else None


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
        return PageTest("not testable", np.nan, np.nan, wording.say(Remark("untestable"), reason), table)

    kept = answers[~set_aside[answers.worker]]
    found = compare(kept)
    z_unscreened = compare(answers).z if set_aside.any() else found.z
    share = 1 - len(kept) / len(answers)
    screening = [Remark("screened", aside=set_aside.sum(), workers=len(workers), share=share)] * int(
        set_aside.any()
    )
    if found.shortage:
        explanation = wording.say(Remark("untestable"), found.shortage, *screening)
        return PageTest("not testable", np.nan, np.nan, explanation, table)

    p_value, critical = float(2 * ndtr(-abs(found.z))), -ndtri(level / 2)
    verdict = "not detected" if p_value >= level else "polarised" if found.z > 0 else "quota"
    rivals = {} if verdict == "not detected" else rivals_of(found, kept, critical)
    remarks = [Remark(verdict, z=found.z, p=p_value)]
    remarks += [*(Remark("allowed for", confound=name) for name in found.removed), *rivals.values()]
    weakest: dict[str, float] = {}
    pages_needed, left_open = None, ""
    if verdict == "not detected" and sensitivity:
        weakest = detectable_strengths(kept, critical, found.widening, np.random.default_rng(seed))
        pages_needed = _more_pages(max(weakest.values()), answers.page.max() + 1)
        weakest = {kind: value if value <= STRONGEST else np.inf for kind, value in weakest.items()}
        left_open = wording.detectable(weakest, pages_needed, like_items=found.misfit_share > 0.2)
    if verdict == "not detected" and abs(z_unscreened) > critical:
        screening.append(Remark("with the screened", z=z_unscreened))
    return PageTest(
        verdict=verdict,
        z=found.z,
        p_value=p_value,
        explanation=" ".join(filter(None, [wording.say(*remarks), left_open, wording.say(*screening)])),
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
