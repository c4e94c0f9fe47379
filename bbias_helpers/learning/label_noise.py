"""Training weights that allow for labels on which the whole crowd is wrong.

Votes cannot show such an error, so its label looks sure. Once a rare class is used up, each round adds only
negatives, and the few of those that the crowd calls positive come to outnumber the true positives. So a label
counts by the chance that it is right, given what the other items predict for it.
"""

import numpy as np

from ..paper import logistic

# These were chosen on seeds below 20 of `benchmarks.composition`.
FLIPPED, STEPS, RIDGE = 0.25, 4, 0.1
UNDOUBTED = 10  # items' worth of each class, spread over its labels: so few cannot vouch for each other


def reweighted(
    design: np.ndarray,
    shares: np.ndarray,
    trusted: np.ndarray,
    starts: dict[int, logistic.Starts] | None = None,
) -> np.ndarray:
    """(items, classes): how much each item counts for each class. The `trusted` rows stay as they are.

    Each class keeps the total weight that it has in `shares`. A rare one would otherwise fade from the
    predictions, since any label of it is a surprise. `starts` keeps each step's fit for the next call.
    """
    m, targets, doubted = shares.shape[1], shares.copy(), ~trusted
    totals = shares[doubted].sum(axis=0) + 1e-12
    floor = np.minimum(UNDOUBTED / totals, 1)
    starts = {} if starts is None else starts
    for step in range(STEPS):
        start = starts.setdefault(step, dict(starts.get(step - 1, {})))
        p = logistic.held_out_probabilities(design, targets, RIDGE, start)[doubted]
        right, wrong = p * (1 - FLIPPED), (1 - p) * FLIPPED / (m - 1)
        targets[doubted] = shares[doubted] * (floor + (1 - floor) * right / (right + wrong))
    targets[doubted] *= totals / (targets[doubted].sum(axis=0) + 1e-12)
    return targets
