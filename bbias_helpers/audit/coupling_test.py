"""The page test: the audit's estimate of coupling, seen by itself and in more detail."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ..intervals import LEVEL
from ..markup import paragraph
from ..tables import against_rest, as_judgments
from ..tables.checks import check
from . import wording
from .coupling import coupling
from .coupling_z import compare
from .decision import KINDS
from .detectable import STRONGEST, detectable_strengths
from .effects import PageEffects
from .estimate import Estimate
from .job import Job, as_jobs
from .remark import Remark
from .screen import screen

LONGEST_EXTRAPOLATION = 200  # times the pages at hand


@dataclass(frozen=True, eq=False)
class PageTest:
    """The result of `page_test`.

    `status` is the audit's for coupling: "found", "suspected", "not found" or "not testable". `verdict` names
    its direction. `z` is positive for polarised and negative for quota; it and `p_value` are NaN when not
    testable. `screen` has each worker's `judgments`, `slope` and `set_aside`, and `z_unscreened` is z with
    everyone. `not_ruled_out` names what else could explain a "polarised" or "quota" verdict.

    After "not detected", `detectable_by_kind` holds the weakest "polarised" and "quota" bias that these pages
    would show 80% of the time, in the units of `SimulatedCrowd.bias_strength`. `detectable` is the larger,
    and `pages_needed` is roughly how many more pages half of it needs. A kind that could be missed even
    at strength 8 has inf; `pages_needed` is then for strength 4, or None if the job is too small to tell.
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
    table = against_rest(as_judgments(judgments), positive)
    (job,) = as_jobs(table, None, None)
    result = coupling(job, level / len(KINDS))
    status = "not found"
    if isinstance(result, Estimate) and result.p_value < level:  # what else could explain it is then needed
        found = PageEffects(table, [job], level, seed)
        result, status = found.estimates["coupling"], found.effects.loc["coupling", "status"]
    return _view(table, job, result, status, level, np.random.default_rng(seed) if sensitivity else None)


def page_tests(found: PageEffects) -> dict[str, PageTest]:
    """The page test of each class that an audit took against the rest, with no search for `detectable`."""
    chosen, tests = found.estimates.get("coupling"), {}
    for job, result in found.by_class("coupling"):
        status = "not found"
        if chosen and isinstance(result, Estimate) and found.effects.loc["coupling", "status"] != status:
            if job is chosen.job:
                result, status = chosen, found.effects.loc["coupling", "status"]
            elif result.p_value * chosen.chosen_from < found.level:
                status = "suspected"
        tests["yes" if job.name is None else job.name] = _view(found.table, job, result, status, found.level)
    return tests


def _view(
    table: pd.DataFrame, job: Job, result: Estimate | Remark, status: str, level: float,
    rng: np.random.Generator | None = None,
) -> PageTest:  # fmt: skip
    """With an `rng`, "not detected" comes with the strengths that would have shown."""
    answers = job.answers.once()
    slope, set_aside = screen(answers)
    names = table["worker"].take(answers.row[np.unique(answers.worker, return_index=True)[1]])
    columns = {
        "judgments": np.bincount(answers.worker),
        "slope": slope.round(9) + 0.0,
        "set_aside": set_aside,
    }
    workers = pd.DataFrame(columns, pd.Index(names)).sort_index()
    kept = ~set_aside[answers.worker]
    screening = [Remark("screened", aside=set_aside.sum(), workers=len(workers), share=1 - kept.mean())]
    screening = screening if set_aside.any() else []
    if isinstance(result, Remark):
        explanation = wording.say(Remark("untestable"), result, *screening)
        return PageTest("not testable", "not testable", np.nan, np.nan, explanation, workers)

    found, critical = result.details, -ndtri(level / 2)
    z_unscreened, p_value = compare(answers).z if set_aside.any() else found.z, float(2 * ndtr(-abs(found.z)))
    verdict = "not detected" if status == "not found" else wording.name_of("coupling", result)
    caveats = result.caveats if status == "suspected" else ()
    remarks = [Remark(verdict, z=found.z, p=p_value)]
    remarks += [*(Remark("allowed for", confound=name) for name in found.removed), *caveats]
    weakest: dict[str, float] = {}
    pages_needed, left_open = None, ""
    if verdict == "not detected" and rng:
        weakest = detectable_strengths(answers[kept], critical, found.widening, rng)
        pages_needed = _more_pages(max(weakest.values()), answers.page.max() + 1)
        weakest = {kind: value if value <= STRONGEST else np.inf for kind, value in weakest.items()}
        left_open = wording.detectable(weakest, pages_needed, like_items=found.misfit_share > 0.2)
    if verdict == "not detected" and abs(z_unscreened) > critical:
        screening.append(Remark("with the screened", z=z_unscreened))
    return PageTest(
        verdict=verdict,
        status=status,
        z=found.z,
        p_value=p_value,
        explanation=" ".join(filter(None, [wording.say(*remarks), left_open, wording.say(*screening)])),
        screen=workers,
        z_unscreened=z_unscreened,
        not_ruled_out=tuple(one.values["confound"] for one in caveats if "confound" in one.values),
        detectable=max(weakest.values(), default=None),
        detectable_by_kind=weakest,
        pages_needed=pages_needed,
    )
