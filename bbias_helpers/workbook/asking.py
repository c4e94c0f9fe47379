"""A language model and its items, from a notebook's parameters."""

from typing import Any

import pandas as pd

from .. import tables
from ..campaign import Campaign
from ..campaign.settings import Settings
from ..labels import aggregate
from ..llm.model import LanguageModel
from ..reading import read_items
from ..reading.labels import as_list
from ..simulation import simulated_model
from ..tables import Classes, DataError, class_key, count, has, some
from .inputs import Inputs

PASSED_ON = ["base_url", "cache_dir", "max_tokens_total", "instructions", "prompt", "concurrency"]
PASSED_ON += ["thinking_tokens", "retry_failed"]
EXAMPLE_ITEMS, EXAMPLE_QUESTION = 2000, "Is this simulated comment inappropriate?"


def _gold_as_classes(gold: pd.Series, classes: list[str], positive: Any, source: str) -> pd.Series:
    """Gold that was read as 0 and 1 goes to no and yes, or to the class that is `positive` and the other."""
    coding = Classes(classes)
    names, positives = coding.named(gold), set(map(coding.name_of, as_list(positive))) - {None}
    if tables.is_binary(gold) and len(classes) == 2 and len(positives) == 1 and not coding.name_of(1):
        names = gold.map({int(name in positives): name for name in classes})
    if len(foreign := gold[gold.notna() & names.isna()]):
        raise DataError(
            f"The gold in {source} holds {some(foreign.unique())}, but `classes` is {some(classes, 20)}. "
            "Use the same names in both, or ask for yes or no and set `item_positive` to the gold for yes."
        )
    return names


def _examples(given: dict[str, Any], classes: list[str]) -> dict[str, str]:
    if "examples_file" not in given:
        return {}
    examples = read_items(given["examples_file"], columns="item=row", encoding=given.get("encoding"))
    if examples.reindex(columns=["text", "gold"]).isna().any(axis=None):
        raise DataError("`examples_file` needs a `text` and a `label` on every row.")
    examples, positive = examples.sort_values("item", key=pd.to_numeric), given.get("item_positive")
    gold = examples["gold"]
    if positive and Classes(classes).binary and not tables.is_binary(gold):
        gold = gold.map(class_key).isin(map(class_key, as_list(positive))).astype(int)
    names = _gold_as_classes(gold, classes, positive, "`examples_file`")
    return dict(zip(examples["text"], names, strict=True))


def named_model(data: Inputs, items: pd.DataFrame, question: str | None, classes: list[str]) -> LanguageModel:
    options: dict[str, Any] = {name: data.given.get(name) for name in PASSED_ON}
    examples = _examples(data.given, classes)
    return LanguageModel(
        items, question=question, classes=classes, model=data.given["model"], examples=examples, **options
    )


def campaign_pages(data: Inputs, campaign: Campaign) -> list[str]:
    """Have the named model, if there is one, answer what is out. Returns what happened."""
    if "model" not in data.given:
        return []
    if campaign.settings.question == Settings.question and not data.given.keys() & {"instructions", "prompt"}:
        raise DataError("This campaign has no `question` for the model. Set `instructions` to one.")
    model = named_model(data, campaign.items, campaign.settings.question, campaign.settings.classes)
    receipt = campaign.ask(model)
    return [
        f"{model.name} gave {count(receipt.rows.get('new', 0), 'answer')}, for {model.tokens:,} tokens.",
        *receipt.notes,
    ]


def model_and_items(data: Inputs) -> tuple[LanguageModel, pd.DataFrame]:
    """The user's model or the simulated one, and the items, with gold in the coding of its labels.

    A worked example's gold is left out, since the model is shown it.
    """
    items: pd.DataFrame = data.items
    if data.simulated:
        items = items.drop_duplicates("text")[:EXAMPLE_ITEMS]
        function, cap = simulated_model(items, seed=data.seed), data.given.get("max_tokens_total")
        return LanguageModel(
            items, question=EXAMPLE_QUESTION, model=function, max_tokens_total=cap, progress=False
        ), items
    named = has(items, "gold") and not tables.is_binary(items["gold"])
    usual = tables.classes_of(items["gold"], limit=tables.MAX_JUDGED_CLASSES) if named else ["no", "yes"]
    model = named_model(data, items, data.given.get("question"), as_list(data.given.get("classes", usual)))
    if has(items, "gold"):
        gold = _gold_as_classes(items["gold"], model.classes, data.given.get("item_positive"), "`items_file`")
        shown = items["text"].isin(_examples(data.given, model.classes).keys())
        items = items.assign(gold=model.coding.coded(gold).mask(shown))
    return model, items


def all_labels(judgments: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """Every item with the model's commonest answer, blank if it gave none. Numbered items stay in order."""
    if items["item"].str.isdecimal().all():
        items = items.sort_values("item", key=lambda ids: ids.str.zfill(30))
    table = items.set_index("item").filter(["text"])
    if judgments.empty:
        return table.assign(label=None, votes=0)
    voted = aggregate(judgments, method="majority")[["label", "votes"]].convert_dtypes()
    return voted.reindex(table.index).fillna({"votes": 0}).join(table)
