"""From the same-page sum and its controls to one z."""

from dataclasses import dataclass, field

import numpy as np

from ..tables import totals
from .answers import Answers
from .remark import Remark
from .residuals import Residuals, Sum, pair_sum

MIN_PAIRS, MIN_PAGES = 30, 15  # below these z is too far from normal
EVIDENCE = 2.0  # the z of a control above which it is subtracted
EVIDENCE_LAGS = 3
# Workers differ in skill in ways that their terms miss. Where pages hold like items, that leaves residuals
# correlated by up to about this multiple of the likeness, which enough data would take for polarisation.
# `tests.benchmarks.verdicts constants` measures it.
MISFIT = 0.012


@dataclass(frozen=True)
class Comparison:
    z: float = np.nan
    shortage: Remark | None = None  # why there is no z
    error: float = np.nan  # z's unit, as a change in the chance of a yes from all other answers no to all yes
    misfit_share: float = 0.0  # of the variance of a positive z
    removed: tuple[str, ...] = ()  # the confounds that showed themselves and were subtracted
    widening: float = 1.0  # of the standard error, by that subtraction
    z_without: dict[str, float] = field(default_factory=dict)  # z less each control, NaN if there is none


def likeness(answers: Answers) -> float:
    """The correlation between the yes-shares of two items on a page, or 0 if it is negative."""
    share = answers.share() - answers.label.mean()
    return max(pair_sum(answers.page, share) / (pair_sum(answers.page) * (share**2).mean() + 1e-12), 0.0)


def compare(answers: Answers, *, rough: bool = False) -> Comparison:
    """The z of same-page pairs, less whichever controls show a confound.

    A control costs power, so it is subtracted only on evidence. When both are, they may or may not
    measure the same thing, and z is the most cautious reading. A `rough` z, which is for averaging
    over simulated answers, takes no controls and a single probe.
    """
    left_over = Residuals.of(answers, rough=rough)
    same, n_pairs = left_over.same_page() if left_over else (Sum(0, 0), 0.0)
    n_pages = left_over.spare_pages() if left_over else 0
    if left_over is None or n_pairs < MIN_PAIRS or n_pages < MIN_PAGES:
        least = {"least_pairs": MIN_PAIRS, "least_pages": MIN_PAGES}
        return Comparison(shortage=Remark("few pairs", pairs=int(n_pairs), pages=n_pages, **least))
    misfit = (
        MISFIT * likeness(answers) * pair_sum(left_over.answers.page, np.sqrt(left_over.working_weight))
    ) ** 2

    def z(reading: Sum) -> float:
        return Sum(reading.value, reading.variance + misfit * (reading.value > 0)).z

    plain = Sum(same.value, same.variance * left_over.free_share())
    if rough:
        return Comparison(z(plain))
    control = {"drift": left_over.drift(), "group taste": left_over.group_interaction()}
    sign = control | {"drift": left_over.drift(EVIDENCE_LAGS)}
    evident = {name: c for name, c in control.items() if c and (sign[name] or c).z > EVIDENCE}
    readings = [same.less(c) for c in evident.values()] + [same.less(*evident.values()) if evident else plain]
    zs = [z(reading) for reading in readings]
    # The same-page sum grows by its own variance for each unit of log-odds that another item's yes adds.
    log_odds = np.sqrt(readings[-1].variance + misfit) / plain.variance
    n_others = np.mean(left_over.answers.size[left_over.answers.size > 1] - 1)
    response = np.mean(left_over.restored**2 / (1 - 1 / left_over.votes))
    response *= answers.disputed().sum() / (totals(answers.item) > 1).sum()
    return Comparison(
        error=log_odds * n_others * response,
        z=min(zs, key=abs) if min(zs) * max(zs) > 0 else 0.0,
        misfit_share=misfit / (misfit + plain.variance),
        removed=tuple(evident),
        widening=np.sqrt((readings[-1].variance + misfit) / (plain.variance + misfit)),
        z_without={name: z(same.less(c)) if c else np.nan for name, c in control.items()},
    )
