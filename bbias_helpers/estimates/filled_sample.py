"""A check sample as it comes back: which rows count, what each stands for, and whether it is still random."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from .. import tables
from ..tables import DataError, class_key, count, some
from .answer_coding import AnswerCoding
from .design import Design
from .label_set import LabelSet
from .stratified import Checks

NO_ANSWER = ("", "?", "unknown", "unsure", "skip", "n/a", "na", "nan", "null")
BEYOND_CHANCE = 1e-4  # the p-value at which a sample that is said to be random is refused
WHY_RANDOM = "Test questions and hand-picked gold are easier or harder than the job, so they would mislead."


class Filled(NamedTuple):
    """The rows of a check sample that count."""

    checks: Checks
    gold: pd.Series  # by item, as written, and missing where a row was skipped
    design: Design | None  # of its first row, if the draw was ours


def as_sheet(sample: Any) -> pd.DataFrame:
    """Return the sample with `item` as a column of text, and without empty rows."""
    if isinstance(sample, pd.Series):
        sample = sample.rename("gold").rename_axis("item").reset_index()
    if not isinstance(sample, pd.DataFrame):
        raise DataError(f"The check sample must be a DataFrame, not {type(sample).__name__}. Read it first.")
    sheet = sample if "item" in sample else sample.reset_index()
    if not {"item", "gold"}.issubset(sheet):
        raise DataError(f"The check sample needs `item` and `gold`. It has {some(sample.columns, 12)}.")
    cells = sheet.filter(["item", "gold", "design"]).apply(tables.as_names)
    return sheet.assign(item=cells["item"].fillna(""))[cells.notna().any(axis=1)].reset_index(drop=True)


def _refuse_unknown(items: pd.Series, rows: np.ndarray) -> None:
    """Refuse the sample if any of its `items` has no place among the labels, which `rows` mark by -1."""
    unknown = items[rows < 0]
    if len(unknown):
        raise DataError(
            f"The check sample holds {count(len(unknown), 'item')} that the labels do not, or that stand "
            f"beside another's `design`, as when one column is sorted without the others: {some(unknown)}. "
            "Give the labels that it was drawn from, or restore its ids."
        )


def _respelt(item: str, code: str, design: Design, labels: LabelSet) -> int:
    """Return the place of an id that a spreadsheet has taken for a number, as 7 for 007, or else -1."""
    number = pd.to_numeric(item.replace(",", "."), errors="coerce")
    near = np.isclose(labels.id_numbers, number, rtol=1e-5 if abs(number) > 1e10 else 0, atol=0)
    return next((int(row) for row in np.flatnonzero(near) if design.code(labels.ids[row]) == code), -1)


def designs_in(sheet: pd.DataFrame, labels: LabelSet) -> tuple[pd.DataFrame, Design]:
    """Return a table of each row's design, with its `row` among the `labels`, and the first row's design."""
    if not tables.has(sheet, "design"):
        raise DataError(
            f"Only a random sample can measure labels, and this one has no `design` column. {WHY_RANDOM} "
            "Draw one with `check_sample`. If yours was drawn at random from all the items, say so with "
            "`random=True`, or `checked_at_random` in a notebook."
        )
    designs = []
    rows = tables.places(sheet["item"], labels.ids).copy()
    for n, item in enumerate(sheet["item"]):
        code = str(sheet["design"][n]).strip().lower()
        design = Design.of(code)
        if design is None:
            raise DataError(
                f"Item {item!r} has no `design`, so it was not drawn at random. {WHY_RANDOM} "
                "Remove rows that you added, and restore any code that was changed."
            )
        if design.code(item) != code:
            rows[n] = _respelt(item, code, design, labels)
        designs.append(design)
    _refuse_unknown(sheet["item"], rows)
    first = designs[0]
    if any(design.strata != first.strata for design in designs):
        raise DataError(
            "The check sample joins draws that were stratified differently. Keep one, and add to it with "
            "`check_sample(labels, n, earlier=sample)`, or by raising `n_checks` in a notebook."
        )
    if first.n_items != len(first.items_of(labels).ids):
        raise DataError(
            f"The check sample was drawn from {count(first.n_items, 'item')}, and the labels have "
            f"{len(labels.own.ids):,}. Give the same items. For a part of them, use `by`."
        )
    return pd.DataFrame(designs).assign(row=rows), first


def _reached(designs: pd.DataFrame, answered: pd.Series) -> pd.DataFrame:
    """Return the rows that the checker came to: those of each draw up to its last answer."""
    last = designs[answered].groupby("seed")["turn"].max()
    reached = designs[designs["turn"] <= designs["seed"].map(last)]
    gone = (last + 1).sum() - reached.groupby(["seed", "turn"]).ngroups
    if gone:
        raise DataError(
            f"The check sample lacks {count(gone, 'row')} from before its last check, and the rest are no "
            "random sample without them. Put them back. Leave `gold` blank where you cannot tell."
        )
    return reached


def _plain_sample(sheet: pd.DataFrame, answered: pd.Series, labels: LabelSet) -> pd.DataFrame:
    """Return the rows that count of a plain random sample, all in one stratum."""
    rows = tables.places(sheet["item"], labels.ids)
    _refuse_unknown(sheet["item"], rows)
    # A table of all the items is no list of those that were drawn: its blanks were never looked at.
    counts = answered | (sheet["item"].nunique() < len(labels.ids))
    tests = tables.flags_in(sheet, "test_question") | tables.flags_in(labels.table, "test_question")[rows]
    if tests[counts].mean() > 0.5:
        raise DataError(f"These checks are test questions. {WHY_RANDOM} Draw a sample with `check_sample`.")
    return pd.DataFrame({"row": rows, "stratum": 0, "size": len(labels.ids)})[counts]


def refuse_unless_like_the_job(rows: np.ndarray, labels: LabelSet) -> None:
    """Refuse checked `rows` whose mix of labels fails a χ² test against the job's own."""
    code = labels.code + 1
    expected = np.bincount(code) * len(rows) / len(code)
    surplus = np.bincount(code[rows], minlength=len(expected)) - expected
    common = expected >= 5  # the rarer classes are taken together
    misfit = (surplus[common] ** 2 / expected[common]).sum()
    misfit += surplus[~common].sum() ** 2 / max(expected[~common].sum(), 5)
    if chdtrc(max(common.sum(), 1), misfit) < BEYOND_CHANCE:
        raise DataError(
            "The checked items have another mix of labels than the job, beyond chance, so they are no random "
            f"sample of it. {WHY_RANDOM} Draw a sample with `check_sample`."
        )


