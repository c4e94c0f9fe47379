"""How large the paired experiment of section 2.3 must be to show a ratio.

With n focal items, v votes on each batch and w workers, the log of the ratio r = p₂ / p₁ has the variance

    ((1 − p₁) / p₁ + (1 − p₂) / p₂) × (1 + (v − 1) ρ) / (n v)  +  (τ log r)² / w

An item's difficulty cancels, since each item is compared with itself. So ρ is only the correlation that is
left between two votes on one batch. τ says how much the effect differs between workers.

The experiment (Zhuang and Young, WSDM 2015) shows each focal item in two batches: a control batch, and a test
batch that is larger or has more positives. p₁ is the rate of yeses on focal items in control batches, and p₂
that in test batches. That rate is the true positive rate (TPR) for positive items, and the false positive
rate (FPR) for negative ones.
"""

import math
from bisect import bisect_left

from scipy.special import stdtr, stdtrit

from ..tables import DataError
from ..tables.checks import check
from .ratios import FEWEST_ANSWERS, FEWEST_PAIRED_ITEMS

VOTE_CORRELATION = 0.05  # ρ
WORKER_SPREAD = 0.5  # τ: the standard deviation of a worker's own effect, as a share of the mean effect
WORKERS = 20  # w: a study is divided among at least this many


def power_of(n_pairs: float, ratio: float, base_rate: float, votes: int) -> float:
    """Return the chance that the 95% interval of `rate_ratios` lies wholly on the true `ratio`'s side of 1.

    `n_pairs` is the number of focal items, `base_rate` is p₁, and `votes` is the number of votes on a batch.
    """
    if n_pairs < FEWEST_PAIRED_ITEMS or n_pairs * votes < FEWEST_ANSWERS:
        return 0.0
    effect = abs(math.log(ratio))
    of_one_vote = 1 / base_rate + 1 / min(ratio * base_rate, 1) - 2
    design_effect = 1 + (votes - 1) * VOTE_CORRELATION
    variance = of_one_vote * design_effect / (n_pairs * votes) + (WORKER_SPREAD * effect) ** 2 / WORKERS
    dof = 1 / (1 / n_pairs + 1 / WORKERS)
    return stdtr(dof, effect / math.sqrt(variance) - stdtrit(dof, 0.975))


def study_size(ratio: float, base_rate: float, *, power: float = 0.8, votes: int = 5) -> int:
    """Find how many items the paired experiment of `paired_batches` needs in order to show an effect.

    The effect is a ratio of the true positive rate (TPR) or of the false positive rate (FPR).

    The calculation allows for votes on one batch that resemble each other, and for an effect that differs
    between workers. It supposes at least 20 workers.

    Parameters
    ----------
    ratio : float
        The rate in test batches over the rate in control batches, such as 0.8 or 1.5.
    base_rate : float
        The TPR or FPR in control batches, from 0 to 1.
    power : float
        The wanted chance that the ratio's 95% interval leaves 1 out.
    votes : int
        The number of workers who answer each batch.

    Returns
    -------
    int
        The focal items to show on both sides of a threshold: positive ones for TPR, negative ones for FPR.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> bb.study_size(0.8, 0.8)  # a true positive rate of 80% that falls to 64%
    41
    """
    check(ratio=ratio, base_rate=base_rate, power=power, votes=votes)
    if ratio * base_rate > 1:
        raise DataError(f"A ratio of {ratio} takes a base rate of {base_rate} above 1. Lower one of them.")
    return bisect_left(range(10**15), power, key=lambda n: power_of(n, ratio, base_rate, votes))
