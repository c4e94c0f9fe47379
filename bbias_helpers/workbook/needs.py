"""What each notebook needs of its `Data`.

Each function here returns a sentence on what is missing and how to supply it, or "" if nothing is.

A notebook goes by its number: 01 reads the data, 02 tests for page effects, 03 fits the factor graph, 04
compares strategies for choosing batches, 05 is the case study, 06 makes labels, 07 runs a campaign, 08 asks a
language model, and 09 makes estimates from checked labels.
"""

import numpy as np
import pandas as pd

from ..experiment.protocol import with_gold
from ..tables import DataError, group_codes, has, is_binary
from .data import Data

FEWEST_GOLD = 25  # of each class, to compare strategies
OF_A_CAMPAIGN = {"results_file", "close_round", "label_studio_url", "new_items_file"}


def lacking(data: Data, number: str) -> str:
    """Say what the notebook of this `number` would lack. Refuse a parameter that cannot take effect."""
    if data.simulated and data.settings.checked_file:
        raise DataError("`checked_file` needs the labels that were checked. Set `labels_file` too.")
    no_judgments = data.judgments is None
    match number:
        case "01" if data.items is None:
            return "This needs items or crowd labels. Set `judgments_file` or `items_file`."
        case "02" | "03" | "06" if no_judgments:
            return "This needs crowd labels. Set `judgments_file`."
        case "04":
            return _for_strategies(data)
        case "05" if no_judgments:
            return _for_strategies(data, needs_yes_no=True)
        case "03" | "05" if not data.has_pages:
            return "This needs pages of several items, and none are recorded."
        case "07":
            return _for_a_campaign(data)
        case "08":
            return _for_a_model(data)
        case "09" if no_judgments and data.labels is None:
            return (
                "This needs labels. Set `labels_file`, such as to those of notebook 08, or `judgments_file`."
            )
    return ""


def _for_strategies(data: Data, needs_yes_no: bool = False) -> str:
    """Say what a comparison of strategies would lack."""
    if data.items is None or not has(data.items, "gold"):
        return (
            "Comparing strategies needs items with gold. "
            "Set `items_file`, or `gold_file` with your judgments."
        )
    if data.is_rated:
        return (
            "Comparing strategies needs classes, and these are ratings. "
            "Set `positive` to those that count as yes."
        )
    try:
        items = with_gold(data.items, FEWEST_GOLD)
    except DataError as refusal:
        return str(refusal)
    if np.bincount(group_codes(items)).max() < 2 * data.settings.k:
        return (
            "Comparing strategies needs groups with enough gold items to fill batches. "
            "Lower `k`, or leave `group` out."
        )
    if not data.has_features(items):
        return (
            "Comparing strategies needs features, which are numbers that describe each item. Map a column "
            "to `text`, and we make them from the texts. Or set `features_file` to a table of your own."
        )
    if needs_yes_no and not is_binary(data.items["gold"]):
        return "The paper's Table 3 needs gold as yes and no. Set `item_positive`."
    return ""


def _for_a_campaign(data: Data) -> str:
    """Say what notebook 07 would lack."""
    settings = data.settings
    if settings.campaign_dir:
        return ""
    for name in settings.given.keys() & OF_A_CAMPAIGN:
        raise DataError(f"`{name}` belongs to a campaign. Set `campaign_dir`.")
    if data.simulated and not settings.model:
        return ""
    return "To label in rounds, set `campaign_dir` to a folder, and `items_file` to a table of texts."


def _for_a_model(data: Data) -> str:
    """Say what notebook 08 would lack."""
    settings = data.settings
    if not settings.model:
        return "" if data.simulated else "This needs a language model. Set `model` and `question`."
    if data.simulated:
        return "A model needs items to label. Set `items_file`."
    if settings.fields:
        return "" if settings.items_file else "`fields` are columns of `items_file`. Set that."
    if data.items is None or not has(data.items, "text"):
        return (
            "A model needs the items' text. Set `items_file`, and map a column to `text` in `item_columns`, "
            "or name its columns in `fields`."
        )
    return ""


def supported(data: Data) -> pd.Series:
    """Say what the input lacks for each analysis. See `Data.supported`."""
    # Notebook 02 runs without pages, but it tests for page effects only with all that 03 needs.
    numbers = {
        "02 page effects": "03",
        "03 factor graph": "03",
        "04 strategies": "04",
        "05 case study": "05",
        "06 labels": "06",
    }
    states = {name: lacking(data, number) or "Has the input it needs." for name, number in numbers.items()}
    return pd.Series(states, name="state").rename_axis("analysis").str.replace("`", "")
