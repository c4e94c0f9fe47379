"""What each analysis needs of a notebook's `Inputs`. A function returns what is missing and the remedy."""

import numpy as np

from .. import tables
from ..audit.remark import Remark
from ..audit.wording import say
from ..experiment.protocol import with_gold
from ..paper.factor_graph import checked_pages
from ..tables import DataError, has, is_binary, some
from .inputs import Inputs

FEWEST_GOLD = 25  # of each class, to compare strategies


def _items(data: Inputs) -> str | None:
    return "There are only features. Set `judgments_file` or `items_file`." if data.items is None else None


def _labels(data: Inputs) -> str | None:
    return "This needs crowd labels. Set `judgments_file`." if data.judgments is None else None


def _pages(data: Inputs) -> str | None:
    if data.judgments is None or data.has_pages:
        return _labels(data)
    return say(Remark("one-item pages"))


def _ratios(data: Inputs) -> str | None:
    if data.judgments is None:
        return _labels(data)
    if not has(data.judgments, "gold"):
        return "TPR and FPR need gold. Set `gold_file`."
    if not is_binary(labels := data.judgments["label"]):
        return f"TPR and FPR need yes and no. Set `positive`, from {some(sorted(labels.unique()), 20)}."
    return _pages(data)


def _factor_graph(data: Inputs) -> str | None:
    if (judgments := data.judgments) is None or _pages(data):
        return _pages(data)
    try:
        checked_pages(judgments)
    except DataError as refusal:
        return str(refusal)
    if not has(judgments, "gold") and data.features_of(judgments) is None:
        return "The factor graph needs gold or features. Set `gold_file`, `features_file` or a `text` column."
    return None


def _strategies(data: Inputs) -> str | None:
    if data.items is None:
        return _items(data)
    needs = "Comparing strategies needs"
    if data.scale == "rating":
        return f"{needs} classes, and these are ratings. Set `positive` to a cut, such as >=4."
    try:
        items = with_gold(data.items, FEWEST_GOLD)
    except DataError as refusal:
        return str(refusal)
    if np.bincount(tables.group_codes(items)).max() < 2 * data.k:
        return f"{needs} groups with enough gold items to fill batches. Lower `k`, or leave `group` out."
    if not data.simulated and data.features_of(items) is None:
        return f"{needs} features. Map a column to `text`, or set `features_file`."
    return None


def _cases(data: Inputs) -> str | None:
    if data.judgments is not None:
        return _pages(data)
    lack = _strategies(data)
    if not lack and not is_binary(with_gold(data.items)["gold"]):
        return "The paper's Table 3 needs gold as yes and no. Set `item_positive`."
    return lack


def _campaign(data: Inputs) -> str | None:
    if "campaign_dir" in data.given:
        return None
    if data.given.keys() & {"results_file", "close_round"}:
        raise DataError("`results_file` and `close_round` belong to a campaign. Set `campaign_dir`.")
    if data.given.keys() & {"label_studio_url", "new_items_file"}:
        raise DataError("`label_studio_url` and `new_items_file` belong to a campaign. Set `campaign_dir`.")
    if data.simulated and "model" not in data.given:
        return None
    return "A campaign needs a folder. Set `campaign_dir`, and `items_file` to start one."


def _model(data: Inputs) -> str | None:
    if data.simulated:
        return "A model needs items to label. Set `items_file`." if "model" in data.given else None
    if "model" not in data.given:
        return (
            "This needs a language model. Set `model` and `question`, and `base_url` unless it is OpenAI's."
        )
    if "fields" in data.given:
        return None if "items_file" in data.given else "`fields` are columns of `items_file`. Set that."
    if data.items is None or not has(data.items, "text"):
        return (
            "A model needs the items' text. Set `items_file`, and map a column to `text` in `item_columns`, "
            "or name its columns in `fields`."
        )
    return None


def _estimates(data: Inputs) -> str | None:
    if "labels_file" in data.given or data.judgments is not None:
        return None
    return "This needs labels. Set `labels_file`, such as to those of notebook 08, or `judgments_file`."


NEEDS = {
    "items": _items,
    "labels": _labels,
    "pages": _pages,
    "ratios": _ratios,
    "cases": _cases,
    "factor graph": _factor_graph,
    "strategies": _strategies,
    "campaign": _campaign,
    "model": _model,
    "estimates": _estimates,
}


def lacking(data: Inputs, purpose: str) -> str | None:
    """What the input is missing for one of `NEEDS`, and how to supply it, or None if it has it all."""
    if data.simulated and "checked_file" in data.given:
        raise DataError("`checked_file` needs the labels that were checked. Set `labels_file` too.")
    return NEEDS[purpose](data)
