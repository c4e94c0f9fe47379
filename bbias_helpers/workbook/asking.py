"""A language model and its items, from a notebook's parameters."""

import json
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..campaign import Campaign
from ..campaign.settings import Settings
from ..llm.model import LanguageModel
from ..reading import read_items
from ..reading.items import rows_in
from ..reading.labels import as_list
from ..simulation import simulated_model
from ..tables import Classes, DataError, class_key, count, has, some
from ..tables.ratings import as_numbers, is_scale
from .inputs import Inputs
from .spending import Quote, in_the_terminal_too

PASSED_ON = ["base_url", "api_key_env", "cache_dir", "max_tokens_total", "instructions", "prompt"]
PASSED_ON += ["concurrency", "thinking_tokens", "retry_failed", "reasoning_effort", "json_schema"]
EXAMPLE_QUESTION = "Is this simulated comment inappropriate?"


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


def _gold_as_ratings(gold: pd.Series, levels: np.ndarray) -> pd.Series:
    """Gold may lie between the levels, as a mean of several raters does."""
    ratings = pd.Series(as_numbers(gold), gold.index)
    if len(outside := gold[(ratings < levels[0]) | (ratings > levels[-1])]):
        raise DataError(
            f"The gold in `items_file` holds {some(outside.unique())}, but the scale runs from {levels[0]:g} "
            f"to {levels[-1]:g}. Set `classes` to the levels of the gold's scale."
        )
    return ratings


def _fields(given: dict[str, Any], name: str, columns: Any) -> pd.DataFrame:
    """The `fields` of the file in parameter `name`, by item."""
    cells, listed = rows_in(given[name], columns, True, given.get("encoding"))
    spelt, fields = {tables.word(column): column for column in cells}, as_list(given["fields"])
    if absent := [field for field in fields if tables.word(field) not in spelt]:
        raise DataError(f"`fields` names {some(absent)}, but `{name}` has {some(cells.columns, 20)}.")
    table = cells[[spelt[tables.word(field)] for field in fields]].fillna("").set_axis(fields, axis=1)
    table = table.set_axis(listed.table["item"].rename(None))
    table = table[~table.reset_index(allow_duplicates=True).duplicated().to_numpy()]
    if len(twice := table.index[table.index.duplicated()]):
        remedy = "Set `item_columns` to item=row, or to item=A+B for the columns that tell the rows apart."
        raise DataError(f"In `{name}`, item {some(twice.unique())} has rows with different fields. {remedy}")
    return table


def _as_text(fields: pd.DataFrame) -> pd.Series:
    """An item's fields, a line to each, for people to read."""
    lines = [f"{name}: " + column for name, column in fields.items()]
    return lines[0].str.cat(lines[1:], sep="\n") if lines[1:] else lines[0]


def _examples(given: dict[str, Any], classes: list[str]) -> pd.DataFrame:
    """The worked examples: what is `shown`, that as `text`, and the class as `gold`."""
    if "examples_file" not in given:
        return pd.DataFrame(columns=["shown", "text", "gold"])
    examples = read_items(given["examples_file"], columns="item=row", encoding=given.get("encoding"))
    positive = given.get("item_positive")
    examples["shown"] = examples.get("text")
    if "fields" in given:
        fields = _fields(given, "examples_file", "item=row").loc[examples["item"]]
        examples = examples.assign(shown=fields.to_dict("records"), text=_as_text(fields).array)
    if examples.reindex(columns=["text", "gold"]).isna().any(axis=None):
        raise DataError("`examples_file` needs a `text`, or the `fields`, and a `label` on every row.")
    gold = examples["gold"]
    if positive and Classes(classes).binary and not tables.is_binary(gold):
        gold = gold.map(class_key).isin(map(class_key, as_list(positive))).astype(int)
    examples["gold"] = _gold_as_classes(gold, classes, positive, "`examples_file`")
    return examples.drop_duplicates("text")


def _named_model(data: Inputs, items: pd.DataFrame, classes: list[str], **options: Any) -> LanguageModel:
    """The user's model, which sends nothing until a `Quote` is agreed."""
    examples = _examples(data.given, classes)
    options |= {name: data.given[name] for name in PASSED_ON if name in data.given}
    options["request_fields"] = json.loads(data.given.get("request_fields", "{}"))
    pairs = list(zip(examples["shown"], examples["gold"], strict=True))
    model = LanguageModel(items, classes=classes, model=data.given["model"], examples=pairs, **options)
    model.budget.hold()
    return model


