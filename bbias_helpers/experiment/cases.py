"""Batches side by side: those that label an item differently (the paper's Tables 1 and 3)."""

import pandas as pd

from ..audit import PageEffects
from ..audit.wording import TOPICS
from ..markup import Answer, Note, table_html, table_text
from ..tables import as_judgments, gold_of, has, is_binary

NEAREST = 10  # rows shown on each side of the shared item, where the order matters


def under_effect(judgments: pd.DataFrame, found: PageEffects) -> tuple[pd.DataFrame, str | None]:
    """The judgments as yes and no with the `shift` that the leading effect gave each, and its kind.

    Where voters on one batch were shifted differently, each page becomes a batch. With no effect that could
    show in a pair, they come back as they are. `found` is their audit.
    """
    kind = next((kind for kind in found.leading if kind != "coupling"), None)
    if kind is None:
        return judgments, None
    table = found.shifts(kind)
    table = table if is_binary(table["label"]) else table.drop(columns="gold", errors="ignore")
    table = table.assign(label=(table["yes"] > table["yes"].mean()).astype(int))
    if kind in ("previous", "position") and table.groupby(["batch", "item"])["position"].nunique().max() > 1:
        table["batch"] += " by " + table["worker"]
    return table, kind


def batch_votes(judgments: pd.DataFrame) -> pd.DataFrame:
    """Each item of each batch: its leading `label`, the votes `for` it, all `votes`, and the `lead`."""
    table = as_judgments(judgments)
    tally = table.groupby(["batch", "item", "label"]).size().unstack(fill_value=0)
    top = tally.max(axis=1)
    tied = tally.eq(top, axis=0).sum(axis=1) > 1
    label = tally.idxmax(axis=1)
    label = label.map({0: "no", 1: "yes"}) if is_binary(table["label"]) else label
    votes = pd.DataFrame({"label": label.mask(tied), "for": top, "votes": tally.sum(axis=1)})
    about = [column for column in ("position", "text", "strategy", "shift") if has(table, column)]
    votes["lead"] = 2 * votes["for"] - votes["votes"]
    return votes.join(table.groupby(["batch", "item"])[about].first()).reset_index()


def find_pairs(votes: pd.DataFrame, *, left: str | None = None) -> pd.DataFrame:
    """For each item that has one, the clearest pair of batches in `batch_votes` that disagree on it.

    The two batches differ in their other items. With `left`, the first comes from that strategy and the
    second from each other one in turn. Pairs are ordered by the smaller of their two leads; `single_votes`
    marks those with one vote on a side. Where the votes have a `shift`, the first says yes under the stronger
    shift, and the pairs with the widest gap in shift come first.
    """
    item_set = pd.util.hash_pandas_object(votes["item"], index=False).groupby(votes["batch"]).transform("sum")
    decided = votes.assign(item_set=item_set).dropna(subset="label")
    decided = decided.sort_values(["lead", "votes"], ascending=False, kind="stable")
    first = second = decided
    if "shift" in votes:
        first = decided[decided["label"] == "yes"].sort_values("shift", ascending=False, kind="stable")
        second = decided[decided["label"] == "no"].sort_values("shift", kind="stable")
    elif left is not None:
        first, second = decided[decided["strategy"] == left], decided[decided["strategy"] != left]
    # A few batches for each label suffice, and keep the pairs of an item shown very often few.
    first, second = (side.groupby(["item", "label"]).head(3) for side in (first, second))
    pairs = first.merge(second, on="item", suffixes=("", "_other"))
    pairs["gap"] = pairs["shift"] - pairs["shift_other"] if "shift" in votes else 0
    differ = pairs["gap"] > 0 if "shift" in votes else pairs["item_set"] != pairs["item_set_other"]
    pairs = pairs[(pairs["label"] != pairs["label_other"]) & differ]
    pairs["weaker"] = pairs[["lead", "lead_other"]].min(axis=1)
    pairs["both"] = pairs["lead"] + pairs["lead_other"]
    pairs["single_votes"] = pairs[["votes", "votes_other"]].min(axis=1) == 1
    ascending = {"single_votes": True, "gap": False, "weaker": False, "both": False, "item": True}
    pairs = pairs.sort_values(list(ascending), ascending=list(ascending.values()))
    pairs = pairs.drop_duplicates("item")
    if left is not None:
        pairs["turn"] = pairs.groupby("strategy_other").cumcount()
        pairs = pairs.sort_values(["turn", "strategy_other"], ascending=[True, False], kind="stable")
    side = ["batch", "label", "for", "votes"]
    columns = ["item", *side, *(f"{name}_other" for name in side), "single_votes"]
    return pairs[columns].reset_index(drop=True)


