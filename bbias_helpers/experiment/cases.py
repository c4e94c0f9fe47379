"""Pairs of batches that label one item differently, side by side, as in the paper's Tables 1 and 3.

A batch is a page of items that were shown together. An item's label in a batch is the one with the most votes
there. Its `lead` is those votes less all the others, so 4 votes of 5 are a lead of 3. An answer's `shift` is
how far a page effect that the audit (`page_effects`) found moved it toward a yes, in percentage points.
"""

import pandas as pd

from ..audit import PageEffects
from ..audit.wording import TOPICS
from ..markup import Answer, paragraph, table_html, table_text
from ..tables import as_judgments, gold_of, has, is_binary

NEAREST = 10  # rows shown on each side of the shared item, where the order matters
WORDS = {0: "no", 1: "yes"}
NO_PAIRS = "No item got different majority labels in two batches."
PAIR_COLUMNS = [
    "item",
    "batch",
    "label",
    "for",
    "votes",
    "batch_other",
    "label_other",
    "for_other",
    "votes_other",
    "single_votes",
]


def _batch_votes(judgments: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each item of each batch, from judgments as `as_judgments` returns them.

    A row has the leading `label` (missing in a tie), the votes `for` it, all `votes`, and the `lead` of that
    label over all the others.
    """
    tally = judgments.groupby(["batch", "item", "label"]).size().unstack(fill_value=0).rename(columns=WORDS)
    about = [column for column in ("position", "text", "strategy", "shift") if has(judgments, column)]
    votes = judgments.groupby(["batch", "item"])[about].first()
    votes["for"] = tally.max(axis=1)
    votes["votes"] = tally.sum(axis=1)
    votes["lead"] = 2 * votes["for"] - votes["votes"]
    is_tied = tally.eq(votes["for"], axis=0).sum(axis=1) > 1
    return votes.assign(label=tally.idxmax(axis=1).mask(is_tied)).reset_index()


def _find_pairs(votes: pd.DataFrame, left: str | None) -> pd.DataFrame:
    """Return the clearest pair of batches that disagree on each item, from `_batch_votes`, the best first.

    A pair is clearer the larger the smaller of its two leads is, and pairs with a single vote on a side come
    last. If the votes have a `shift`, the first batch says yes under a stronger shift than the second, and a
    wider gap in shift counts before the leads. Otherwise the two batches differ in their other items. With
    `left`, the first batch is of that strategy, and the other strategies take turns at the second.
    """
    votes = votes.assign(item_set=pd.util.hash_pandas_object(votes["item"], index=False))
    votes["item_set"] = votes.groupby("batch")["item_set"].transform("sum")  # equal for the same items
    first = votes.dropna(subset="label").sort_values(["lead", "votes"], ascending=False)
    second = first
    if "shift" in votes:
        first = first.query("label == 'yes'").sort_values("shift", ascending=False, kind="stable")
        second = second.query("label == 'no'").sort_values("shift", kind="stable")
    elif left is not None:
        first = first[first["strategy"] == left]
        second = second[second["strategy"] != left]
    # Keep the best three batches for each item and label. An item that was shown very often would otherwise
    # give a huge number of pairs.
    first = first.groupby(["item", "label"]).head(3)
    second = second.groupby(["item", "label"]).head(3)
    pairs = first.merge(second, on="item", suffixes=("", "_other"))
    if "shift" in votes:
        pairs["gap"] = pairs["shift"] - pairs["shift_other"]
        pairs = pairs.query("gap > 0")
    else:
        pairs = pairs.query("label != label_other and item_set != item_set_other").assign(gap=0)
    leads = pairs[["lead", "lead_other"]]
    pairs = pairs.assign(weaker=leads.min(axis=1), both=leads.sum(axis=1))
    pairs["single_votes"] = pairs[["votes", "votes_other"]].min(axis=1) == 1
    order = ["single_votes", "gap", "weaker", "both", "item"]
    pairs = pairs.sort_values(order, ascending=[True, False, False, False, True]).drop_duplicates("item")
    if left is not None:
        pairs["turn"] = pairs.groupby("strategy_other").cumcount()
        pairs = pairs.sort_values(["turn", "strategy_other"], ascending=[True, False])
    return pairs[PAIR_COLUMNS].reset_index(drop=True)


class CasePairs:
    """Find pairs of batches that share an item and label it differently.

    A notebook shows the clearest two pairs. Chance gives such pairs too, so they are no evidence of bias.

    Parameters
    ----------
    judgments : DataFrame
        The crowd's answers. With a `text` column, the pairs show the texts.
    audit : PageEffects, optional
        The result of `page_effects` on these judgments. If it found an effect of the other items, the slot or
        the page size, the pairs are those that show that effect best.
    left : str, optional
        The `strategy` that each pair's first batch must come from, in the judgments of `compare_strategies`.

    Attributes
    ----------
    table : DataFrame
        A row for each pair, the clearest first. It has the shared `item`, and the first `batch` with its
        `label`, the votes `for` that label and all its `votes`. The same columns for the second batch end in
        `_other`. `single_votes` marks a pair that has only one vote on a side.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> votes = pd.DataFrame({"batch": [1, 1, 2, 2], "item": list("axbx"), "label": [1, 1, 0, 0]})
    >>> bb.CasePairs(votes.assign(worker="w")).table["item"].tolist()
    ['x']
    """

    def __init__(
        self, judgments: pd.DataFrame, audit: PageEffects | None = None, *, left: str | None = None
    ) -> None:
        kinds = [kind for kind in audit.leading if kind != "coupling"] if audit else []
        self._in_order = False  # whether the effect to show depends on the order of the items
        self._purpose = ""
        if audit and kinds:
            kind = kinds[0]
            self._in_order = kind in ("previous", "position")
            self._purpose = f"These were picked to show the effect of {TOPICS[kind]}."
            yes = audit.estimates[kind].answers.name
            if yes:
                self._purpose += f" Yes means {yes!r}."
            # The answers as yes and no, with the `shift` that the effect gave each.
            judgments = audit.shifts(kind)
            if not is_binary(judgments["label"]):
                judgments = judgments.drop(columns="gold", errors="ignore")
            judgments = judgments.assign(label=judgments["yes"] > judgments["yes"].mean())
            # If workers saw a batch in different orders, each worker's page counts as a batch.
            if self._in_order and judgments.groupby(["batch", "item"])["position"].nunique().max() > 1:
                judgments["batch"] += " by " + judgments["worker"]
        judgments = as_judgments(judgments)
        self._gold = gold_of(judgments)
        self._votes = _batch_votes(judgments)
        self.table = _find_pairs(self._votes, left)

    def summary(self) -> Answer:
        """Say how many pairs there are, and what they can show.

        Returns
        -------
        Answer
            A few sentences, which show in a notebook or with `print`.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> votes = pd.DataFrame({"batch": [1, 1, 2, 2], "item": list("axbx"), "label": [1, 0, 0, 0]})
        >>> print(bb.CasePairs(votes.assign(worker="w")).summary())
        There is no example to show. No item got different majority labels in two batches.
        """
        if self.table.empty:
            return Answer("There is no example to show.", NO_PAIRS)
        single = self.table["single_votes"].mean()
        caveat = f"In {single:.0%} of them, a label rests on a single vote." if single else ""
        return Answer(
            f"{len(self.table):,} items were shown in several batches, and their majority label changed.",
            "Chance also does that, so they are only examples and no evidence of bias.",
            self._purpose or caveat,
        )

    def show(self, number: int) -> pd.DataFrame:
        """Put the two batches of one pair side by side.

        Parameters
        ----------
        number : int
            The pair's row in `table`.

        Returns
        -------
        DataFrame
            Each batch's items and their labels, as text. The shared item is marked, and is level on both
            sides. It comes last, unless the effect to show depends on the order of the items.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> votes = pd.DataFrame({"batch": [1, 1, 2, 2], "item": list("axbx"), "label": [1, 1, 0, 0]})
        >>> bb.CasePairs(votes.assign(worker="w")).show(0).iloc[-1].tolist()
        ['▶', 'yes 1/1', 'x', 'no 1/1', 'x']
        """
        pair = self.table.loc[number]
        sides = [pd.Series("▶", name="shared")]
        for name, column in {"first": "batch", "second": "batch_other"}.items():
            rows = self._votes[self._votes["batch"] == pair[column]]
            rows = rows.assign(shared=rows["item"] == pair["item"])
            order = ["position", "item"] if self._in_order else ["shared", "position", "item"]
            rows = rows.sort_values(list(rows.filter(order)))
            rows.index = pd.RangeIndex(len(rows)) - rows["shared"].argmax()  # the shared item's is 0
            shown = rows.get("text", rows["item"]).fillna(rows["item"])
            if self._in_order:
                rows = rows.loc[-NEAREST:NEAREST]
                shown = rows["position"].astype(str) + ". " + shown[rows.index]
            title = f"{name} batch ({rows['strategy'][0]})" if "strategy" in rows else f"{name} batch"
            tally = rows.fillna({"label": "tie"}).apply("{label} {for}/{votes}".format_map, axis=1)
            sides += [tally.rename(f"{name} label"), shown.rename(title)]
        return pd.concat(sides, axis=1, sort=True).fillna("").reset_index(drop=True)

    def caution(self, number: int) -> str:
        """Say what one pair cannot show.

        Parameters
        ----------
        number : int
            The pair's row in `table`.

        Returns
        -------
        str

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> votes = pd.DataFrame({"batch": [1, 1, 2, 2], "item": list("axbx"), "label": [1, 1, 0, 0]})
        >>> bb.CasePairs(votes.assign(worker="w")).caution(0)
        'A side of this pair has a single vote, so it shows nothing: any two votes may differ.'
        """
        if self.table["single_votes"][number]:
            return "A side of this pair has a single vote, so it shows nothing: any two votes may differ."
        return "This pair was picked for its contrast, so it only illustrates: workers and chance differ too."

    def _captions(self) -> list[str]:
        """Return a caption for each of the first two pairs."""
        captions = []
        for item in self.table["item"][:2]:
            gold = self._gold.get(item)
            about_gold = "" if gold is None else f", whose gold is {WORDS.get(gold, gold)}"
            captions.append(f"Item {item}{about_gold}")
        return captions

    def _repr_html_(self) -> str:
        html = ""
        for number, caption in enumerate(self._captions()):
            html += table_html(self.show(number), caption) + paragraph(self.caution(number))
        return html or paragraph(NO_PAIRS)

    def __repr__(self) -> str:
        lines = []
        for number, caption in enumerate(self._captions()):
            lines += [table_text(self.show(number), caption), self.caution(number)]
        return "\n".join(lines) or NO_PAIRS
