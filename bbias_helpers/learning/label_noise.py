"""Training weights that allow for labels on which the whole crowd is wrong.

Votes cannot show such an error, so its label looks sure. It matters most in active learning, once nearly all
the items of a rare class are labelled. Each round then adds only negatives, and the few of those that the
crowd calls positive come to outnumber the true positives. So a label is weighted by the chance that it is
right, given what a classifier that is trained on the other items predicts for it.
"""

import numpy as np

from ..paper import logistic

# These were chosen on seeds below 20 of `benchmarks.composition`.
ERROR_RATE = 0.25  # the prior chance that a label is wrong
STEPS = 4  # how often the classifier and the weights are fitted in turn
RIDGE = 0.1  # the ridge penalty of that classifier
MIN_TRUSTED = 10  # a class with this few labels is never down-weighted, and a larger one keeps this weight


def reweighted(
    design: np.ndarray, shares: np.ndarray, trusted: np.ndarray, starts: dict[int, logistic.Starts]
) -> np.ndarray:
    """Return how much each item counts for each class, as (items, classes).

    `design` holds the labelled items' features, and `shares` their labels, as the chance of each class. The
    rows that are marked `trusted`, such as those with gold, stay as they are. Each class keeps the total
    weight that it has in `shares`. A rare class would otherwise fade from the predictions, since any label of
    it is unlikely. `starts` is changed in place: it keeps each step's fit, for the next call to start from.
    """
    targets = shares.copy()
    doubted = ~trusted
    totals = shares[doubted].sum(axis=0) + 1e-12
    floor = np.minimum(MIN_TRUSTED / totals, 1)
    for step in range(STEPS):
        start = starts.setdefault(step, dict(starts.get(step - 1, {})))
        p = logistic.held_out_probabilities(design, targets, RIDGE, start)[doubted]
        right = p * (1 - ERROR_RATE)
        wrong = (1 - p) * ERROR_RATE / (len(totals) - 1)
        targets[doubted] = shares[doubted] * (floor + (1 - floor) * right / (right + wrong))
    targets[doubted] *= totals / (targets[doubted].sum(axis=0) + 1e-12)
    return targets
