"""Run the five tests, and decide which effects stand at one false alarm rate for all together."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from .content import Content
from .context import context
from .coupling import coupling
from .estimate import Estimate, clearest
from .job import Job
from .position import position
from .previous import previous
from .remark import Remark
from .size import size

KINDS = ("context", "previous", "position", "size", "coupling")
STATUSES = ("found", "suspected", "not found", "not testable")
Result = Estimate | Remark  # or why there is none


def each_kind(jobs: list[Job], level: float) -> dict[str, list[Result]]:
    """A result for each of the `jobs`, which are one job's classes. Errors by size are the same for all."""
    strictest = level / len(KINDS)
    results = {test.__name__: [test(job) for job in jobs] for test in (context, previous, position)}
    results["size"] = [size(jobs[0], strictest)]
    results["coupling"] = [coupling(job, strictest) for job in jobs]
    return results


def coupling_explains_context(estimates: dict[str, Estimate], level: float) -> bool:
    """Whether the context slope is no more than the coupling would give, within error or within a half.

    Positive items draw yeses, and coupled answers pass those on to the rest of the page. So coupling alone
    gives a context slope of its own size, times the yeses that positive content draws. Context alone gives
    about twice that or more.
    """
    if not {"context", "coupling"} <= estimates.keys() or estimates["coupling"].p_value >= level:
        return False
    shift, pull = estimates["context"], estimates["coupling"]
    if shift.job is not pull.job or shift.slope.value * pull.slope.value <= 0:
        return False
    gain = Content.of(shift.job).gain
    passed_on, error = gain * abs(pull.slope.value), np.hypot(shift.slope.error, gain * pull.slope.error)
    return bool(abs(shift.slope.value) - passed_on < max(2 * error, passed_on / 2))


def with_confounding(estimates: dict[str, Estimate], level: float) -> dict[str, Estimate]:
    """The estimates, with a caveat on each that another effect would produce as well."""
    if coupling_explains_context(estimates, level):
        return estimates | {
            "context": replace(estimates["context"], caveats=(Remark("follows from coupling"),))
        }
    shifts = [estimates[kind].p_value < level for kind in ("context", "previous") if kind in estimates]
    if any(shifts) and "coupling" in estimates and estimates["coupling"].slope.value > 0:
        return estimates | {
            "coupling": replace(estimates["coupling"], caveats=(Remark("follows from context"),))
        }
    return estimates


def clearest_class(results: list[Result]) -> Result:
    """The estimate that is furthest from chance, allowing for the others having been tried."""
    tested = [result for result in results if isinstance(result, Estimate)]
    if not tested:
        return results[0]
    number, rivals = clearest([estimate.slope for estimate in tested])
    best = tested[number]
    return replace(best, chosen_from=best.chosen_from * len(tested), rivals=best.rivals * rivals)


def _passing_with_coupling(estimates: dict[str, Estimate], level: float, joint: float) -> list[str]:
    pair = {kind: estimates[kind] for kind in ("context", "coupling") if kind in estimates}
    if "coupling" not in pair:
        return []
    if pair["coupling"].p_value >= level:
        together = sum(np.sign(one.slope.value) * ndtri(one.p_value / 2) for one in pair.values())
        if abs(together) / np.sqrt(2) < -ndtri(joint / 2):
            return []
    return [kind for kind, one in pair.items() if one.p_value < level]


def judged(estimates: dict[str, Estimate], level: float) -> dict[str, Estimate]:
    """The estimates that are significant by Bonferroni's rule, those with no caveat first, then the clearest.

    The page test keeps its own level, and lends it to a context effect that would explain it. The two also
    count together, since either effect shows in both. An estimate that passes only so comes with a caveat.
    """
    joint = level / max(len(estimates), 1)
    significant = {kind: estimate for kind, estimate in estimates.items() if estimate.p_value < joint}
    for kind in _passing_with_coupling(estimates, level, joint):
        significant.setdefault(
            kind, replace(estimates[kind], caveats=estimates[kind].caveats or (Remark("chance"),))
        )
    order = sorted(
        significant, key=lambda kind: (bool(significant[kind].caveats), -abs(significant[kind].slope.t))
    )
    return {kind: significant[kind] for kind in order}


def distinct(estimates: dict[str, Estimate], level: float) -> dict[str, Estimate]:
    """Without the effect that another explains, since coupling and context each show as the other."""
    polarised = "coupling" in estimates and estimates["coupling"].slope.value > 0
    explained = "coupling" if "context" in estimates or ("previous" in estimates and polarised) else ""
    if coupling_explains_context(estimates, level):
        explained = "context"
    return {kind: one for kind, one in estimates.items() if kind != explained}