def filled(sample: Any, labels: LabelSet, *, random: bool) -> Filled:
    """Return the rows of a `sample` that count. `random` is the user's word for one that has no design."""
    sheet = as_sheet(sample)
    gold = tables.as_names(sheet["gold"])
    no_answer = set(NO_ANSWER) - set(map(class_key, labels.classes[:1000]))
    answer = tables.class_keys(gold)
    answer = answer.mask(answer.isin(no_answer))
    if answer.isna().all():
        raise DataError("The check sample has no checks yet. Fill in its `gold` column, from the top.")
    design = None
    if random and not tables.has(sheet, "design"):
        counted = _plain_sample(sheet, gold.notna(), labels)
    else:
        designs, design = designs_in(sheet, labels)
        counted = _reached(designs, gold.notna())
    # An item that two draws both took counts once, with its answer if it has one.
    by_item = counted.assign(answer=answer, gold=gold.where(answer.notna())).groupby("row")
    items = by_item.first()
    ids = labels.ids[items.index]
    torn = ids[by_item["answer"].nunique() > 1]
    if len(torn):
        raise DataError(f"Item {some(torn)} was checked twice, with different answers. Keep one.")
    stratum = items["stratum"].to_numpy()
    weight = items["size"].to_numpy() / tables.totals(stratum)
    rows = tables.places(ids, labels.own.ids)
    own = rows >= 0
    if weight.sum() < (design.n_items if design else 0) - 0.5 or not own.any():
        raise DataError("There are too few checks to stand for every kind of item. Fill in some more rows.")
    checks = Checks(rows[own], stratum[own], weight[own])
    return Filled(checks, items["gold"].astype("str").set_axis(ids)[own], design)


def checked_rows(sample: Filled, labels: LabelSet) -> pd.DataFrame:
    """Return the rows that have a check, ready for a weighted analysis.

    The columns are `item`, `gold` in the classes or on the scale of the `labels`, `stratum`, and `weight`:
    how many of the job's items the row stands for. A row that the checker skipped is left out, and the
    others of its stratum share its weight.
    """
    answered = sample.gold.notna().to_numpy()
    written = sample.gold[answered]
    gold = pd.to_numeric(written.str.replace(",", "."), errors="coerce").array
    if labels.numbers is None or gold.isna().any():
        coding = AnswerCoding(labels)
        places = coding.of_gold(written).astype(int)
        gold = pd.Index(coding.classes).take(places)
    _, stratum, weight = sample.checks
    weight = weight[answered] / tables.means(stratum, answered)[answered]
    return pd.DataFrame({"item": written.index, "gold": gold, "stratum": stratum[answered], "weight": weight})
