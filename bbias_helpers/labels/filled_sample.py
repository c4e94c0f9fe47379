"""A check sample as it comes back: which rows count, what each stands for, and whether it is still random."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from .. import tables
from ..tables import DataError, class_key, count, some
from .check_design import Design
from .label_set import LabelSet
from .stratified import Checks

NO_ANSWER = ("", "?", "unknown", "unsure", "skip", "n/a", "na", "nan", "null")
BEYOND_CHANCE = 1e-4  # the p-value at which a sample that is said to be random is refused
WHY_RANDOM = "Test questions and hand-picked gold are easier or harder than the job, so they would mislead."


class Filled(NamedTuple):
    rows: np.ndarray  # of the checked items, among the labels
    gold: pd.Series  # as written, and missing where a row was skipped
    checks: Checks
    design: Design | None  # of its first row, if the draw was ours


def as_sheet(sample: Any) -> pd.DataFrame:
    """With `item` as a column of text, and without empty rows."""
    if isinstance(sample, pd.Series):
        sample = sample.rename("gold").rename_axis("item").reset_index()
    if not isinstance(sample, pd.DataFrame):
        raise DataError(f"The check sample must be a DataFrame, not {type(sample).__name__}. Read it first.")
    sheet = sample if "item" in sample else sample.reset_index()
    if absent := [column for column in ("item", "gold") if column not in sheet]:
        raise DataError(f"The check sample lacks {some(absent)}. It has {some(sample.columns, 12)}.")
    sheet = sheet.assign(item=tables.as_names(sheet["item"]).fillna(""))
    if (nameless := sheet["item"] == "").any():
        sheet = sheet[~nameless | sheet.filter(["gold", "design"]).apply(tables.as_names).notna().any(axis=1)]
    if sheet.empty:
        raise DataError("The check sample has no rows.")
    return sheet.reset_index(drop=True)


def _unknown(items: pd.Series) -> DataError:
    return DataError(
        f"The check sample holds {count(len(items), 'item')} that the labels do not: {some(items)}. "
        "Give the labels that it was drawn from, or restore those ids."
    )


def _respelt(item: str, code: str, design: Design, ids: pd.Index, numbers: np.ndarray) -> int:
    """The place of an id that a spreadsheet has taken for a number, as 7 for 007, or else -1."""
    number = pd.to_numeric(item.replace(",", "."), errors="coerce")
    near = np.flatnonzero(np.isclose(numbers, number, rtol=1e-5 if abs(number) > 1e10 else 0, atol=0))
    return next((int(row) for row in near if design.code(ids[row]) == code), -1)


def designs_in(sheet: pd.DataFrame, labels: LabelSet) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's place among the `labels`, and its design."""
    if not tables.has(sheet, "design"):
        raise DataError(
            f"Only a random sample can measure labels, and this one has no `design` column. {WHY_RANDOM} "
            "Draw one with `check_sample`. If yours was drawn at random from all the items, say so with "
            "`random=True`, or `checked_at_random` in a notebook."
        )
    written = tables.as_text(sheet["design"]).fillna("").str.strip().str.lower().tolist()
    found = [Design.of(code) for code in written]
    if len(added := sheet["item"][[design is None for design in found]]):
        raise DataError(
            f"Item {some(added)} has no `design`, so it was not drawn at random. {WHY_RANDOM} "
            "Remove rows that you added, and restore any code that was changed."
        )
    designs, rows = [one for one in found if one], tables.places(sheet["item"], labels.ids).copy()
    odd = [n for n, item in enumerate(sheet["item"]) if rows[n] < 0 or designs[n].code(item) != written[n]]
    if odd:
        numbers = pd.to_numeric(labels.ids, errors="coerce").to_numpy(float)
        for n in odd:
            row = _respelt(sheet["item"][n], written[n], designs[n], labels.ids, numbers)
            if row < 0 and rows[n] >= 0:
                raise DataError(
                    f"The `design` beside item {sheet['item'][n]!r} is not its own, as when one column is "
                    "sorted without the others. Go back to the sheet as it was drawn."
                )
            rows[n] = row
    if (rows < 0).any():
        raise _unknown(sheet["item"][rows < 0])
    table = pd.DataFrame(np.array(designs), columns=list(Design._fields))
    if table["strata"].nunique() > 1:
        raise DataError(
            "The check sample joins draws that were stratified differently. Keep one, and add to it with "
            "`check_sample(labels, n, earlier=sample)`, or by raising `n_checks` in a notebook."
        )
    if (n_items := table["n_items"][0]) != len(labels.ids):
        raise DataError(
            f"The check sample was drawn from {count(n_items, 'item')}, and the labels have "
            f"{len(labels.ids):,}. Give the same items. For a part of them, use `by`."
        )
    return rows, table


