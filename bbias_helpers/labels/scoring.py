"""How well each way of aggregating agrees with gold that it was not shown.

Gold is a label that is known to be right. The job's own items are those that are not test questions. The
confidence in a label is 1 less its `doubt`, which is the model's chance that the label is wrong. The Brier
score is the mean squared difference between that confidence and whether the label is right (1 or 0).
"""

from typing import Any

import pandas as pd

from ..intervals import wilson
from ..markup import Answer
from ..tables import DataError, ResultTable, class_keys, count, gold_of, own_items
from .aggregation import aggregate
from .inputs import read_votes

FEWEST_GOLD = 20
CONFIDENCE_BANDS = [0, 0.6, 0.7, 0.8, 0.9, 0.97, 1]
NEARLY_ALL = 0.95  # of the job's own items must have gold, for a comparison with it to speak for the job


def gaps(ours: pd.Series, others: pd.Series) -> pd.Series:
    """Compare two Series by item, on the items that both have.

    If `ours` is named "score", the result is the absolute difference of the two scores. Otherwise it is
    whether the two labels differ.
    """
    ours, others = ours.align(others, join="inner")
    if ours.name == "score":
        return (ours - others.astype(float)).abs()
    # Votes that lack the class "maybe" give the label 1 where all the votes give "yes".
    return class_keys(ours) != class_keys(others)


def _against(labels: pd.DataFrame, gold: pd.Series) -> pd.DataFrame:
    """Return for each item with gold the `confidence` in its label and whether that is `right`."""
    return pd.DataFrame(
        {"confidence": 1 - labels["doubt"], "right": 1.0 - gaps(labels["label"], gold)}
    ).dropna()


def correlation(labels: pd.DataFrame, gold: pd.Series) -> float:
    """Return the correlation of the scores in `aggregate`'s table with the gold, within each scale."""
    pairs = labels.filter(["score", "scale_top"]).assign(gold=gold).dropna()
    if "scale_top" in pairs:
        pairs -= pairs.groupby("scale_top").transform("mean")
    return pairs["score"].corr(pairs["gold"])


def calibration(labels: pd.DataFrame, gold: pd.Series) -> pd.DataFrame:
    """Return how often the label is right in each band of its confidence, with Wilson's 95% intervals."""
    scored = _against(labels, gold)
    by_band = scored.groupby(pd.cut(scored["confidence"].round(6), CONFIDENCE_BANDS))
    bands = pd.DataFrame({"items": by_band.size()}).join(by_band.mean()).reset_index(drop=True)
    low, high = wilson(bands["right"], bands["items"])
    return bands.assign(low=low, high=high)


class Scores(ResultTable):
    """The result of `score_methods`.

    Attributes
    ----------
    labels : DataFrame
        The labels of the last method, made without the gold.
    calibration : DataFrame
        How often those labels are right, by how sure they are. It is empty for ratings.
    n_gold : int
        How many items were scored.
    covers_the_job : bool
        Whether nearly all of the job's own items have gold. Gold on a part may be hand-picked.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> judgments = pd.DataFrame({"item": range(20), "worker": "w1", "gold": [0, 1] * 10})
    >>> judgments["label"] = [1, 1] + [0, 1] * 9
    >>> bb.score_methods(judgments).n_gold
    20
    """

    _metadata = ("notes", "labels", "calibration", "n_gold", "covers_the_job")

    def summary(self) -> Answer:
        """Give the last method's score beside a majority vote's.

        Returns
        -------
        Answer
            Text, which shows in a notebook or with `print`.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> judgments = pd.DataFrame({"item": range(20), "worker": "w1", "gold": [0, 1] * 10})
        >>> judgments["label"] = [1, 1] + [0, 1] * 9
        >>> bb.score_methods(judgments).summary()
        Quality. Had your gold for 20 items not been used, 5.0% of the labels would be wrong, against ...
        """
        plain, ours = self.iloc[[0, -1], 0]
        said = f"{ours:.1f}% of the labels would be wrong, against {plain:.1f}% by a plain majority vote."
        if self.calibration.empty:
            said = f"the scores would correlate with it at {ours:.2f}, against {plain:.2f} for plain means."
        return Answer(
            "Quality.",
            f"Had your gold for {count(self.n_gold, 'item')} not been used,",
            said,
            "" if self.covers_the_job else "That holds for other items only if these were drawn at random.",
        )

    def figure(self) -> Any:
        """Draw how often the labels are right, against how sure the model is of them.

        Returns
        -------
        Figure or None
            A matplotlib figure, or None for ratings.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> judgments = pd.DataFrame({"item": range(20), "worker": "w1", "gold": [0, 1] * 10})
        >>> judgments["label"] = [1, 1] + [0, 1] * 9
        >>> figure = bb.score_methods(judgments).figure()
        """
        from .. import plots  # slow to import

        return plots.calibration(self.calibration)


def score_methods(
    judgments: pd.DataFrame,
    *,
    features: pd.DataFrame | None = None,
    method: str = "dawid-skene",
    **options: Any,
) -> Scores:
    """Compare ways of turning votes into labels, by hiding the gold and scoring each way against it.

    Parameters
    ----------
    judgments : DataFrame
        One row for each answer, with `gold` for at least 20 items that are not test questions.
    features, method, **options
        As for `aggregate`.

    Returns
    -------
    Scores
        A DataFrame by `method`, from a majority vote to the one that the arguments name. Classes have the
        percent `wrong` and the `Brier` score, and ratings the `correlation with gold`. It also has
        `summary()`, and `figure()` for the calibration.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> judgments = pd.DataFrame({"item": range(20), "worker": "w1", "gold": [0, 1] * 10})
    >>> judgments["label"] = [1, 1] + [0, 1] * 9
    >>> bb.score_methods(judgments)["wrong (%)"].round(1).to_dict()
    {'majority vote': 5.0, 'workers modelled': 5.0}
    """
    everything = read_votes(judgments, options.get("scale"))
    own = own_items(everything.table)
    gold = gold_of(own)
    if len(gold) < FEWEST_GOLD or (everything.is_rated and gold.nunique() < 2):
        raise DataError(
            f"Scoring needs gold on at least {FEWEST_GOLD} of the job's own items, and for ratings it must "
            "vary. Test questions do not count. Set `gold_file`."
        )
    methods: dict[str, dict] = {"majority vote": {"method": "majority"}}
    if method != "majority":
        methods["workers modelled"] = {"method": method}
        if features is not None:
            methods["workers modelled, classifier as prior"] = {"features": features}
    rows = []
    for settings in methods.values():
        labels = aggregate(judgments.drop(columns="gold"), **settings, **options)
        if everything.is_rated:
            rows.append({"correlation with gold": correlation(labels, gold)})
        else:
            confidence, right = _against(labels, gold).to_numpy().T
            brier = ((confidence - right) ** 2).mean()
            rows.append({"wrong (%)": 100 * (1 - right.mean()), "Brier (%)": 100 * brier})
    return Scores(
        pd.DataFrame(rows, pd.Index(methods, name="method")),
        labels=labels,
        calibration=pd.DataFrame() if everything.is_rated else calibration(labels, gold),
        n_gold=len(gold),
        covers_the_job=len(gold) >= NEARLY_ALL * own["item"].nunique(),
    )