def campaign_pages(data: Inputs, campaign: Campaign) -> list[str]:
    """Have the named model, if there is one, answer what is out, once agreed. Returns what happened."""
    if "model" not in data.given:
        return []
    if campaign.settings.question == Settings.question and not data.given.keys() & {"instructions", "prompt"}:
        raise DataError("This campaign has no `question` for the model. Set `instructions` to one.")
    model = _named_model(data, campaign.items, campaign.settings.classes, question=campaign.settings.question)
    quote = Quote(data, model, {"round": model.estimate(campaign.open_to(model.name))}, ["round"])
    if not quote.agreed():
        return [in_the_terminal_too(repr(quote.unsent()))]
    receipt = campaign.ask(model)
    gave = f"{model.name} gave {count(receipt.rows.get('new', 0), 'answer')}. {quote.spent()}"
    return [in_the_terminal_too(gave), *receipt.notes]


def _classes_and_scale(given: dict[str, Any], items: pd.DataFrame) -> tuple[list[str], str | None]:
    """The choices and their `scale`, which is not inferred if it would change `accepted_loss`'s unit."""
    named = has(items, "gold") and not tables.is_binary(items["gold"])
    choices = (
        as_list(given["classes"]) if "classes" in given else items["gold"].dropna().unique() if named else []
    )
    numbers = pd.to_numeric(pd.Series(choices, dtype="str"), errors="coerce")
    plainly = is_scale(numbers) and "accepted_loss" not in given
    scale = given.get("scale", "rating" if plainly else None)
    if "classes" in given or not named:
        return as_list(given.get("classes", ["no", "yes"])), scale
    if scale == "rating" and np.isfinite(numbers).all() and np.ptp(numbers) < tables.MAX_JUDGED_CLASSES:
        return as_list(range(int(np.floor(numbers.min())), int(np.ceil(numbers.max())) + 1)), scale
    return tables.classes_of(items["gold"], limit=tables.MAX_JUDGED_CLASSES), scale


def model_and_items(data: Inputs) -> tuple[LanguageModel, pd.DataFrame]:
    """The user's model or the simulated one, and the items, with gold in the coding of its labels.

    A worked example's `gold` is left out, since the model is shown it. `own` has all the user's labels.
    """
    given, items = data.given, data.items
    assert items is not None
    if data.simulated:
        items = items.drop_duplicates("text")
        options: dict[str, Any] = {"max_tokens_total": given.get("max_tokens_total"), "progress": False}
        function = simulated_model(items, seed=data.seed)
        return LanguageModel(items, question=EXAMPLE_QUESTION, model=function, **options), items
    shown, (classes, scale) = items, _classes_and_scale(given, items)
    if "fields" in given:
        fields = _fields(given, "items_file", given.get("item_columns"))
        shown, items = (
            fields.assign(item=fields.index),
            items.assign(text=items["item"].map(_as_text(fields))),
        )
    options = {"question": given.get("question"), "fields": given.get("fields"), "scale": scale}
    model = _named_model(data, shown, classes, **options)
    if has(items, "gold"):
        if model.levels is None:
            gold = _gold_as_classes(items["gold"], model.classes, given.get("item_positive"), "`items_file`")
            own = model.coding.coded(gold)
        else:
            own = _gold_as_ratings(items["gold"], model.levels)
        items = items.assign(own=own, gold=own.mask(items["text"].isin(_examples(given, classes)["text"])))
    return model, items


def notes(data: Inputs, model: LanguageModel) -> list[str]:
    """What the readers inferred, and whether the answers are taken as ratings."""
    said = [note for note in data.notes() if not ("fields" in data.given and "No text column" in note)]
    if model.levels is not None:
        said = [note for note in said if "The classes are" not in note]
        said.append(
            f"The answers are taken as ratings from {model.levels[0]:g} to {model.levels[-1]:g}, "
            "and losses are in those points."
            + " If the numbers only name classes, set `scale` to classes."
            * ("scale" not in data.given)
        )
    elif "scale" not in data.given and len(model.classes) > 2 and all(map(str.isdecimal, model.classes)):
        said.append(
            "The numbers are taken as classes, so a near miss is wrong. For scores, set `scale` to rating."
        )
    return said
