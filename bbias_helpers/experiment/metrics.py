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


def _f_score(precision: np.ndarray, recall: np.ndarray, beta: float) -> np.ndarray:
    return (1 + beta**2) * precision * recall / np.maximum(beta**2 * precision + recall, 1e-12)


def evaluate(
    gold: np.ndarray, probability: np.ndarray, validation_gold: np.ndarray, validation_probability: np.ndarray
) -> dict[str, float]:
    """Every metric on a test set with both classes. F1* and F0.5* take their thresholds from validation."""
    from sklearn.metrics import precision_recall_curve, roc_auc_score  # slow to import

    probability = probability.round(10)
    precision, recall, thresholds = precision_recall_curve(gold, probability)
    *tuning, candidates = precision_recall_curve(validation_gold, validation_probability.round(10))

    def f_at(threshold: float, beta: float) -> float:
        return float(_f_score(precision, recall, beta)[np.searchsorted(thresholds, threshold)])

    def f_tuned(beta: float) -> float:
        scores = _f_score(tuning[0], tuning[1], beta)[:-1].round(12)
        return f_at(candidates[scores == scores.max()].max(), beta)

    return {
        "average_precision": float(-np.diff(recall) @ precision[:-1]),
        "auc": float(roc_auc_score(gold, probability)),
        "f05": f_at(0.5, 0.5),
        "f1_tuned": f_tuned(1),
        "f05_tuned": f_tuned(0.5),
        "recall_at_95": float(recall[precision >= 0.95].max()),
        "recall_at_90": float(recall[precision >= 0.90].max()),
    }
