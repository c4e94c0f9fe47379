"""A round's files for workers: a sheet to fill in, a table of pages, and Label Studio's tasks and config."""

from xml.sax.saxutils import quoteattr

import pandas as pd

from ..reading.writing import csv_text
from ..tables import as_text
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


def crew(batches: pd.DataFrame) -> pd.Series:
    """Whose page each row is on, such as "vote 2" or "team 3". It is blank if any worker may take the page.

    A pilot of an earlier release has no `varied`, and goes on as it was sent: to all workers alike.
    """
    names = pd.Series("", batches.index)
    if "vote" in batches:
        names = names.mask(batches["vote"].notna(), "vote " + as_text(batches["vote"]))
    if "varied" in batches:
        names = names.mask(batches["varied"].notna(), "team " + as_text(batches["team"]))
    return names


def _pages(batches: pd.DataFrame, settings: Settings) -> bytes:
    """One row a page, as platforms such as MTurk take it. A short page leaves its last slots empty."""
    pages = pd.DataFrame([task["data"] for task in label_studio_tasks(batches, settings)])
    labels = {f"label_{slot}": "" for slot in range(1, settings.k + 1)}
    return csv_bytes(pages.assign(**labels, worker=""))


def round_files(batches: pd.DataFrame, settings: Settings) -> dict[str, bytes]:
    """The files of a round's folder. Only batches.csv holds what workers must not see, such as `focal`."""
    files = {"batches.csv": csv_bytes(batches)}
    for name, of_crew in batches.groupby(crew(batches)):
        whose = f"_{name}".replace(" ", "") if name else ""
        files[f"sheet{whose}.csv"] = _sheet(of_crew, settings)
        files[f"pages{whose}.csv"] = _pages(of_crew, settings)
        # A Label Studio project has a fixed number of slots, so each page size needs its own.
        for size, pages in of_crew.groupby(page_size(of_crew)):
            suffix = "" if size == settings.k else f"_{size}"
            files[f"label_studio_tasks{suffix}{whose}.json"] = json_bytes(label_studio_tasks(pages, settings))
            files[f"label_studio_config{suffix}.xml"] = label_studio_config(settings.classes, size).encode()
    return files
