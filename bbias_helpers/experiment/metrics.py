"""A classifier's scores on test items.

For two classes, they are average precision and those of Table 2 in Zhuang and Young (2015). AUC is the area
under the ROC curve. F0.5 is the F score that favours precision, at a threshold of 0.5. A star, as in F1*,
means that the threshold is the one that did best on separate validation items. R@.95 is the highest recall at
a precision of 95% or more. For more classes, the scores are accuracy and the mean of the classes' F1.
"""

from typing import Any

import numpy as np
import pandas as pd

METRICS = {
    "average_precision": "Average precision",
    "auc": "AUC",
    "f05": "F0.5",
    "f1_tuned": "F1*",
    "f05_tuned": "F0.5*",
    "recall_at_95": "R@.95",
    "recall_at_90": "R@.90",
}
CLASS_METRICS = {"accuracy": "Accuracy", "macro_f1": "Macro F1"}  # for more than two classes
NAMES = METRICS | CLASS_METRICS

# Table 2 of Zhuang and Young (2015), in percent: their private LinkedIn comments and a live crowd.
_TABLE_2 = {
    "RND": [97.73, 57.74, 70.75, 69.95, 11.45, 43.49],
    "MU": [97.86, 68.58, 75.40, 69.83, 29.74, 48.16],
    "DA": [97.82, 60.84, 74.80, 73.98, 37.50, 52.17],
    "WDA": [98.17, 68.39, 76.45, 78.69, 51.97, 56.05],
}
PUBLISHED = pd.DataFrame.from_dict(_TABLE_2, "index", columns=list(METRICS)[1:]).rename_axis("strategy")


def _f_score(hits: Any, picked: Any, positives: int, beta: float) -> Any:
    """Return the F score when `picked` items are called positive, and `hits` of them rightly so.

    `positives` is the number of truly positive items in all. A `beta` below 1 favours precision over recall.
    """
    return (1 + beta**2) * hits / (beta**2 * positives + picked)


def _by_threshold(gold: np.ndarray, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each distinct probability, highest first, and how many positives and items reach it."""
    negated, place, counts = np.unique(-probability.round(10), return_inverse=True, return_counts=True)
    return -negated, np.bincount(place, gold).cumsum(), counts.cumsum()


def evaluate(
    gold: np.ndarray, probability: np.ndarray, validation_gold: np.ndarray, validation_probability: np.ndarray
) -> dict[str, float]:
    """Return the `METRICS` on test items of both classes. F1* and F0.5* take thresholds from validation."""
    _, hits, picked = _by_threshold(gold, probability)
    precision = hits / picked
    recall = hits / hits[-1]
    false = picked - hits
    thresholds, tuning_hits, tuning_picked = _by_threshold(validation_gold, validation_probability)

    def f_score(beta: float, threshold: float | None = None) -> float:
        """Return the F score at a threshold, or else at the one that does best on validation."""
        if threshold is None:
            scores = _f_score(tuning_hits, tuning_picked, tuning_hits[-1], beta)
            threshold = thresholds[scores.round(12).argmax()]
        is_picked = probability.round(10) >= threshold
        return _f_score(gold[is_picked].sum(), is_picked.sum(), hits[-1], beta)

    return {
        "average_precision": np.diff(recall, prepend=0) @ precision,
        "auc": float(np.trapezoid(np.r_[0, recall], np.r_[0, false / false[-1]])),
        "f05": f_score(0.5, threshold=0.5),
        "f1_tuned": f_score(1),
        "f05_tuned": f_score(0.5),
        "recall_at_95": recall[precision >= 0.95].max(initial=0),
        "recall_at_90": recall[precision >= 0.90].max(initial=0),
    }


def evaluate_classes(gold: np.ndarray, chances: np.ndarray) -> dict[str, float]:
    """Return the accuracy and the classes' mean F1, for the likeliest of `chances` (items, classes)."""
    from sklearn.metrics import f1_score  # slow to import

    predicted = chances.round(10).argmax(axis=1)
    return {"accuracy": np.mean(predicted == gold), "macro_f1": f1_score(gold, predicted, average="macro")}
