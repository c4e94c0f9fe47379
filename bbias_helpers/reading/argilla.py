"""Argilla: a row for each record, with a list of responses to each question. It shows one item at a time.

`given` maps our column names to the columns that the user named. Its `label` is the setting `answer`. In a
path such as `topic[*].value`, `[*]` stands for each entry of a list.
"""

import pandas as pd

from .reshaping import unnested
from .table import Roles, Table, key, names_of


def questions(table: Table) -> dict[str, str]:
    """Return the column of responses for each question. The result is empty if this is no Argilla export.

    The column for the question `topic` is `responses.topic` in a nested export, `topic.responses` in a
    flattened one, and `topic` (beside `topic-suggestion`) in an export of Argilla 1.
    """
    found = {}
    names = list(map(str.lower, table.cells))
    for column in names:
        if column.startswith("responses.") and table.prefixed("fields."):
            found[column.partition(".")[2]] = column
        elif f"{column}.users" in names or f"{column}-suggestion" in names:
            found[column.removesuffix(".responses")] = column
    return found


def read(table: Table, given: Roles) -> pd.DataFrame:
    """Return the judgments of an export, for the question that the user named or the only one."""
    offered = questions(table)
    wanted = [name for name in offered if key(name) == key(given.get("label", name))]
    column = offered[table.question(wanted, offered)]
    if table.has(f"{column}.users"):
        label = f"{column}[*]"
        paths = {"worker": f"{column}.users[*]"}
        if table.has(f"{column}.status"):
            paths["status"] = f"{column}.status[*]"
    else:
        label = f"{column}[*].value"
        paths = {"worker": f"{column}[*].user_id", "status": f"{column}[*].status"}
    names = {"item": "external_id > id", "gold": "gold", "group": "group"} | names_of("text")
    rows = unnested(table, {"item": "row"} | table.choose(names, paths | given | {"label": label}))
    if not any(rows.get("status", [])):
        table.notes.append("Only a flattened export has statuses, so drafts count as submitted here.")
    return rows
