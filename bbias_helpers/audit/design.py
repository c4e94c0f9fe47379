"""Read a table of judgments into `Answers`, and work out how the job was laid out.

The rows are put in an order that depends on what they say and not on their ids. The job is split into
rounds. Pages are restored to how they were shown: an unfinished page is no smaller page, and a skipped item
moves no other item to a new slot or to new neighbours. Last, each class is taken against the rest.

A *batch* is a set of items with one id, a *page* is one worker's answers to it, and a *slot* is a place on a
page. A job has *rounds* if items were sent out again because of their first answers. A *key* is an array of
whole numbers from 0 with an entry for each answer. *Canonical* judgments are a table that `as_judgments` or
`as_ratings` has checked and sorted.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array

from ..reading.values import times
from ..tables import (
    DEALT_WITHIN_GROUPS,
    MAX_JUDGED_CLASSES,
    DataError,
    against_rest,
    as_judgments,
    as_text,
    classes_of,
    codes,
    has,
    means,
    page_sizes,
    renumber,
    totals,
    varies,
)
from ..tables.ratings import as_numbers, is_share, scale_tops
from .answers import MOSTLY, Answers, hash_by, item_sets, largest, rank_within
from .rounds import split_into_rounds

MOST_CLASSES = 10  # the commonest, each of which is tested against the rest
# A batch may hold this many times the items of its fullest page, if every worker skipped some. With more, its
# id is taken to have been used again for other items.
MOST_EXTRA = 1.25
# A page size counts as planned if it has this many times the pages of one of the next two sizes up.
SPIKE = 5
CLEAR_Z = 2.5  # the z at which short pages count as ending on unusual answers


def _date_ranks(dates: pd.Series) -> np.ndarray:
    """Rank dates given as text. If swapping day and month would change their order, all ranks are -1."""
    swapped = dates.str.replace(r"^\s*(\d\d?)([/-])(\d\d?)\b", r"\3\2\1", regex=True)
    one, other = (pd.factorize(times(text, month_first=True), sort=True)[0] for text in (dates, swapped))
    return np.where((one == other).all(), one, -1)


def ranks(table: pd.DataFrame, column: str) -> np.ndarray:
    """Return each row's rank among a column's numbers or dates, or -1 where it holds neither."""
    if not has(table, column):
        return np.full(len(table), -1)
    values = table[column]
    if values.dtype.kind not in "iufmM":
        values = pd.to_numeric(values, errors="coerce")
        if column == "time" and values.isna().all():
            with suppress(DataError):  # text that is no date gives no order
                return _date_ranks(as_text(table[column]).fillna(""))
    return pd.factorize(values, sort=True)[0]


def _order_by_content(content: np.ndarray, page: np.ndarray, keys: list) -> np.ndarray:
    """Return an order of the rows that depends on what they hold, and not on how their ids are spelled.

    A seed then gives the same results after items or workers are renamed. Each row's hash starts from its
    `content`, a number. In three passes, it takes in the hashes of the rows that share each of the `keys`
    with it. The rows are sorted by their page's hash and then by their own, so pages stay together.
    """
    own = hash_array(content)
    for key in [*keys * 3, page]:
        around = hash_by(key, own)
        own = hash_array(own + hash_array(around))
    return np.lexsort((own, page, around))


def _as_recorded(table: pd.DataFrame, value: np.ndarray, truth: np.ndarray, **settings: Any) -> Answers:
    """Turn canonical judgments into arrays, with pages as they stand. `settings` go to `Answers`."""
    sizes = page_sizes(table)
    page = np.repeat(np.arange(len(sizes)), sizes)
    item = codes(table, "item")
    worker = codes(table, "worker")
    position = ranks(table, "position")
    time = ranks(table, "time")
    group = pd.factorize(table["group"])[0] if "group" in table else np.full(len(table), -1)
    # One number stands for the row's answer, position and time. It is only hashed.
    content = value + 2 * (position + 1) + (time + 1) * 2**32
    row = _order_by_content(content, page, [item, page, group + 1, worker])

    value = value[row]
    item = renumber(item[row])
    page = renumber(page[row])
    size = totals(page)
    position = position[row]
    group = group[row]
    # An item with no group, such as a check, takes its page's. If many pages mix groups, none has one.
    page_group = largest(page, group)
    is_mixed = totals(page, (group >= 0) & (group != page_group)) > 0
    page_group = renumber(np.where(is_mixed.mean() < 1 - MOSTLY, page_group + 1, 0))
    return Answers(
        table,
        label=value,
        value=value,
        truth=truth[row],
        item=item,
        original_item=item,
        worker=renumber(worker[row]),
        page=page,
        size=size,
        position=position,
        time=time[row],
        group=group,
        row=row,
        item_set=item_sets(page, item),
        shown_size=size,
        slot=position,
        page_group=page_group,
        block=page_group,
        **settings,
    )


def _complete_pages(answers: Answers, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each answer's `item_set` key and page size, as if no worker had skipped an item.

    For example, if two workers answered items a, b and c of a `batch` and a third answered only a and b, then
    all three pages get the key of {a, b, c} and the size 3.
    """
    size = answers.size
    n = len(answers)
    # Short pages of one batch take the set and the size of all its items. To find the set of the fullest
    # page, size and set are packed into one number: size * n + item_set.
    n_items = totals(batch, 1 / totals(renumber(batch, answers.original_item))).round().astype(int)
    full_size, full_set = np.divmod(largest(batch, size * n + answers.item_set), n)
    is_short = (n_items <= MOST_EXTRA * full_size) & (totals(batch, size < full_size) > 0)
    item_set = np.where(is_short, full_set, answers.item_set)
    size = np.where(is_short, np.maximum(n_items, full_size), size)

    # A page is also completed if its items all have the same positions on a larger page that several took.
    is_repeated = (totals(item_set) > size) & (answers.position >= 0)
    full_page = largest(
        renumber(answers.original_item, answers.position + 1), is_repeated * (size * n + item_set)
    )
    full_size, full_set = np.divmod(full_page, n)
    is_short = ~varies(answers.page, full_page) & (size > 1) & (full_size > size)
    return np.where(is_short, full_set, item_set), np.where(is_short, full_size, size)


