"""A round's files for workers: a sheet to fill in, and Label Studio's tasks and labelling config."""

from xml.sax.saxutils import quoteattr

import pandas as pd

from ..reading.writing import csv_text
from .folder import csv_bytes, json_bytes
from .settings import Settings

_SLOT = """\
  <View style="margin-bottom: 12px; padding: 10px 14px 0; border: 1px solid #8886; border-radius: 6px">
    <Text name="shown_{slot}" value="$text_{slot}" valueType="text"/>
    <Choices name="label_{slot}" toName="shown_{slot}" choice="single-radio" showInline="true"
             required="true" requiredMessage="Choose a label for item {slot}.">
{choices}    </Choices>
  </View>
"""


def shown_text(batches: pd.DataFrame) -> pd.Series:
    """What a worker reads: the item's text, or its id if it has none."""
    return batches.get("text", batches["item"]).fillna(batches["item"])


def label_studio_config(classes: list[str], size: int) -> str:
    choices = "".join(f"      <Choice value={quoteattr(name)}/>\n" for name in classes)
    slots = "".join(_SLOT.format(slot=slot, choices=choices) for slot in range(1, size + 1))
    # The question travels in the tasks, since a $ in the config would name a variable.
    return f'<View>\n  <Header value="$question"/>\n{slots}</View>\n'


def _shown(batches: pd.DataFrame) -> pd.DataFrame:
    return batches[["campaign", "batch", "position", "item"]].assign(text=shown_text(batches))


def _sheet(batches: pd.DataFrame, settings: Settings) -> bytes:
    sheet = _shown(batches).assign(label="", worker="", question="")
    sheet.loc[sheet["position"] == 1, "question"] = f"{settings.question} ({' / '.join(settings.classes)})"
    return csv_text(sheet).encode("utf-8-sig")  # without the mark, Excel misreads UTF-8


def label_studio_tasks(batches: pd.DataFrame, settings: Settings) -> list[dict[str, dict[str, str]]]:
    tasks = []
    for (campaign, batch), page in _shown(batches).groupby(["campaign", "batch"], sort=False):
        data = {"batch": batch, "campaign": campaign, "question": settings.question}
        for slot, (item, text) in enumerate(zip(page["item"], page["text"], strict=True), 1):
            data |= {f"item_{slot}": item, f"text_{slot}": text}
        tasks.append({"data": data})
    return tasks


def page_size(batches: pd.DataFrame) -> pd.Series:
    return batches.groupby("batch")["item"].transform("size")


def vote_number(batches: pd.DataFrame) -> pd.Series:
    """Which of an item's votes a reshuffled page is for, and 0 for a fixed page."""
    return batches.get("vote", pd.Series(0, batches.index)).fillna(0).astype(int)


def round_files(batches: pd.DataFrame, settings: Settings) -> dict[str, bytes]:
    """The files of a round's folder. Only batches.csv holds what workers must not see, such as `focal`."""
    files = {"batches.csv": csv_bytes(batches)}
    for vote, of_vote in batches.groupby(vote_number(batches)):
        for_vote = f"_vote{vote}" if vote else ""
        files[f"sheet{for_vote}.csv"] = _sheet(of_vote, settings)
        # A Label Studio project has a fixed number of slots, so each page size needs its own.
        for size, pages in of_vote.groupby(page_size(of_vote)):
            suffix = "" if size == settings.k else f"_{size}"
            files[f"label_studio_tasks{suffix}{for_vote}.json"] = json_bytes(
                label_studio_tasks(pages, settings)
            )
            files[f"label_studio_config{suffix}.xml"] = label_studio_config(settings.classes, size).encode()
    return files
