"""A round's files for workers: a sheet to fill in, a table of pages, and Label Studio's tasks and config."""

from xml.sax.saxutils import quoteattr

import pandas as pd

from ..reading.writing import csv_text
from ..tables import as_text
from .folder import csv_bytes, json_bytes
from .settings import CampaignSettings

_SLOT = """\
  <View style="margin-bottom: 12px; padding: 10px 14px 0; border: 1px solid #8886; border-radius: 6px">
    <Text name="shown_{slot}" value="$text_{slot}" valueType="text"/>
    <Choices name="label_{slot}" toName="shown_{slot}" choice="single-radio" showInline="true"
             required="true" requiredMessage="Choose a label for item {slot}.">
{choices}    </Choices>
  </View>
"""


def shown_text(batches: pd.DataFrame) -> pd.Series:
    """Return what a worker reads: the item's text, or its id if it has none."""
    return batches.get("text", batches["item"]).fillna(batches["item"])


def label_studio_config(classes: list[str], size: int) -> str:
    """Return the labelling setup of a Label Studio project whose pages hold `size` items."""
    choices = "".join(f"      <Choice value={quoteattr(name)}/>\n" for name in classes)
    slots = "".join(_SLOT.format(slot=slot, choices=choices) for slot in range(1, size + 1))
    # The question travels in the tasks, since a $ in the config would name a variable.
    return f'<View>\n  <Header value="$question"/>\n{slots}</View>\n'


def _sheet(batches: pd.DataFrame, settings: CampaignSettings) -> bytes:
    """Return a sheet for a worker to fill in, with one row an item."""
    sheet = batches[["campaign", "batch", "position", "item"]]
    sheet = sheet.assign(text=shown_text(batches), label="", worker="", question="")
    sheet.loc[sheet["position"] == 1, "question"] = f"{settings.question} ({' / '.join(settings.classes)})"
    return csv_text(sheet).encode("utf-8-sig")  # without the mark, Excel misreads UTF-8


def label_studio_tasks(batches: pd.DataFrame, settings: CampaignSettings) -> list[dict]:
    """Return a Label Studio task for each batch. Its data has `item_1`, `text_1`, `item_2`, ..."""
    pages: dict[str, dict] = {}
    for row in batches.assign(text=shown_text(batches)).itertuples():
        page = pages.setdefault(
            row.batch, {"batch": row.batch, "campaign": row.campaign, "question": settings.question}
        )
        page[f"item_{row.position}"] = row.item
        page[f"text_{row.position}"] = row.text
    return [{"data": page} for page in pages.values()]


def page_size(batches: pd.DataFrame) -> pd.Series:
    """Return the number of items on each row's page."""
    return batches.groupby("batch")["item"].transform("size")


def audience(batches: pd.DataFrame) -> pd.Series:
    """Say which workers each row's page is for, such as "vote 2" or "team 3". Blank means any worker.

    Reshuffled pages show the same items once for each `vote`, and a paired experiment shows an item to
    several `team`s. Each needs its own workers, so that nobody sees an item twice.

    The column `varied` marks the rows of a paired experiment. One that was stored in format 1 or 2 lacks that
    column, and goes on as it was sent: to all workers alike.
    """
    names = pd.Series("", batches.index)
    if "vote" in batches:
        names = names.mask(batches["vote"].notna(), "vote " + as_text(batches["vote"]))
    if "varied" in batches:
        names = names.mask(batches["varied"].notna(), "team " + as_text(batches["team"]))
    return names


def round_files(batches: pd.DataFrame, settings: CampaignSettings) -> dict[str, bytes]:
    """Return the content of each of a round's files, by the file's name.

    Only batches.csv holds what workers must not see, such as which item of a page is the `focal` one that an
    experiment is about.
    """
    files = {"batches.csv": csv_bytes(batches)}
    for name, theirs in batches.groupby(audience(batches)):
        whose = f"_{name}".replace(" ", "") if name else ""
        files[f"sheet{whose}.csv"] = _sheet(theirs, settings)
        # MTurk takes a table with one row a page. A short page leaves its last slots empty.
        table = pd.DataFrame([task["data"] for task in label_studio_tasks(theirs, settings)])
        labels = {f"label_{slot}": "" for slot in range(1, settings.k + 1)}
        files[f"pages{whose}.csv"] = csv_bytes(table.assign(**labels, worker=""))
        # A Label Studio project has a fixed number of slots, so each page size needs its own.
        for size, pages in theirs.groupby(page_size(theirs)):
            suffix = "" if size == settings.k else f"_{size}"
            files[f"label_studio_tasks{suffix}{whose}.json"] = json_bytes(label_studio_tasks(pages, settings))
            files[f"label_studio_config{suffix}.xml"] = label_studio_config(settings.classes, size).encode()
    return files
