"""Give a table one row an answer, where its rows hold several: in columns, or in lists.

A *role* is one of our own columns, such as `worker` or `item`, and `chosen` gives the source's column or JSON
path for each. A *family* is the columns that ask one question, as a dictionary by the worker, item or slot
number that tells them apart.
"""

import re

import numpy as np
import pandas as pd

from ..tables import DataError, some
from . import paths
from .families import Family, named, numbered
from .table import Roles, Table
from .values import refuse


def melted(table: Table, chosen: Roles, family: Family, keep_blanks: bool) -> pd.DataFrame:
    """Return a row for each cell in a `family` of answer columns, with the other `chosen` roles beside it.

    A role that names as many columns as there are answers is paired with them. In a role, `column` stands
    for the name of the answer's column.
    """
    answers = table.cells[list(family.values())]
    row, slot = np.nonzero((answers != "").to_numpy() | keep_blanks)
    if not len(row):
        raise DataError(f"The columns {some(answers)} hold no answers. Fill them in, or set `answer`.")
    table.notes.append(f"The answers are in the columns {some(answers, 20)}.")

    def stacked(columns: Family) -> pd.arrays.ArrowStringArray:
        """Return each answer's own cell from a family of columns."""
        return pd.concat(map(table.cells.get, columns.values())).array.take(slot * len(answers) + row)

    rows = {"label": stacked(family)}
    if chosen.get("page") == "file+row":
        rows["position"] = pd.array(slot + 1, "str")
        table.notes.append("Each row is taken as one page, and position is the columns' order.")
    for role, name in chosen.items():
        paired = numbered(table, name) or named(table, name)
        by_column = re.fullmatch(r"(?:(.+)\+)?(?:column|worker)", name)
        if table.matches(name) or not (by_column or len(paired) == len(family)):
            rows[role] = table.column(name, role).array.take(row)
        elif by_column:
            rows[role] = pd.array(list(family), "str").take(slot)
            if by_column[1]:
                rows[role] = table.column(by_column[1], role).array.take(row) + "|" + rows[role]
        else:
            rows[role] = stacked(paired)
    return pd.DataFrame(rows, answers.index[row])


def unnested(table: Table, chosen: Roles) -> pd.DataFrame:
    """Return a row for each entry of the lists that the `chosen` paths go through with `[*]`.

    The worker `key` is each vote's key, or its place in the list.
    """
    lists = pd.DataFrame()
    for role, path in chosen.items():
        start, every, end = path.partition(paths.EVERY)
        if every:
            entries = table.column(start, role).map(paths.entries)
            lists[role] = entries.map(lambda one, end=end: [paths.follow(vote, end) for vote in one.values()])
            if chosen["worker"] == "key":
                lists["worker"] = entries.map(list)
    sizes = lists.map(len)
    refuse(sizes.nunique(axis=1) > 1, lists["label"], "has the votes {}, but not one for each worker.")
    votes = lists[sizes["label"] > 0].explode(list(lists)).astype("str")
    return votes.join(table.pick({role: name for role, name in chosen.items() if role not in lists}))
