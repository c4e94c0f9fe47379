"""Which labels are the user's own, when a file that notebook 08 wrote comes back as `items_file`."""

from typing import Any

from ..reading import Reading
from ..reading.items import ITEM_NAMES, rows_in
from ..reading.table import parse_columns

RECORDED = {"label", "model", "question", "prompt_id"}  # the columns of every such file


def with_own_gold_only(reading: Reading, given: dict[str, Any]) -> Reading:
    """The items, less any gold that a model gave or that answers another question.

    Parameters
    ----------
    reading : Reading
        Of `items_file`.
    given : dict
        The notebook's parameters. Gold that `item_columns` names is the user's by their own word.
    """
    columns = given.get("item_columns")
    named = parse_columns(columns, list(ITEM_NAMES), "`item_columns`")
    if "gold" in named or "gold" not in reading.table:
        return reading
    cells, listed = rows_in(given["items_file"], columns, True, given.get("encoding"))
    if not RECORDED.issubset(cells):
        return reading
    by_user = cells["gold"] != "" if "gold" in cells else cells.get("labelled_by", cells["model"]) == "you"
    same_question = cells["question"].str.strip() == given.get("question", "").strip()
    own = listed.table["item"][by_user & same_question]
    items = reading.table
    gold = items["gold"].where(items["item"].isin(own))
    left_out = items["gold"].count() - gold.count()
    if not left_out:
        return reading
    items = items.assign(gold=gold) if gold.count() else items.drop(columns="gold")
    note = (
        f"{left_out:,} labels in this file are a model's or answer another question, so they are not taken "
        "as gold. If you have checked them, set `item_columns` to gold=label."
    )
    return reading._replace(table=items, notes=[*reading.notes, note])