def _as_shown(answers: Answers, batch: np.ndarray) -> Answers:
    """Give each answer the set of items, the page size and the slot that the worker saw."""
    page = answers.page
    position = answers.position
    item_set = answers.item_set
    size = answers.size
    if np.ptp(size):
        item_set, size = _complete_pages(answers, batch)
    slot = rank_within(page, position)
    # Positions that number the places on a page keep their gaps. Others, such as a running count, only order.
    # They are taken to number the places if none is far past the largest page's size, and if over a quarter
    # equal their rank on the page. A running count does so only on its first page.
    if position.max() < MOST_EXTRA * size.max() and (position == slot).mean() > 0.25:
        slot = position
        size = np.maximum(size, largest(page, position) + 1)
    is_unclear = (position < 0) | (totals(renumber(page, position + 1)) > 1)
    slot = np.where(totals(page, is_unclear), -1, slot)
    return replace(answers, item_set=renumber(item_set), shown_size=size, slot=slot)


def _sizes_before_leaving(answers: Answers, outcomes: list[np.ndarray]) -> np.ndarray:
    """Return each answer's page size, corrected for workers who left a page because of their last answer.

    If workers tend to leave after a yes, the last answer of a short page is often a yes. Taken for a whole
    page, it would show an effect of the last slot and of the page size. So this tests whether short pages end
    on unusual values of any of the `outcomes`, such as errors or yeses. If they do, every size is rounded up
    to the next that the job gave out. Those are the largest size, and any with far more pages than the sizes
    just above it.
    """
    size = answers.shown_size
    n_pages = np.bincount(size, 1 / size)
    above = np.append(n_pages[1:], [np.inf, np.inf])
    is_given_out = n_pages > SPIKE * (np.minimum(above[:-1], above[1:]) + 1)
    is_given_out[-1] = True
    given_out = np.flatnonzero(is_given_out)
    rounded_up = given_out[given_out.searchsorted(size)]

    is_last = answers.slot == size - 1
    # A short set of items that several workers finished was given out like that, so nobody left it early.
    may_have_left = (rounded_up > size) & (totals(answers.item_set, is_last) == 1)
    rows = may_have_left | ~is_last
    # Last answers are compared with earlier ones on pages of their size, since size may have a real effect.
    stratum = size[rows].clip(2)
    cause = is_last[rows] - means(stratum, is_last[rows])
    for outcome in outcomes:
        score = cause * (outcome[rows] - means(stratum, outcome[rows]))
        if abs(score.sum()) > CLEAR_Z * np.linalg.norm(score):
            return rounded_up
    return size


