"""What each notebook needs of its `Data`. A function returns what is missing and the remedy, or nothing."""

import numpy as np
import pandas as pd

from .. import tables
from ..experiment.protocol import with_gold
from ..tables import DataError, has, is_binary
from .data import Data

FEWEST_GOLD = 25  # of each class, to compare strategies


def _items(data: Data) -> str:
    return "This needs items or crowd labels. Set `judgments_file` or `items_file`." * (data.items is None)


def _labels(data: Data) -> str:
    return "This needs crowd labels. Set `judgments_file`." * (data.judgments is None)


def _pages(data: Data) -> str:
    return _labels(data) or "This needs pages of several items, and none are recorded." * (not data.has_pages)


def _strategies(data: Data) -> str:
    needs = "Comparing strategies needs"
    if data.items is None or not has(data.items, "gold"):
        return f"{needs} items with gold. Set `items_file`, or `gold_file` with your judgments."
    if data.is_rated:
        return f"{needs} classes, and these are ratings. Set `positive` to those that count as yes."
    try:
        items = with_gold(data.items, FEWEST_GOLD)
    except DataError as refusal:
        return str(refusal)
    if np.bincount(tables.group_codes(items)).max() < 2 * data.settings.k:
        return f"{needs} groups with enough gold items to fill batches. Lower `k`, or leave `group` out."
    if not data.has_features(items):
        return f"{needs} features. Map a column to `text`, or set `features_file`."
    return ""


def _cases(data: Data) -> str:
    if data.judgments is not None:
        return _pages(data)
    lack = _strategies(data)
    if not lack and not is_binary(data.items["gold"]):
        return "The paper's Table 3 needs gold as yes and no. Set `item_positive`."
    return lack


def _campaign(data: Data) -> str:
    settings = data.settings
    if settings.campaign_dir:
        return ""
    for name in settings.given.keys() & {"results_file", "close_round", "label_studio_url", "new_items_file"}:
        raise DataError(f"`{name}` belongs to a campaign. Set `campaign_dir`.")
    if data.simulated and not settings.model:
        return ""
    return "To label in rounds, set `campaign_dir` to a folder, and `items_file` to your items."


def _model(data: Data) -> str:
    settings = data.settings
    if data.simulated:
        return "A model needs items to label. Set `items_file`." if settings.model else ""
    if not settings.model:
        return "This needs a language model. Set `model` and `question`."
    if settings.fields:
        return "" if settings.items_file else "`fields` are columns of `items_file`. Set that."
    if data.items is None or not has(data.items, "text"):
        return (
            "A model needs the items' text. Set `items_file`, and map a column to `text` in `item_columns`, "
            "or name its columns in `fields`."
        )
    return ""


def _estimates(data: Data) -> str:
    if data.labels is None and data.judgments is None:
        return "This needs labels. Set `labels_file`, such as to those of notebook 08, or `judgments_file`."
    return ""


NEEDS = {
    "01": _items,
    "02": _labels,
    "03": _pages,
    "04": _strategies,
    "05": _cases,
    "06": _labels,
    "07": _campaign,
    "08": _model,
    "09": _estimates,
}


def lacking(data: Data) -> str:
    """What the input is missing for its notebook, and how to supply it. Blank if it has it all."""
    if data.simulated and data.settings.checked_file:
        raise DataError("`checked_file` needs the labels that were checked. Set `labels_file` too.")
    return NEEDS[data.settings.number](data) if data.settings.number in NEEDS else ""


def supported(data: Data) -> pd.Series:
    """By analysis, what the input lacks for it."""
    states = {
        "02 page effects": _pages(data),
        "03 factor graph": _pages(data),
        "04 strategies": _strategies(data),
        "05 case study": _cases(data),
        "06 labels": _labels(data),
    }
    table = pd.Series(states, name="state").rename_axis("analysis")
    return table.replace("", "Has the input it needs.").str.replace("`", "")
