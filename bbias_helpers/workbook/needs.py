"""What each analysis needs of a notebook's `Inputs`. A function returns what is missing and the remedy."""

from typing import Any

from .. import tables
ONE_ITEM_PAGES=""
from ..paper import counts
from ..tables import DataError, classes_of, has, is_binary, some
from ..tables.checks import LARGEST_BATCH

FEWEST_GOLD = 25  # of each class, to compare strategies


def _items(data: Any) -> str | None:
    return "There are only features. Set `judgments_file` or `items_file`." if data.items is None else None


def _labels(data: Any) -> str | None:
    return "This needs crowd labels. Set `judgments_file`." if data.judgments is None else None


def _pages(data: Any) -> str | None:
    if data.judgments is None or data.judgments.duplicated(["batch", "worker"]).any():
        return _labels(data)
    return ONE_ITEM_PAGES


def _ratios(data: Any) -> str | None:
    if data.judgments is None:
        return _labels(data)
    if not has(data.judgments, "gold"):
        return "TPR and FPR need gold. Set `gold_file`."
    if not is_binary(labels := data.judgments["label"]):
        return f"TPR and FPR need yes and no. Set `positive`, from {some(sorted(labels.unique()), 20)}."
    return _pages(data)


def _factor_graph(data: Any) -> str | None:
    if lacking := _pages(data):
        return lacking
    judgments = data.judgments
    if judgments["label"].nunique() < 2:
        return "Every answer is the same. Check `answer` and `positive`."
    if not has(judgments, "gold") and data.features_of(judgments) is None:
        return "The factor graph needs gold or features. Set `gold_file`, `features_file` or a `text` column."
    largest = int(tables.page_sizes(judgments).max())
    if largest > LARGEST_BATCH:
        return f"The factor graph takes pages of up to {LARGEST_BATCH} items, and these hold up to {largest}."
    try:
        classes = classes_of(*(judgments[column] for column in ("label", "gold") if column in judgments))
        counts.count_vectors(largest, len(classes))
    except DataError as limit:
        return str(limit)
    return None


def _strategies(data: Any) -> str | None:
    items, needs = data.items, "Comparing strategies needs"
    if items is None or not has(items, "gold"):
        return f"{needs} items with gold. Set `items_file`, or `gold_file` with your judgments."
    if not is_binary(gold := items["gold"]):
        classes = sorted(gold.dropna().unique())
        return f"{needs} yes and no. Set `positive` or `item_positive`, from {some(classes, 20)}."
    if min((gold == 0).sum(), (gold == 1).sum()) < FEWEST_GOLD:
        return f"{needs} at least {FEWEST_GOLD} gold items of each class."
    if gold.groupby(tables.group_codes(items)).count().max() < 2 * data.k:
        return f"{needs} groups with enough gold items to fill batches. Lower `k`, or leave `group` out."
    if not data.simulated and data.features_of(items[gold.notna()]) is None:
        return f"{needs} features. Map a column to `text`, or set `features_file`."
    return None


def _cases(data: Any) -> str | None:
    return _strategies(data) if data.judgments is None else _pages(data)


def _campaign(data: Any) -> str | None:
    if "campaign_dir" in data.given:
        return None
    if data.given.keys() & {"results_file", "close_round"}:
        raise DataError("`results_file` and `close_round` belong to a campaign. Set `campaign_dir`.")
    if data.given.keys() & {"label_studio_url", "new_items_file"}:
        raise DataError("`label_studio_url` and `new_items_file` belong to a campaign. Set `campaign_dir`.")
    if data.simulated and "model" not in data.given:
        return None
    return "A campaign needs a folder. Set `campaign_dir`, and `items_file` to start one."


def _model(data: Any) -> str | None:
    if data.simulated:
        return "A model needs items to label. Set `items_file`." if "model" in data.given else None
    if "model" not in data.given:
        return (
            "This needs a language model. Set `model` and `question`, and `base_url` unless it is OpenAI's."
        )
    if data.items is None or not has(data.items, "text"):
        return (
            "A model needs the items' text. Set `items_file`, and map a column to `text` in `item_columns`."
        )
    return None


NEEDS = {"items": _items, "labels": _labels, "pages": _pages, "ratios": _ratios, "cases": _cases}
NEEDS |= {"factor graph": _factor_graph, "strategies": _strategies, "campaign": _campaign, "model": _model}
