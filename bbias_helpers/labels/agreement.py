"""How well workers agree with each other.

Krippendorff's α and Fleiss' κ are both 1 less a ratio: the mean distance between two workers' answers to one
item, over that between any two answers on the same scale. α counts each answer alike, and κ each item.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaincinv

from ..intervals import margin
from ..reading.frames import reshaped
from ..tables import MAX_JUDGED_CLASSES, DataError, as_judgments, codes, own_items, renumber, totals
from ..tables.checks import check
from ..tables.ratings import about_scales, as_numbers, as_ratings, is_rated, scale_tops
from .blocs import find_blocs

MOST_WORKERS = 500


def _distances(values: np.ndarray, key: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each answer, the weighted sum of its distances from the answers with its `key`.

    Integer `values` are classes, at a distance of 0 or 1. Floats are at their squared difference.
    """
    if values.dtype.kind == "i":
        return totals(key, weight) - totals(renumber(key, values), weight)
    x = values - values.mean()
    return totals(key, weight * x**2) - 2 * x * totals(key, weight * x) + totals(key, weight) * x**2


class _Answers:
    """Those to the items that have several voters. A worker's repeats together weigh as one answer."""

    def __init__(self, table: pd.DataFrame, rated: bool) -> None:
        table = table[table.groupby("item")["worker"].transform("nunique") > 1]
        if table.empty:
            raise DataError("Agreement needs items that two or more workers answered, and this job has none.")
        self.label = table["label"]
        self.item = codes(table, "item")
        self.worker = codes(table, "worker")
        self.scale = pd.factorize(scale_tops(table))[0] if rated else np.zeros_like(self.item)
        self.meeting = renumber(self.item, self.worker)
        self.weight = 1 / totals(self.meeting)
        self.voters = np.bincount(self.item, self.weight)

    def ranks(self, values: np.ndarray) -> np.ndarray:
        """Each answer's mid-rank. Squared differences of these are Krippendorff's ordinal distances."""
        level = np.unique(values, return_inverse=True)[1]
        counts = np.bincount(level, self.weight)
        return (counts.cumsum() - counts / 2)[level]

    def disagreement(self, values: np.ndarray) -> np.ndarray:
        """For each item, the mean distance between two workers' answers."""
        to_all, to_own = (_distances(values, key, self.weight) for key in (self.item, self.meeting))
        return np.bincount(self.item, self.weight * (to_all - to_own)) / (self.voters * (self.voters - 1))


def _with_interval(ratio: float, parts: np.ndarray) -> tuple[float, float, float]:
    """1 − `ratio` and its 95% interval, given each item's part in the ratio's error.

    It is Fay and Feuer's gamma interval with a half step, which stays open where nobody has yet disagreed.
    """
    if len(parts) < 2:
        return 1 - ratio, np.nan, np.nan
    # Widened as Student's is, with fewer degrees of freedom where a few items make most of the error.
    dof = np.clip(2 * (parts @ parts) ** 2 / max((parts**4).sum(), 1e-300), 4, max(len(parts) - 1, 4))
    ratio, variance = max(ratio, 0), (margin(parts @ parts * len(parts) / (len(parts) - 1), dof) / 1.96) ** 2
    step = max(variance / max(ratio, 1e-12), 1 / len(parts))
    mean, variance = ratio + step / 2, variance + step**2 / 2
    least, most = gammaincinv(mean**2 / variance, [0.025, 0.975]) * variance / mean
    return 1 - ratio, 1 - most, 1 - min(least, ratio)


def _corrected(answers: _Answers, values: np.ndarray, *, by_item: bool) -> tuple[float, float, float]:
    """Agreement beyond chance: κ if `by_item`, and otherwise α."""
    if len(np.unique(values)) < 2:
        return np.nan, np.nan, np.nan
    size = np.ones(len(answers.voters)) if by_item else answers.voters
    share, own = size / size.sum(), answers.disagreement(values)
    weight = answers.weight * (share / answers.voters)[answers.item]
    to_any = _distances(values, answers.scale, weight) / totals(answers.scale, weight)
    apart = np.bincount(answers.item, weight * to_any)
    observed, by_chance = share @ own, apart.sum()
    ratio = observed / by_chance
    parts = (share * (own - observed) - 2 * ratio * (apart - share * by_chance)) / by_chance
    return _with_interval(ratio if by_item else ratio * (1 - 1 / size.sum()), parts)


