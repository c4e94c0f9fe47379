"""How well each way of aggregating agrees with gold that it was not shown."""

from typing import Any

import pandas as pd

from .. import tables
from ..intervals import wilson
from ..markup import Answer
from ..tables import DataError, ResultTable, count
from ..tables.ratings import as_numbers
from .aggregation import aggregate
from .inputs import read_votes

FEWEST_GOLD = 20
CONFIDENCE_BANDS = [0, 0.6, 0.7, 0.8, 0.9, 0.97, 1]
NEARLY_ALL = 0.95  # of the job's own items must have gold, for a comparison with it to speak for the job


def _against(labels: pd.DataFrame, gold: pd.Series) -> pd.DataFrame:
    """Return for each item with gold the `confidence` in its label and whether that is `right`."""
    gold = gold.reindex(labels.index).dropna()
    right = (labels["label"][gold.index] == gold).astype(float)
    return pd.DataFrame({"confidence": 1 - labels["doubt"][gold.index], "right": right})


def label_scores(methods: dict[str, pd.DataFrame], gold: pd.Series) -> pd.DataFrame:
    """Return the error and the Brier score of some of `aggregate`'s tables, by their names."""
    scored = pd.concat({name: _against(table, gold) for name, table in methods.items()}, names=["method"])
    errors = {"wrong (%)": 1 - scored["right"], "Brier (%)": (scored["confidence"] - scored["right"]) ** 2}
    return 100 * pd.DataFrame(errors).groupby("method", sort=False).mean()


def rating_scores(methods: dict[str, pd.DataFrame], gold: pd.Series) -> pd.DataFrame:
    """Return the correlation with the gold, within a scale, of some of `aggregate`'s tables by name."""
    truth = pd.Series(as_numbers(gold), gold.index)
    found = {}
    for name, table in methods.items():
        pairs = table.filter(["score", "scale_top"]).assign(truth=truth).dropna()
        if "scale_top" in pairs:
            pairs = pairs - pairs.groupby("scale_top").transform("mean")
        found[name] = pairs["score"].corr(pairs["truth"])
    return pd.Series(found, name="correlation with gold").rename_axis("method").to_frame()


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
        Those of the last method, made without the gold.
    calibration : DataFrame
        How often those are right, by how sure they are. Empty for ratings.
    n_gold : int
    covers_the_job : bool
        Whether nearly all of the job's own items have gold. Gold on a part may be hand-picked.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> judgments = pd.DataFrame({"item": range(20), "gold": [0, 1] * 10}).merge(
    ...     pd.Series(["ann", "bo", "cy"], name="worker"), how="cross"
    ... )
    >>> judgments["label"] = judgments["gold"].where(judgments["item"] > 1, 1)
    >>> bb.score_methods(judgments).n_gold
    20
    """

    _metadata = ("notes", "labels", "calibration", "n_gold", "covers_the_job")

    def summary(self) -> Answer:
        """Give the last method's score beside a majority vote's."""
        plain = self.iloc[0, 0]
        ours = self.iloc[-1, 0]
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
        """Draw the `calibration`. Returns None for ratings."""
        from .. import plots  # slow to import

        return plots.calibration(self.calibration)


def score_methods(
    judgments: pd.DataFrame,
    *,
    features: pd.DataFrame | None = None,
    method: str = "dawid-skene",
    **options: Any,
) -> Scores:
    """Aggregate the votes without their gold in several ways, and score each against that gold.

    Parameters
    ----------
    judgments : DataFrame
        With `gold` for at least 20 items that are no test questions.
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
    >>> judgments = pd.DataFrame({"item": range(20), "gold": [0, 1] * 10}).merge(
    ...     pd.Series(["ann", "bo", "cy"], name="worker"), how="cross"
    ... )
    >>> judgments["label"] = judgments["gold"].where(judgments["item"] > 1, 1)
    >>> bb.score_methods(judgments)["wrong (%)"].round(1).to_dict()
    {'majority vote': 5.0, 'workers modelled': 5.0}
    """
    everything = read_votes(judgments, options.get("scale"))
    rated = everything.is_rated
    own = tables.own_items(everything.table)
    gold = tables.gold_of(own)
    if len(gold) < FEWEST_GOLD or (rated and gold.nunique() < 2):
        gold_needed = "gold that varies," if rated else "gold"
        raise DataError(
            f"Scoring needs {gold_needed} on at least {FEWEST_GOLD} of the job's own items. "
            "Test questions do not count. Set `gold_file`."
        )
    votes = judgments.drop(columns="gold")
    methods = {"majority vote": aggregate(votes, method="majority", scale=options.get("scale"))}
    if method != "majority":
        methods["workers modelled"] = aggregate(votes, method=method, **options)
        if features is not None:
            methods["workers modelled, classifier as prior"] = aggregate(votes, features=features, **options)
    *_, labels = methods.values()
    return Scores(
        rating_scores(methods, gold) if rated else label_scores(methods, gold),
        labels=labels,
        calibration=pd.DataFrame() if rated else calibration(labels, gold),
        n_gold=len(gold),
        covers_the_job=len(gold) >= NEARLY_ALL * own["item"].nunique(),
    )
