"""Read a check sample as it comes back: which rows count, what each stands for, and whether it is random.

A *check sample*, or *sheet*, is a random *draw* of a job's items, in whose `gold` column a person has written
*checks*. Each row's `design` is a code that records its draw's `seed`, its `turn` in that draw, its `stratum`
(the set of similar items that it was drawn from) and that stratum's `size`. A row's *weight* is how many of
the job's items it stands for. *Test questions* are items that were added to test the workers, and
`labels.own` is the labels without them.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ..tables import (
    MISSING,
    DataError,
    as_names,
    class_key,
    class_keys,
    count,
    flags_in,
    has,
    places,
    some,
    totals,
)
from .design import Design
from .label_set import LabelSet
from .stratified import Checks

NO_ANSWER = {"", "unsure", "skip", *MISSING}
BEYOND_CHANCE = 1e-4  # the p-value at which a sample that is said to be random is refused
WHY_RANDOM = "Test questions and hand-picked gold are easier or harder than the job, so they would mislead."


def as_sheet(sample: Any) -> pd.DataFrame:
    """Return the sample with `item` as a column of text, and without empty rows."""
    if isinstance(sample, pd.Series):
        sample = sample.rename("gold").rename_axis("item").reset_index()
    if not isinstance(sample, pd.DataFrame):
        raise DataError("The check sample must be a DataFrame. If it is in a file, read that first.")
    sheet = sample if "item" in sample else sample.reset_index()
    if not {"item", "gold"}.issubset(sheet):
        raise DataError(f"The check sample needs `item` and `gold`. It has {some(sample, 12)}.")
    cells = sheet.filter(["item", "gold", "design"]).apply(as_names)
    return sheet.assign(item=cells["item"].fillna(""))[cells.notna().any(axis=1)].reset_index(drop=True)


def _rows_of(items: pd.Series, labels: LabelSet) -> np.ndarray:
    """Return each item's place among the labels. Refuse an item that has none."""
    rows = places(items, labels.ids)
    unknown = items[rows < 0]
    if len(unknown):
        raise DataError(
            f"The check sample holds {count(len(unknown), 'item')} that the labels do not: {some(unknown)}. "
            "Give the labels that it was drawn from, or restore its ids."
        )
    return rows


def _id_at_the_draw(item: str, code: str, design: Design, labels: LabelSet) -> str:
    """Return the id that a row's code confirms. A spreadsheet may have made it a number, as 7 for 007."""
    if design.code(item) == code:
        return item
    number = pd.to_numeric(item.replace(",", "."), errors="coerce")
    # A spreadsheet may also have rounded a long id to six digits, as in 1.23457E+11.
    near = np.isclose(labels.id_numbers, number, rtol=1e-5 if abs(number) > 1e10 else 0, atol=0)
    for candidate in labels.ids[near]:
        if design.code(candidate) == code:
            return candidate
    raise DataError(
        f"Item {item!r} stands beside another item's `design`, as when one column is sorted without the "
        "others. Restore the sheet's ids."
    )


def designs_in(sheet: pd.DataFrame, labels: LabelSet) -> tuple[pd.DataFrame, Design]:
    """Return a table of each row's design, with its `row` among the `labels`, and the first row's design."""
    designs = []
    ids = []
    for item, written in sheet.reindex(columns=["item", "design"]).to_numpy():
        code = str(written).strip().lower()
        design = Design.of(code)
        if not design:
            raise DataError(
                f"Only a random sample can measure labels, and item {item!r} has no `design` to show that it "
                f"was drawn at random. {WHY_RANDOM} Draw a sample with `check_sample`, add no rows to it, "
                "and keep its codes. If a sample of your own was drawn at random from all the items, say so "
                "with `random=True`, or `checked_at_random` in a notebook."
            )
        designs.append(design)
        ids.append(_id_at_the_draw(item, code, design, labels))
    table = pd.DataFrame(designs).assign(row=_rows_of(pd.Series(ids), labels))
    if table["strata"].nunique() > 1:
        raise DataError(
            "The check sample joins draws that were stratified differently. Keep one, and add to it with "
            "`check_sample(labels, n, earlier=sample)`, or by raising `n_checks` in a notebook."
        )
    first = designs[0]
    if first.n_items != len(first.items_of(labels).ids):
        raise DataError(
            f"The check sample was drawn from {first.n_items:,} items, and the labels have "
            f"{len(labels.own.ids):,}. Give the same items. For a part of them, use `by`."
        )
    return table, first