def agreement(judgments: pd.DataFrame, *, scale: str | None = None) -> pd.DataFrame:
    """Krippendorff's α, Fleiss' κ and raw agreement, on the job's own items.

    Test questions are left out: those that the `test_question` column marks, and items with over five times
    the usual number of votes. So are items with one voter. A worker's repeats count as one answer.

    Parameters
    ----------
    judgments : DataFrame
        A table with a column for each annotator is reshaped, as by `read_judgments`.
    scale : {"classes", "rating"}, optional
        Ratings also get the ordinal and the interval α. By default the answers tell.

    Returns
    -------
    DataFrame
        By `measure`: the `estimate`, and `low` and `high` of a 95% interval for such workers on more such
        items. Raw agreement is the share of pairs of workers who agree, averaged over the items. α and κ are
        NaN if all answers are the same. `attrs["notes"]` tells of any bloc of workers, and of groups that are
        on different scales.
    """
    check(scale=scale or "classes")
    judgments, notes = reshaped(judgments)
    rated = is_rated(judgments, scale)
    table = own_items(as_ratings(judgments) if rated else as_judgments(judgments))
    answers = _Answers(table, rated)
    classes = pd.factorize(answers.label)[0]
    rows = {"Krippendorff's alpha (nominal)": _corrected(answers, classes, by_item=False)}
    if rated:
        notes += about_scales(table)
        numbers = as_numbers(answers.label)
        for level, values in {"ordinal": answers.ranks(numbers), "interval": numbers}.items():
            rows[f"Krippendorff's alpha ({level})"] = _corrected(answers, values, by_item=False)
    rows["Fleiss' kappa"] = _corrected(answers, classes, by_item=True)
    differing = answers.disagreement(classes)
    raw, low, high = _with_interval(differing.mean(), (differing - differing.mean()) / len(differing))
    rows["raw agreement"] = raw, max(low, 0), high
    found = pd.DataFrame(rows.values(), pd.Index(rows, name="measure"), ["estimate", "low", "high"])
    found.attrs["notes"] = notes + [
        f"{len(bloc.members):,} workers seem to answer from one source, which raises these figures. "
        "`aggregate` names them."
        for bloc in find_blocs(answers.item, answers.worker, numbers if rated else classes)
        if bloc.proven
    ]
    return found


def pairwise_kappa(judgments: pd.DataFrame, *, min_items: int = 10) -> pd.DataFrame:
    """Cohen's kappa for each pair of the 500 busiest workers who share at least `min_items` items.

    A worker's repeated answers to an item count as their average. A pair who both always gave one and
    the same answer has no kappa and no row, and neither has any pair on a scale of over 200 values.
    """
    table = as_judgments(judgments)
    if table["label"].nunique() > MAX_JUDGED_CLASSES:
        return pd.DataFrame(columns=["worker", "other", "items", "kappa"], dtype=float)
    busiest = table.groupby("worker").size().nlargest(MOST_WORKERS).index.sort_values()
    table = table[table["worker"].isin(busiest)]
    worker, item, label = (codes(table, column) for column in ("worker", "item", "label"))
    share = 1 / totals(renumber(worker, item))
    said = [sparse.csr_array((share * (label == answer), (worker, item))) for answer in np.unique(label)]
    saw = sparse.csr_array((share, (worker, item)))
    shared = (saw @ saw.T).toarray().round()
    first, second = np.nonzero(np.triu(shared >= min_items, 1))
    n = shared[first, second]
    observed = sum((one @ one.T).toarray()[first, second] for one in said) / n
    margins = ((one @ saw.T).toarray() for one in said)
    chance = sum(margin[first, second] * margin[second, first] for margin in margins) / n**2
    pairs = pd.DataFrame({"worker": busiest[first], "other": busiest[second], "items": n.astype(int)})
    return pairs.assign(kappa=(observed - chance) / np.where(chance < 1 - 1e-9, 1 - chance, np.nan)).dropna()
