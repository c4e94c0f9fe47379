"""Estimate the context effect without gold, in a job where each item always had the same items beside it.

The *context effect* is the change in an item's chance of a yes when the other items on its page are more
positive. It is called *assimilation* if the chance rises, and *contrast* if it falls. A *batch* is a set of
items shown together, and a *page* is one worker's answers to a batch. A *group* here is the set of items,
such as one query's results, from which a batch was drawn. *Gold* is a known true label.

If items were assigned at random, two items of a batch are no more alike than any two of their group.
Assimilation makes them more alike, and contrast less. So the covariance of answers within a batch is compared
with that between batches. Only different workers' answers are multiplied.

With m other items on a page, a slope b stretches a batch's mean by 1 + b, and the differences within the
batch by 1 − b / m. That turns the ratio of the two into a slope.
"""

from functools import partial

import numpy as np

from ..intervals import effective_clusters
from ..tables import means, renumber, totals
from .regression import MANY_CLUSTERS, NOT_KNOWN_RANDOM, Estimate, Regression

BIAS_PRIOR = 20  # a worker's bias is shrunk as if they had given this many more answers without any


def bias_elsewhere(excess: np.ndarray, worker: np.ndarray, page: np.ndarray) -> np.ndarray:
    """Estimate, for each answer, its worker's tendency to say yes, from that worker's other pages only.

    `excess` is each answer less what is usual for it. The estimate is its mean, shrunk toward 0 by
    BIAS_PRIOR.
    """
    return (totals(worker, excess) - totals(page, excess)) / (totals(worker) - totals(page) + BIAS_PRIOR)


def fixed_pages(regression: Regression, content: np.ndarray) -> Estimate | None:
    """Estimate the context effect from how alike a batch's items are, or return None if too little varies.

    `content` is how positive each answer's item is by its other votes. It and the `regression` serve only for
    the exposure and for the data behind the effect.
    """
    everything = regression.answers
    answers = everything[everything.paged]
    batch = renumber(answers.item_set)
    group = renumber(answers.block)
    item = renumber(batch, answers.item)
    centred = answers.label - means(group, answers.label)
    centred -= bias_elsewhere(centred, answers.worker, renumber(batch, answers.worker))
    # A slot that draws yeses sets a batch's items apart, as a contrast does.
    centred -= means(renumber(answers.shown_size, answers.slot + 1), centred)
    centred -= means(group, centred)

    def products(key: np.ndarray) -> np.ndarray:
        """Multiply each centred answer by other workers' centred answers with the same `key`.

        Returns shape (2, answers): each answer's sum of those products, and how many products there are.
        """
        own = renumber(key, answers.worker)
        return np.array([centred * (totals(key, centred) - totals(own, centred)), totals(key) - totals(own)])

    # Two answers are to the `same` item, to two items `together` in one batch, or to items `apart` in two
    # batches of one group. Each name holds sums of products, and its `n_` twin counts them.
    on_item = products(item)
    in_batch = products(batch)
    apart, n_apart = products(group) - in_batch
    n_apart = totals(group, n_apart)
    usual = totals(group, apart) / n_apart.clip(1)  # the mean product between a group's batches
    compared = n_apart > 0
    same, n_same = compared * on_item
    together, n_together = compared * (in_batch - on_item)
    n_clusters = effective_clusters(n_together, batch) if n_same.sum() >= 100 else 0
    if n_clusters < MANY_CLUSTERS:
        return None
    item_variance = (same - n_same * usual).sum() / n_same.sum()  # of the items' true yes-rates
    excess = together - n_together * usual
    covariance = excess.sum() / n_together.sum()
    n_batches = totals(group, 1 / totals(batch))
    score = (excess - n_together * covariance) * np.sqrt(n_batches / (n_batches - 1).clip(1))
    error = np.linalg.norm(np.bincount(batch, score)) / n_together.sum()
    # Items whose true yes-rates hardly differ give a context effect nothing to work on.
    if item_variance < 0.005 or error == 0:
        return None

    # Items' mean answers have the `observed` variance. The variance of a batch's mean is `ratio` times what
    # it would be by chance. `stretch` is (1 + b) / (1 − b / m), which is then solved for the slope b.
    m = np.average(answers.size - 1, weights=n_together)
    noise = max((centred**2 - usual)[compared].mean() - item_variance, 0)
    observed = item_variance + noise / totals(item).mean()
    ratio = max(1 + m * covariance / observed, 0.02)
    correlation = np.clip((ratio - 1) * observed / item_variance / m, -1 / m, 0.99)
    stretch = np.sqrt(max(1 + m * correlation, 0) / (1 - correlation))
    slope = (stretch - 1) / (1 + stretch / m)
    # The t statistic is taken on the logarithm of the ratio, whose distribution is less skewed.
    t = np.log(ratio) / (m * error / observed / ratio)

    others = everything.mean_of_others(content)
    return Estimate(
        everything,
        slope,
        error=abs(slope / t) if t else 1.0,
        dof=n_clusters - 1,
        caveat="" if answers.is_random else NOT_KNOWN_RANDOM,
        # The effect has also stretched the differences between batches, which are all that is seen of them.
        exposure=everything.centred(others) / max(1 + slope, 0.3),
        profile=partial(regression.profile, everything.label, 100 * others),
    )
