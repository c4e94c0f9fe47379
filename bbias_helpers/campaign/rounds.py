"""The arithmetic of a round: labels from the votes so far, the next batches, and progress."""

from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..audit.verdict import LEVEL, PageTest, page_test
from ..factor_graph.model import FactorGraph
from ..labels import classifier
from ..labels.aggregation import aggregate, winners
from ..selection import resolve, select_batches
from ..selection.designs import paired_batches
from .settings import Settings


def _codes(settings: Settings) -> list[Any]:
    """Stand-ins for the classes, so that an early no and yes of no/maybe/yes do not pass for 0 and 1."""
    m = len(settings.classes)
    return [0, 1] if m == 2 else [f"c{number:02d}" for number in range(m)]


def _recoded(table: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    codes = dict(zip(settings.labels, _codes(settings), strict=True))
    kind = "Int64" if len(codes) == 2 else "str"
    return table.assign(**{c: table[c].map(codes).astype(kind) for c in ("label", "gold") if c in table})


def class_shares(
    items: pd.DataFrame, features: pd.DataFrame, judgments: pd.DataFrame, settings: Settings
) -> pd.DataFrame:
    """The chance of each class, as `p_` columns, for the items that have gold or votes."""
    gold, codes = _recoded(items, settings).set_index("item")["gold"].dropna(), _codes(settings)
    shares = pd.DataFrame({f"p_{code}": gold == code for code in codes}, dtype=float)
    if not judgments.empty:
        recoded = _recoded(judgments, settings)
        voted = aggregate(recoded, features=features, gold=gold, page_term=len(codes) == 2)
        if len(codes) == 2:
            voted = voted.assign(p_0=1 - voted["probability"], p_1=voted["probability"])
        shares = shares.combine_first(voted.reindex(columns=shares.columns, fill_value=0.0))
    return shares


def all_labels(
    items: pd.DataFrame,
    features: pd.DataFrame,
    judgments: pd.DataFrame,
    shares: pd.DataFrame,
    settings: Settings,
) -> pd.DataFrame:
    """Every item's `label`, `probability`, `basis` and `votes`, with the classifier filling in the pool."""
    table = items.set_index("item")
    p, known = shares.reindex(table.index).to_numpy(copy=True), tables.among(table.index, shares.index)
    # A classifier that has met one class would call everything that class, and be sure of it.
    if pd.concat([table["gold"], judgments["label"]]).nunique() > 1:
        design = classifier.design_matrix(tables.feature_matrix(features, table.index))
        weights = classifier.fit(design[known], p[known], settings.regularization)
        p[~known] = classifier.probabilities(design[~known], weights)
    blank = np.isnan(p[:, 0])
    votes = judgments["label"].value_counts().reindex(settings.labels, fill_value=0).to_numpy(dtype=int)
    best = pd.Series(np.array(settings.labels)[winners(p.T, votes)], table.index)
    labels = pd.DataFrame({"label": best.astype(table["gold"].dtype).mask(blank)})
    if settings.labels == [0, 1]:
        labels["probability"] = p[:, 1]
    else:
        labels[["probability", *(f"p_{name}" for name in settings.labels)]] = np.c_[p.max(axis=1), p]
    has_gold = table["gold"].notna()
    labels["basis"] = np.select([has_gold, known, blank], ["gold", "votes", "none"], "classifier")
    labels["votes"] = judgments["item"].value_counts().reindex(table.index, fill_value=0)
    return labels.round(4).join(table.drop(columns="gold"))


def choose(
    number: int,
    items: pd.DataFrame,
    features: pd.DataFrame,
    judgments: pd.DataFrame,
    shares: pd.DataFrame,
    settings: Settings,
) -> pd.DataFrame:
    """Round `number`'s batches from those of `items` that have no `shares`, with the `strategy` used."""
    seed = settings.seed * 10_000 + number
    if number == 1 and settings.pilot != "none":
        strategy, n_pairs = "pilot", max(settings.pilot_batches // (2 * max(settings.k - 1, 1)), 2)
        recoded = _recoded(items, settings)
        batches = paired_batches(recoded, by=settings.pilot, k=settings.k, n_pairs=n_pairs, seed=seed)
    else:
        strategy, model = resolve(settings.strategy, len(settings.classes)), None
        if shares.empty and strategy != "VR":
            strategy = "RND"
        elif strategy == "WDA" and judgments["label"].nunique() < len(settings.classes):
            strategy = "DA"  # WDA without a crowd model, which needs answers of every class
        elif strategy == "WDA":
            model = FactorGraph().fit(_recoded(judgments, settings), features)
        names = ("k", "n_batches", "max_per_group", "solver", "regularization", "entropy_weight")
        options: dict[str, Any] = {name: getattr(settings, name) for name in names} | {"seed": seed}
        labels = shares["p_1"] if "p_1" in shares else shares.assign(probability=shares.max(axis=1))
        batches = select_batches(items, features, labels, strategy=strategy, crowd_model=model, **options)
    if "text" in items:
        batches["text"] = items.set_index("item")["text"].reindex(batches["item"]).array
    batches["batch"] = f"r{number:03d}-" + batches["batch"]
    batches["score"] = [float(f"{score:.5g}") for score in batches["score"]]
    return batches.assign(strategy=strategy, votes=settings.votes)


def progress(sent: pd.DataFrame, judgments: pd.DataFrame, closed: list[int]) -> pd.DataFrame:
    """Each round's batches by how far they are answered, and its votes. A vote is one answer to one item."""
    got = judgments.groupby(["batch", "item"]).size().rename("got")
    slots = sent.join(got, on=["batch", "item"]).fillna({"got": 0})
    slots["short"] = (slots["votes"] - slots["got"]).clip(lower=0)
    batches = slots.groupby(["round", "batch"])[["got", "short"]].sum().astype(int)
    got, short = batches["got"], batches["short"]
    table = pd.DataFrame({"batches": 1, "complete": short == 0, "partial": (short > 0) & (got > 0)})
    table = table.assign(unanswered=got == 0, votes_received=got, votes_awaited=short).groupby("round").sum()
    ended = table.index.isin(closed)
    table.insert(0, "strategy", slots.groupby("round")["strategy"].first())
    table.insert(1, "state", np.select([table["votes_awaited"] == 0, ended], ["complete", "closed"], "out"))
    return table.assign(votes_awaited=table["votes_awaited"].mask(ended, 0))


def page_tests(judgments: pd.DataFrame, settings: Settings) -> dict[str, PageTest]:
    """The page test of the second of two classes, or of each of more against the rest, at one joint level."""
    if judgments.empty:
        return {}
    coded, names = _recoded(judgments.drop(columns="gold", errors="ignore"), settings), settings.classes
    if len(names) == 2:
        return {names[1]: page_test(coded, level=LEVEL)}
    seen = {name: c for name, c in zip(names, _codes(settings), strict=True) if c in set(coded["label"])}
    return {name: page_test(coded, positive=code, level=LEVEL / len(names)) for name, code in seen.items()}
