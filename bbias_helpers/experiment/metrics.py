"""The scores of the paper's Table 2, and average precision."""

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

# Table 2 of Zhuang and Young (2015), in percent: their private LinkedIn comments and a live crowd.
_TABLE_2 = {
    "RND": [97.73, 57.74, 70.75, 69.95, 11.45, 43.49],
    "MU": [97.86, 68.58, 75.40, 69.83, 29.74, 48.16],
    "DA": [97.82, 60.84, 74.80, 73.98, 37.50, 52.17],
    "WDA": [98.17, 68.39, 76.45, 78.69, 51.97, 56.05],
}
PUBLISHED = pd.DataFrame.from_dict(_TABLE_2, "index", columns=list(METRICS)[1:]).rename_axis("strategy")


def _curve(gold: np.ndarray, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct threshold, falling, with the true and false positives at or above it.

    One sort serves every metric: scikit-learn's separate calls would cost more than a round's fit.
    """
    order = np.argsort(-probability)
    last = np.r_[np.flatnonzero(np.diff(probability[order])), len(order) - 1]
    hits = gold[order].cumsum()[last]
    return probability[order][last], hits, last + 1 - hits


def _f_score(hits: np.ndarray, false_alarms: np.ndarray, positives: int, beta: float) -> np.ndarray:
    return (1 + beta**2) * hits / np.maximum(beta**2 * positives + hits + false_alarms, 1e-12)


def evaluate(
    gold: np.ndarray, probability: np.ndarray, validation_gold: np.ndarray, validation_probability: np.ndarray
) -> dict[str, float]:
    """Every metric on a test set with both classes. F1* and F0.5* take their thresholds from validation."""
    probability, positives = probability.round(10), int(gold.sum())
    _, hits, false_alarms = _curve(gold, probability)
    precision, recall = hits / (hits + false_alarms), hits / positives
    thresholds, tuning_hits, tuning_alarms = _curve(validation_gold, validation_probability.round(10))

    def f_at(threshold: float, beta: float) -> float:
        flagged = gold[probability >= threshold]
        return _f_score(flagged.sum(), (1 - flagged).sum(), positives, beta).item()

    def f_tuned(beta: float) -> float:
        scores = _f_score(tuning_hits, tuning_alarms, validation_gold.sum(), beta)
        return f_at(thresholds[scores.argmax()], beta)

    return {
        "average_precision": float(np.diff(recall, prepend=0) @ precision),
        "auc": float(np.trapezoid(np.r_[0, recall], np.r_[0, false_alarms / false_alarms[-1]])),
        "f05": f_at(0.5, 0.5),
        "f1_tuned": f_tuned(1),
        "f05_tuned": f_tuned(0.5),
        "recall_at_95": float(recall[precision >= 0.95].max(initial=0)),
        "recall_at_90": float(recall[precision >= 0.90].max(initial=0)),
    }
