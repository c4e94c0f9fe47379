"""A classifier's scores: those of the paper's Table 2 and average precision, or two for more classes."""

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


def _f_score(precision: np.ndarray, recall: np.ndarray, beta: float) -> np.ndarray:
    return (1 + beta**2) * precision * recall / np.maximum(beta**2 * precision + recall, 1e-12)


def _counts_above(gold: np.ndarray, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct probability from the highest down, and the positives and negatives at or above it."""
    negated, place = np.unique(-probability.round(10), return_inverse=True)
    return -negated, np.bincount(place, gold).cumsum(), np.bincount(place, 1 - gold).cumsum()


def evaluate(
    gold: np.ndarray, probability: np.ndarray, validation_gold: np.ndarray, validation_probability: np.ndarray
) -> dict[str, float]:
    """Every metric on a test set with both classes. F1* and F0.5* take their thresholds from validation."""
    thresholds, true, false = _counts_above(gold, probability)
    precision = true / (true + false)
    recall = true / true[-1]
    candidates, found, mistaken = _counts_above(validation_gold, validation_probability)

    def f_at(threshold: float, beta: float) -> float:
        reached = np.count_nonzero(thresholds >= threshold)
        return float(_f_score(precision, recall, beta)[reached - 1]) if reached else 0.0

    def f_tuned(beta: float) -> float:
        scores = _f_score(found / (found + mistaken), found / found[-1], beta)
        return f_at(candidates[scores.round(12).argmax()], beta)

    return {
        "average_precision": float(np.diff(recall, prepend=0) @ precision),
        "auc": float(np.trapezoid(np.r_[0, recall], np.r_[0, false / false[-1]])),
        "f05": f_at(0.5, 0.5),
        "f1_tuned": f_tuned(1),
        "f05_tuned": f_tuned(0.5),
        "recall_at_95": float(recall[precision >= 0.95].max(initial=0)),
        "recall_at_90": float(recall[precision >= 0.90].max(initial=0)),
    }


def evaluate_classes(gold: np.ndarray, chances: np.ndarray) -> dict[str, float]:
    """Accuracy, and the mean of the classes' F1, for the likeliest of `chances` (items, classes)."""
    m = chances.shape[1]
    predicted = chances.round(10).argmax(axis=1)
    right = np.bincount(gold[predicted == gold], minlength=m)
    f1 = 2 * right / (np.bincount(gold, minlength=m) + np.bincount(predicted, minlength=m))
    return {"accuracy": float(right.sum() / len(gold)), "macro_f1": float(f1.mean())}
