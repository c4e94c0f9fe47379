"""How far a model's answers are from the gold, or from its own answers on the smallest pages."""

import numpy as np
import pandas as pd

from ..tables import has

USUAL_LOSS = 2  # wrong labels in 100
USUAL_LOSS_OF_A_STEP = 0.1  # for ratings. A step is a quarter of the scale, or one point from 1 to 5


def unit_of(levels: np.ndarray | None) -> float:
    """What a distance of 1 is shown as: 100 percentage points for classes, and a step for ratings."""
    return 100.0 if levels is None else float(np.ptp(levels)) / 4


def usual_loss(levels: np.ndarray | None) -> float:
    """The loss that is accepted unless the user says otherwise."""
    return USUAL_LOSS if levels is None else round(USUAL_LOSS_OF_A_STEP * unit_of(levels), 6)


def against_gold(judgments: pd.DataFrame) -> dict[str, float]:
    """How a judge's scores follow the gold. The share within one point is in percent."""
    both = judgments[["label", "gold"]].dropna().astype(float)
    off = both["label"] - both["gold"]
    return {
        "rank_correlation": both.rank().corr().iloc[0, 1],
        "mean_bias": off.mean(),
        "within_one": 100 * (off.abs().round(9) <= 1).mean(),
    }


class Reference:
    """What answers are compared with: the gold if there is any, or else the answers at the `smallest` size.

    Attributes
    ----------
    class_of : Series
        Each item's commonest reference label. For ratings, the level nearest to it.
    """

    def __init__(self, judgments: pd.DataFrame, smallest: int, levels: np.ndarray | None) -> None:
        self.levels = levels
        self.unit = unit_of(levels)
        self.is_gold = has(judgments, "gold")
        if self.is_gold:
            rows = judgments.dropna(subset="gold").drop_duplicates("item").assign(label=lambda t: t["gold"])
        else:
            rows = judgments[judgments["size"] == smallest]
        rows = rows if levels is None else rows.astype({"label": float})
        self._said = rows.groupby(["item", "label"]).size().rename("times").reset_index()
        self.class_of = self._said.sort_values("times", kind="stable").groupby("item")["label"].last()
        if levels is not None:
            nearest = np.abs(self.class_of.to_numpy(dtype=float)[:, None] - levels).argmin(axis=1)
            self.class_of = pd.Series(levels[nearest], self.class_of.index)

    def _distance(self, answers: pd.Series, reference: pd.Series) -> pd.Series:
        if self.levels is None:
            return (answers != reference).astype(float)
        return (answers - reference).abs().astype(float) / self.unit

    def distance(self, rows: pd.DataFrame, own: bool = False) -> pd.Series:
        """Each answer's mean distance from its item's reference, less its `own` part in that."""
        pairs = rows[["item", "label"]].assign(row=rows.index).merge(self._said, on="item")
        pairs["far"] = self._distance(pairs["label_x"], pairs["label_y"]) * pairs["times"]
        sums = pairs.groupby("row")[["far", "times"]].sum().reindex(rows.index)
        return sums["far"] / (sums["times"] - own).where(sums["times"] > own)

    def guessing(self) -> float:
        """The error of the best answer that is the same for all items."""
        labels = self._said["label"]
        constant = labels.mode()[0] if self.levels is None else labels.median()
        return self.unit * self._distance(labels, constant).mean()
