"""Pairs of batches that share an item and label it differently (the paper's Tables 1 and 3)."""

import pandas as pd

from ..tables import as_judgments, has, is_binary


def batch_votes(judgments: pd.DataFrame) -> pd.DataFrame:
    """Each item of each batch: its leading `label`, the votes `for` it, all `votes`, and the `lead`."""
    table = as_judgments(judgments)
    tally = table.groupby(["batch", "item", "label"]).size().unstack(fill_value=0)
    top = tally.max(axis=1)
    tied = tally.eq(top, axis=0).sum(axis=1) > 1
    label = tally.idxmax(axis=1)
    label = label.map({0: "no", 1: "yes"}) if is_binary(table["label"]) else label
    votes = pd.DataFrame({"label": label.mask(tied), "for": top, "votes": tally.sum(axis=1)})
    about = [column for column in ("position", "text", "strategy") if has(table, column)]
    votes["lead"] = 2 * votes["for"] - votes["votes"]
    return votes.join(table.groupby(["batch", "item"])[about].first()).reset_index()


def find_pairs(votes: pd.DataFrame, *, left: str | None = None) -> pd.DataFrame:
    """For each item that has one, the clearest pair of batches in `batch_votes` that disagree on it.

    The two batches differ in their other items. With `left`, the first comes from that strategy and the
    second from another. Pairs are ordered by the smaller of their two leads; `single_votes` marks those with
    one vote on a side.
    """
    mates = pd.util.hash_pandas_object(votes["item"], index=False).groupby(votes["batch"]).transform("sum")
    decided = votes.assign(mates=mates).dropna(subset="label")
    decided = decided.sort_values(["lead", "votes"], ascending=False, kind="stable")
    first = second = decided
    if left is not None:
        first, second = decided[decided["strategy"] == left], decided[decided["strategy"] != left]
    # A few batches for each label suffice, and keep the pairs of an item shown very often few.
    first, second = (side.groupby(["item", "label"]).head(3) for side in (first, second))
    pairs = first.merge(second, on="item", suffixes=("", "_other"))
    pairs = pairs[(pairs["label"] != pairs["label_other"]) & (pairs["mates"] != pairs["mates_other"])]
    pairs["weaker"] = pairs[["lead", "lead_other"]].min(axis=1)
    pairs["both"] = pairs["lead"] + pairs["lead_other"]
    pairs["single_votes"] = pairs[["votes", "votes_other"]].min(axis=1) == 1
    ascending = {"single_votes": True, "weaker": False, "both": False, "item": True}
    pairs = pairs.sort_values(list(ascending), ascending=list(ascending.values()))
    side = ["batch", "label", "for", "votes"]
    columns = ["item", *side, *(f"{name}_other" for name in side), "single_votes"]
    return pairs.drop_duplicates("item", ignore_index=True)[columns]


def side_by_side(votes: pd.DataFrame, pair: pd.Series) -> pd.DataFrame:
    """A pair's two batches as one table of text, with the shared item last and marked."""
    sides = []
    for name, batch in (("first", pair["batch"]), ("second", pair["batch_other"])):
        rows = votes[votes["batch"] == batch]
        rows = rows.assign(shared=rows["item"] == pair["item"])
        rows = rows.sort_values([column for column in ("shared", "position", "item") if column in rows])
        title = f"{name} batch" + (f" ({rows['strategy'].iloc[0]})" if "strategy" in rows else "")
        tally = rows["label"].fillna("tie") + " " + rows["for"].astype(str) + "/" + rows["votes"].astype(str)
        shown = rows["text"].fillna(rows["item"]) if "text" in rows else rows["item"]
        side = pd.DataFrame({f"{name} label": tally, title: shown})
        sides.append(side.set_axis(range(1 - len(rows), 1)))
    table = pd.concat(sides, axis=1, sort=True).fillna("")
    table.insert(0, "shared", ["▶" if place == 0 else "" for place in table.index])
    return table.reset_index(drop=True)


def caution(pair: pd.Series) -> str:
    if pair["single_votes"]:
        return "A side of this pair has a single vote, which is no evidence of bias: two people may disagree."
    return "This pair was picked for its contrast, so it only illustrates: workers and chance differ too."
