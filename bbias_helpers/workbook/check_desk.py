"""The labelling widget's desk for a check sample: one item a page, and each check saved as it is made."""

from typing import Any

import pandas as pd

from ..reading.checked import sheet_in
from ..reading.writing import write_for_excel
from ..tables import DataError, class_key
from .saving import locked

CANNOT_TELL = "?"


class CheckDesk:
    """Shows the checks of every copy of a sheet, and adds to ours. A page goes by its row's `design`."""

    def __init__(self, checks: Any, question: str, classes: list[str]) -> None:
        self.checks = checks
        self.classes = classes
        self.codes = pd.Index(checks.copies[checks.path].rows["design"].unique())
        self.setup = {"question": question, "classes": classes, "campaign": self.codes[0], "alone": True}

    def _store(self, code: str, answer: str) -> None:
        if answer not in (*self.classes, CANNOT_TELL):
            raise DataError("Choose one of the answers.")
        with locked(self.checks.data):
            sheets = {path: sheet_in(path) for path in self.checks.copies}
            ours = sheets.pop(self.checks.path)
            if code not in ours["design"].array:
                raise DataError(f"{self.checks.path} no longer has this item. Run the notebook again.")
            for path, sheet in sheets.items():
                if any(sheet["gold"][sheet["design"] == code]):
                    raise DataError(f"This item is checked in {path}. Change it there.")
            ours.loc[ours["design"] == code, "gold"] = answer
            write_for_excel(ours, self.checks.path)

    def tick(self, name: str, batch: str, labels: list[str | None]) -> None:
        if labels[0] is not None:
            self._store(batch, labels[0])

    def answer(self, name: str, action: str, batch: str = "", labels: Any = None) -> dict[str, Any]:
        """The page after an `action` on the page `batch`: "open", "save", "skip" or "back"."""
        if action == "skip":
            self._store(batch, CANNOT_TELL)
        elif labels:
            self.tick(name, batch, labels)
        rows = pd.concat(map(sheet_in, self.checks.copies)).replace("", None)
        sheet = rows.groupby("design").first().reindex(self.codes).fillna("")
        done = (sheet["gold"] != "").to_numpy()
        row = len(sheet) if done.all() else int(done.argmin())
        if action != "open":
            row = (self.codes.get_loc(batch) if batch else len(sheet)) + (-1 if action == "back" else 1)
        said = (
            f"{done.sum():,} of {len(sheet):,} are checked. Each answer here is saved in {self.checks.path}. "
        )
        said += "Run the notebook again for the estimates. You may stop at any item."
        page = None
        if 0 <= row < len(sheet):
            one = sheet.iloc[row]
            choices = {class_key(name): name for name in self.classes}
            page = {
                "batch": one.name,
                "place": f"Item {row + 1:,} of {len(sheet):,}",
                "texts": [one.get("text") or one["item"]],
                "labels": [choices.get(class_key(one["gold"]))],
            }
        return {"name": "checker", "names": [], "page": page, "back": row > 0, "message": said}
