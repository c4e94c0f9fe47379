"""The context effect without gold, where each item always had the same items beside it.

If items were assigned at random, two items of a batch are no more alike than any two of their group.
Assimilation makes them more alike and contrast less. Only different workers' answers are multiplied.
"""

from functools import partial

import numpy as np
import pandas as pd

from ..intervals import effective_clusters
from ..tables import means, renumber, totals
from .content import bias_elsewhere
from .estimate import Estimate, bands, profile
from .job import Job
from .regression import MANY_CLUSTERS, Design, Slope
from .remark import Remark


def _with_others(values: np.ndarray, within: np.ndarray, worker: np.ndarray) -> np.ndarray:
    """For each answer, the sum of `values` over other workers' answers with the same `within`."""
    return totals(within, values) - totals(renumber(within, worker), values)


def fixed_pages(job: Job) -> Estimate | None:
    used = job.answers.size > 1
    answers = job.answers[used]
    batch, group = renumber(job.item_set[used]), renumber(job.block[used])
    worker, item = answers.worker, renumber(batch, answers.item)
    centred, ones = answers.label - means(group, answers.label), np.ones(len(answers))
    centred -= bias_elsewhere(centred, worker, renumber(batch, worker))
    # A slot that draws yeses sets a batch's items apart, as a contrast does.
    centred -= means(renumber(job.size[used], job.slot[used] + 1), centred)
    centred -= means(group, centred)

    # Sums of products, and their numbers: on the same item, in the same batch, and in the same group.
    sums = [centred * _with_others(centred, key, worker) for key in (item, batch, group)]
    pairs = [_with_others(ones, key, worker) for key in (item, batch, group)]
    n_apart = totals(group, pairs[2] - pairs[1])
    usual = totals(group, sums[2] - sums[1]) / np.maximum(n_apart, 1)
    compared = n_apart > 0
    n_same, n_together = compared * pairs[0], compared * (pairs[1] - pairs[0])
    if n_same.sum() < 100 or effective_clusters(n_together, batch) < MANY_CLUSTERS:
        return None
    spread = (compared * sums[0] - n_same * usual).sum() / n_same.sum()  # of the items' true yes-rates
    excess = compared * (sums[1] - sums[0]) - n_together * usual
    covariance = excess.sum() / n_together.sum()
    n_batches = totals(group, 1 / totals(batch))
    score = np.bincount(
        batch, (excess - n_together * covariance) * np.sqrt(n_batches / np.maximum(n_batches - 1, 1))
    )
    error = np.sqrt(score @ score) / n_together.sum()
    n_others = np.average(answers.size - 1, weights=n_together)
    if spread < 0.005 or error == 0:
        return None

    # Items' mean answers have this variance, and a batch's mean has `ratio` times what chance gives it.
    observed = spread + max((centred**2 - usual)[compared].mean() - spread, 0) / totals(item).mean()
    ratio = max(1 + n_others * covariance / observed, 0.02)

    def effect(ratio: float) -> float:
        """A slope b stretches a batch's mean by 1 + b, and differences within it by 1 - b / mates."""
        correlation = np.clip((ratio - 1) * observed / spread / n_others, -1 / n_others, 0.99)
        stretch = np.sqrt(max(1 + n_others * correlation, 0) / (1 - correlation))
        return (stretch - 1) / (1 + stretch / n_others)

    # A variance is skewed, and its logarithm is not.
    t = np.log(ratio) / (n_others * error / observed / ratio)
    value = effect(ratio)
    slope = Slope(value, abs(value / t) if t else 1.0, effective_clusters(n_together, batch) - 1)
    others = (totals(group, answers.label) - totals(batch, answers.label)) / np.maximum(
        totals(group) - totals(batch), 1
    )
    exposure = np.zeros(len(used))
    # The effect has also stretched the differences between groups, which are all that is seen of the mates.
    exposure[used] = compared * (others - answers.label.mean()) / max(1 + value, 0.3)
    return Estimate(
        job,
        slope,
        "yeses",
        Remark("context"),
        exposure=exposure,
        unseen=used * np.sqrt(spread / np.maximum(job.answers.size - 1, 1)),
        source=job.item_set,
        fixed=True,
        remarks=(Remark("from likeness"),),
        caveats=() if job.random else (Remark("not known random"),),
        profile=partial(_profile, job),
    )


def _profile(job: Job) -> pd.DataFrame:
    """The yes-rate against what other workers said of the other items on the page, within groups."""
    answers, page = job.answers, job.answers.page
    item = renumber(job.item_set, answers.item)
    others = totals(item) - 1
    share = (totals(item, job.yes) - job.yes) / np.maximum(others, 1)
    used = (answers.size > 1) & (others > 0)
    beside = (totals(page, share) - share) / np.maximum(answers.size - 1, 1)
    return profile(job, Design.of(job, used, same_items=False), job.yes, bands(beside, used), 100 * beside)