def _recorded_as_random(table: pd.DataFrame) -> bool:
    """Say whether the table's `dealt` column records that every page's items were assigned at random.

    "random within groups" counts only if the table also has the `group` column.
    """
    vouching = ["random", DEALT_WITHIN_GROUPS] if has(table, "group") else ["random"]
    return "dealt" in table and table["dealt"].str.strip().str.lower().isin(vouching).all()


def _rescaled(table: pd.DataFrame, gold: pd.Series) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the ratings and their gold, rescaled to run from 0 to 1, and the commonest scale's length.

    Groups may have different scales, and each is rescaled by itself. Ratings from 1 to 5 have length 4.
    """
    value = as_numbers(table["label"])
    truth = as_numbers(gold)
    by_scale = pd.Series(value).groupby(scale_tops(table))
    lowest = by_scale.transform("min").to_numpy()
    length = (by_scale.transform("max") - lowest).replace(0, 1).to_numpy()
    if not is_share(truth, value):  # gold from 0 to 1, beside ratings on a longer scale, is left as it is
        truth = (truth - lowest) / length
    return (value - lowest) / length, truth, pd.Series(length).mode()[0]


def _against_rest(answers: Answers, classes: list) -> list[Answers]:
    """Return a copy of the answers for each class to be tested, in which `label` is 1 for that class.

    Yes/no answers are returned as they are. Of two named classes the rarer is tested, and of more classes the
    MOST_CLASSES commonest are.
    """
    if classes == [0, 1]:
        return [answers]
    n_answers = np.bincount(answers.value)
    given = np.argsort(-n_answers, kind="stable")[: np.count_nonzero(n_answers)]
    tested = given[-1:] if len(given) <= 2 else given[:MOST_CLASSES]
    return [
        replace(answers, label=1.0 * (answers.value == code), code=code, name=classes[code])
        for code in tested
    ]


def read_design(table: pd.DataFrame, *, rated: bool = False, dealt: str | None = None) -> list[Answers]:
    """Read canonical judgments as one `Answers` for each class to be tested, or as one for ratings.

    `rated` says that the labels are ratings. `dealt="random"` is the user's word that items were assigned to
    pages at random.
    """
    gold = table.get("gold", pd.Series(np.nan, table.index))
    if rated:
        classes = []
        value, truth, unit = _rescaled(table, gold)
    else:
        classes = classes_of(table["label"], gold, limit=MAX_JUDGED_CLASSES)
        value = pd.Index(classes).get_indexer(table["label"])
        truth = pd.Index(classes).get_indexer(gold)
        truth = np.where(truth < 0, np.nan, truth)
        unit = 100.0  # effects on classes are reported in percentage points
    is_random = dealt == "random" or _recorded_as_random(table)
    answers = _as_recorded(table, value, truth, n_classes=len(classes), unit=unit, is_random=is_random)
    answers = _as_shown(split_into_rounds(answers), codes(table, "batch")[answers.row])
    by_class = [answers] if rated else _against_rest(answers, classes)
    size = _sizes_before_leaving(answers, [answers.errors, *(one.label for one in by_class)])
    return [replace(one, shown_size=size) for one in by_class]


def read_yes_no(judgments: pd.DataFrame, positive: Any, *, gold: bool) -> Answers:
    """Read a user's judgments as the `positive` class against the rest, with their `gold` or without."""
    table = as_judgments(judgments)
    if not gold:
        table = table.drop(columns="gold", errors="ignore")
    return read_design(against_rest(table, positive))[0]