def side_by_side(votes: pd.DataFrame, pair: pd.Series, *, in_order: bool = False) -> pd.DataFrame:
    """A pair's two batches as one table of text, level at the shared item. That is last unless `in_order`."""
    sides = []
    for name, batch in (("first", pair["batch"]), ("second", pair["batch_other"])):
        rows = votes[votes["batch"] == batch]
        rows = rows.assign(shared=rows["item"] == pair["item"])
        order = ["position", "item"] if in_order else ["shared", "position", "item"]
        rows = rows.sort_values([column for column in order if column in rows])
        title = f"{name} batch" + (f" ({rows['strategy'].iloc[0]})" if "strategy" in rows else "")
        tally = rows["label"].fillna("tie") + " " + rows["for"].astype(str) + "/" + rows["votes"].astype(str)
        shown = rows["text"].fillna(rows["item"]) if "text" in rows else rows["item"]
        side = pd.DataFrame({f"{name} label": tally, title: shown})
        if in_order:
            side[title] = rows["position"].astype(str) + ". " + shown
        side.index = pd.RangeIndex(len(rows)) - rows["shared"].argmax()
        sides.append(side.loc[-NEAREST:NEAREST] if in_order else side)
    table = pd.concat(sides, axis=1, sort=True).fillna("")
    table.insert(0, "shared", ["▶" if place == 0 else "" for place in table.index])
    return table.reset_index(drop=True)


class CasePairs:
    """Pairs of batches that share an item and label it differently, the clearest first. It shows two.

    Parameters
    ----------
    judgments : DataFrame
    audit : PageEffects, optional
        Of these judgments. If it finds an effect of the other items, the slot or the page size, the pairs
        are those that show it best.
    left : str, optional
        The `strategy` that each pair's first batch must come from.

    Attributes
    ----------
    table : DataFrame
        A row for each pair: its `item`, and each side's `batch`, `label` and votes.
    """

    def __init__(
        self, judgments: pd.DataFrame, audit: PageEffects | None = None, *, left: str | None = None
    ) -> None:
        self._audit = audit
        self._kind = None
        if audit:
            judgments, self._kind = under_effect(judgments, audit)
        self._in_order = self._kind in ("previous", "position")
        self._votes = batch_votes(judgments)
        self._gold = gold_of(as_judgments(judgments))
        self.table = find_pairs(self._votes, left=left)

    def summary(self) -> Answer:
        """How many pairs there are, and what they can show."""
        if self.table.empty:
            return Answer("No pair to show.", "No item was labelled differently on two different pages.")
        said = ["Chance also gives such pairs, so they are only examples and no evidence of bias."]
        if self._audit and self._kind:
            yes = self._audit.estimates[self._kind].answers.name
            said.append(f"These were picked to show the effect of {TOPICS[self._kind]}.")
            said.append(f"Yes means {yes!r}." if yes else "")
        elif self.table["single_votes"].any():
            said.append(
                f"In {self.table['single_votes'].mean():.0%} of them, a label rests on a single vote."
            )
        n_items = self.table["item"].nunique()
        return Answer(f"{n_items:,} items were labelled differently on two different pages.", *said)

    def show(self, number: int) -> pd.DataFrame:
        """The two batches of one row of `table`."""
        return side_by_side(self._votes, self.table.loc[number], in_order=self._in_order)

    def caution(self, number: int) -> str:
        """What that pair cannot show."""
        if self.table.loc[number, "single_votes"]:
            return "A side of this pair has a single vote, so it shows nothing: any two votes may differ."
        return "This pair was picked for its contrast, so it only illustrates: workers and chance differ too."

    def _title(self, item: str) -> str:
        if item not in self._gold:
            return f"Item {item}"
        return f"Item {item}, whose gold is {({0: 'no', 1: 'yes'}).get(self._gold[item], self._gold[item])}"

    def _first(self) -> list[tuple[pd.DataFrame, str, Note]]:
        return [
            (self.show(n), self._title(item), Note(self.caution(n)))
            for n, item in self.table["item"][:2].items()
        ]

    def _repr_html_(self) -> str:
        parts = [table_html(table, caption) + note._repr_html_() for table, caption, note in self._first()]
        return "".join(parts) or Note(repr(self))._repr_html_()

    def __repr__(self) -> str:
        parts = [f"{table_text(table, caption)}\n{note}" for table, caption, note in self._first()]
        return "\n".join(parts) or "No item was labelled differently in two batches."
