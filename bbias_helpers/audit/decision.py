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
    # The tests that need most memory go first, while no other's results are held.
    results = {"coupling": [coupling(job, strictest) for job in jobs]}
    results["position"] = [position(job, strictest) for job in jobs]
    for test in (previous, context):
        # Under a rule such as a ranking, coupling's remark says why these two mean nothing either.
        results[test.__name__] = results["coupling"] if jobs[0].has_fixed_answers else list(map(test, jobs))
    return results | {"size": [size(jobs[0], strictest)]}


def coupling_explains_context(estimates: dict[str, Estimate], level: float) -> bool:
    """Whether the context slope is no more than the coupling would give, within error or a factor of 1.75.

    Positive items draw yeses, and coupled answers pass those on to the rest of the page. So coupling alone
    gives a context slope of its own size, times the yeses that positive content draws. Context alone gives
    about twice that or more.
    """
    if not {"context", "coupling"} <= estimates.keys() or estimates["coupling"].p_value >= level:
        return False
    shift, pull = estimates["context"], estimates["coupling"]
    if shift.job is not pull.job or shift.slope.value * pull.slope.value <= 0:
        return False
    gain = Content.of(shift.job).gain * shift.span / pull.span
    passed_on, error = gain * abs(pull.slope.value), np.hypot(shift.slope.error, gain * pull.slope.error)
    return bool(abs(shift.slope.value) - passed_on < max(2.5 * error, 0.75 * passed_on))


def explained(estimates: dict[str, Estimate], level: float) -> str | None:
    """The one of context and coupling that the other accounts for, if either."""
    if coupling_explains_context(estimates, level):
        return "context"
    if "coupling" not in estimates:
        return None
    pull = estimates["coupling"]
    shifts = [one for kind in ("context", "previous") if (one := estimates.get(kind)) and one.p_value < level]
    if pull.slope.value < 0:
        return (
            "coupling"
            if any(one is estimates.get("context") and one.slope.value < 0 for one in shifts)
            else None
        )
    # A shift that all of an item's voters had is part of the item, so little of it reaches the test of
    # coupling.
    slight = pull.p_value >= level / len(KINDS)
    return "coupling" if any(slight or not one.fixed for one in shifts) else None


def with_confounding(estimates: dict[str, Estimate], level: float) -> dict[str, Estimate]:
    """The estimates, with a caveat on the one that another would produce as well."""
    kind = explained(estimates, level)
    if kind == "context":
        # Nothing that mimics coupling gives a context effect, so a sound one shows that the coupling is real.
        if not estimates[kind].caveats and estimates[kind].p_value < level / len(estimates):
            estimates = estimates | {"coupling": replace(estimates["coupling"], caveats=(), confirmed=True)}
        return estimates | {kind: replace(estimates[kind], caveats=(Remark("follows from coupling"),))}
    if kind and estimates[kind].slope.value > 0:
        caveats = Remark("follows from context", confound="page composition"), *estimates[kind].caveats
        return estimates | {kind: replace(estimates[kind], caveats=caveats)}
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
    significant = {
        kind: estimate
        for kind, estimate in estimates.items()
        if estimate.p_value < joint or estimate.confirmed
    }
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
    dropped = explained(estimates, level)
    return {kind: one for kind, one in estimates.items() if kind != dropped}
