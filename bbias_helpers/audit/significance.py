"""Run the five tests, and decide which effects stand at one false alarm rate for all together."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from .context import context, previous
from .coupling import coupling
from .estimate import Estimate, clearest
from .job import Job
from .place import position, size

KINDS = ("context", "previous", "position", "size", "coupling")
STATUSES = ("found", "suspected", "not found", "not testable")
CHANCE = "It passes its own test, but among this many checks chance could give it."
Result = Estimate | str  # or why there is none


def each_kind(jobs: list[Job], level: float) -> dict[str, list[Result]]:
    """A result for each of the `jobs`, which are one job's classes. Errors by size are the same for all."""
    strictest = level / len(KINDS)
    results = {test.__name__: [test(job) for job in jobs] for test in (context, previous, position)}
    results["size"] = [size(jobs[0], strictest)]
    shifts = [clearest_class(results[kind]) for kind in ("context", "previous")]
    matters = any(isinstance(shift, Estimate) and shift.p_value < level for shift in shifts)
    results["coupling"] = [coupling(job, strictest, composition_matters=matters) for job in jobs]
    return results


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
    """The estimates that are significant by Bonferroni's rule, those with no doubt first, then the clearest.

    The page test keeps its own level, and lends it to a context effect that would explain it. The two also
    count together, since either effect shows in both. An estimate that passes only so comes with a doubt.
    """
    joint = level / max(len(estimates), 1)
    significant = {kind: estimate for kind, estimate in estimates.items() if estimate.p_value < joint}
    for kind in _passing_with_coupling(estimates, level, joint):
        significant.setdefault(kind, replace(estimates[kind], doubt=estimates[kind].doubt or CHANCE))
    order = sorted(
        significant, key=lambda kind: (bool(significant[kind].doubt), -abs(significant[kind].slope.t))
    )
    return {kind: significant[kind] for kind in order}


def distinct(estimates: dict[str, Estimate]) -> dict[str, Estimate]:
    """Without coupling if an effect of the page-mates is there to explain it: either shows as the other."""
    polarised = "coupling" in estimates and estimates["coupling"].slope.value > 0
    explained = "context" in estimates or ("previous" in estimates and polarised)
    return {kind: one for kind, one in estimates.items() if kind != "coupling" or not explained}