def _reached(designs: pd.DataFrame, answered: np.ndarray) -> np.ndarray:
    """Which rows the checker came to: those of each draw up to its last answer."""
    draw, turn = tables.renumber(designs["seed"].to_numpy()), designs["turn"].to_numpy()
    last = np.full(draw.max() + 1, -1)
    np.maximum.at(last, draw[answered], turn[answered])
    reached = turn <= last[draw]
    if gone := (last + 1).sum() - len(np.unique(tables.renumber(draw, turn)[reached])):
        raise DataError(
            f"The check sample lacks {count(gone, 'row')} from before its last check, and the rest are no "
            "random sample without them. Put them back. Leave `gold` blank where you cannot tell."
        )
    return reached


def _refuse_test_questions(sheet: pd.DataFrame, rows: np.ndarray, labels: LabelSet) -> None:
    marks = [table["test_question"] for table in (sheet, labels.table.iloc[rows]) if "test_question" in table]
    if any(tables.as_flags(mark).mean() > 0.5 for mark in marks):
        raise DataError(f"These checks are test questions. {WHY_RANDOM} Draw a sample with `check_sample`.")


def refuse_unless_like_the_job(rows: np.ndarray, labels: LabelSet) -> None:
    """A plain random sample has about the job's own mix of labels."""
    code = labels.code + 1
    expected = np.bincount(code) * len(rows) / len(code)
    seen, common = np.bincount(code[rows], minlength=len(expected)), expected >= 5
    seen, expected = (np.r_[counts[common], counts[~common].sum()] for counts in (seen, expected))
    if chdtrc(max(common.sum(), 1), ((seen - expected) ** 2 / np.maximum(expected, 5)).sum()) < BEYOND_CHANCE:
        raise DataError(
            "The checked items have another mix of labels than the job, beyond chance, so they are no random "
            f"sample of it. {WHY_RANDOM} Draw a sample with `check_sample`."
        )


def filled(sample: Any, labels: LabelSet, *, random: bool) -> Filled:
    """The rows of a `sample` that count. `random` is the user's word for one that carries no design."""
    sheet = as_sheet(sample)
    gold = tables.as_names(sheet["gold"])
    touched, no_answer = gold.notna().to_numpy(), set(NO_ANSWER) - set(map(class_key, labels.classes[:1000]))
    keys = {name: key for name in gold.dropna().unique() if (key := class_key(name)) not in no_answer}
    answer = pd.factorize(gold.map(keys))[0]
    gold = gold.where(answer >= 0)
    if gold.isna().all():
        raise DataError("The check sample has no checks yet. Fill in its `gold` column, from the top.")
    if ours := tables.has(sheet, "design") or not random:
        rows, designs = designs_in(sheet, labels)
        counts = _reached(designs, touched)
    else:
        if ((rows := tables.places(sheet["item"], labels.ids)) < 0).any():
            raise _unknown(sheet["item"][rows < 0])
        designs = pd.DataFrame({"stratum": 0, "size": len(labels.ids)}, sheet.index)
        # A table of all the items is no list of those that were drawn: its blanks were never looked at.
        counts = touched | (len(np.unique(rows)) < len(labels.ids))
    # An item that two draws both took counts once, with its answer if it has one.
    order = np.flatnonzero(counts)[np.lexsort([-answer[counts], rows[counts]])]
    first = np.r_[True, np.diff(rows[order]) > 0]
    if (torn := ~first & (answer[order] >= 0) & (answer[order] != np.roll(answer[order], 1))).any():
        items = some(labels.ids[rows[order[torn]]])
        raise DataError(f"Item {items} was checked twice, with different answers. Keep one.")
    rows, kept = rows[order[first]], order[first]
    if not ours:
        _refuse_test_questions(sheet, rows, labels)
    stratum = designs["stratum"].to_numpy()[kept]
    weight = designs["size"].to_numpy()[kept] / tables.totals(stratum)
    if weight.sum() < len(labels.ids) - 0.5:
        raise DataError("There are too few checks to stand for every kind of item. Fill in some more rows.")
    design = Design(*designs.iloc[0]) if ours else None
    return Filled(rows, gold.take(kept).set_axis(labels.ids[rows]), Checks(stratum, weight), design)