def _reached(designs: pd.DataFrame, written: pd.Series) -> pd.DataFrame:
    """Return the `designs` of the rows that the checker came to, and refuse a sheet that has lost some.

    `written` marks the rows with anything in `gold`. In each draw, every row up to the last of those counts.
    """
    last = designs[written].groupby("seed")["turn"].max()
    reached = designs[designs["turn"] <= designs["seed"].map(last)]
    gone = sum(last + 1) - reached.groupby(["seed", "turn"]).ngroups
    if gone:
        raise DataError(
            f"The check sample lacks {count(gone, 'row')} from before its last check, and the rest are no "
            "random sample without them. Put them back. Leave `gold` blank where you cannot tell."
        )
    return reached


def _plain_sample(sheet: pd.DataFrame, written: pd.Series, labels: LabelSet) -> pd.DataFrame:
    """Return the `row` among the labels, `stratum` and `size` for the rows that count of a user's sample.

    Such a sample has no design, and is taken as one stratum of all the items. `written` marks the rows with
    anything in `gold`.
    """
    rows = _rows_of(sheet["item"], labels)
    n_items = len(labels.ids)
    # A blank row counts as drawn and skipped, unless the sheet lists every item. Then it was never drawn.
    counts = written | (sheet["item"].nunique() < n_items)
    tests = flags_in(sheet, "test_question") | flags_in(labels.table, "test_question")[rows]
    if tests[counts].mean() > 0.5:
        raise DataError(f"These checks are test questions. {WHY_RANDOM} Draw a sample with `check_sample`.")
    return pd.DataFrame({"row": rows, "stratum": 0, "size": n_items})[counts]


def refuse_unless_like_the_job(rows: np.ndarray, labels: LabelSet) -> None:
    """Refuse checked `rows` whose mix of labels fails a χ² test against the job's own."""
    code = labels.code + 1
    expected = np.bincount(code) * len(rows) / len(code)
    surplus = np.bincount(code[rows], minlength=len(expected)) - expected
    # A class that should have under 5 checks counts for less, in the statistic and in its degrees of freedom.
    variance = expected.clip(5)
    if chdtrc(sum(expected / variance), sum(surplus**2 / variance)) < BEYOND_CHANCE:
        raise DataError(
            "The checked items have another mix of labels than the job, beyond chance, so they are no random "
            f"sample of it. {WHY_RANDOM} Draw a sample with `check_sample`."
        )


def read_checks(sample: Any, labels: LabelSet, random: bool) -> tuple[Checks, pd.Series, Design | None]:
    """Return the rows of a `sample` that count. With `random`, the user vouches for one with no design.

    Returns
    -------
    checks : Checks
    gold : Series
        By item, each check as it is written. It is missing where a row was skipped.
    design : Design or None
        The first row's, if the draw was ours.
    """
    sheet = as_sheet(sample)
    gold = as_names(sheet["gold"])
    answer = class_keys(gold)
    answer = answer.mask(answer.isin(NO_ANSWER.difference(map(class_key, labels.classes[:1000]))))
    if not answer.count():
        raise DataError("The check sample has no checks yet. Fill in its `gold` column, from the top.")
    design = None
    if random and not has(sheet, "design"):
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
    weight = items["size"].to_numpy() / totals(stratum)
    rows = places(ids, labels.own.ids)
    own = rows >= 0  # an earlier release drew test questions too
    if not own.any() or (design and weight.sum() < design.n_items - 0.5):
        raise DataError("There are too few checks to stand for every kind of item. Fill in some more rows.")
    return (
        Checks(rows[own], stratum[own], weight[own]),
        items["gold"].astype("str").set_axis(ids)[own],
        design,
    )
