"""The labelling widget's desk for a check sample: one item a page, and each check saved as it is made."""

import zlib
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from ..reading.checked import sheet_in
from ..reading.writing import write_csv
from ..tables import DataError, class_key

CANNOT_TELL = "?"


class CheckDesk:
    """Over the sheet at `path`, which is read anew for every request. A page goes by its row's `design`."""

    def __init__(self, path: Path, question: str, classes: list[str]) -> None:
        self.path, self.classes = path, classes
        name = f"checks-{zlib.crc32(str(path.resolve()).encode())}"
        self.setup = {"question": question, "classes": classes, "campaign": name, "alone": True}

    def _row(self, sheet: pd.DataFrame, code: str) -> int:
        if not (found := sheet["design"] == code).any():
            raise DataError(f"{self.path} no longer has this item. Run the notebook again.")
        return int(found.argmax())

    def _store(self, code: str, answer: str, *, unless_checked: bool = False) -> None:
        if answer not in (*self.classes, CANNOT_TELL):
            raise DataError("Choose one of the answers.")
        with FileLock(self.path.with_name(f".{self.path.name}.lock")):
            sheet = sheet_in(self.path)
            if not (unless_checked and sheet.at[self._row(sheet, code), "gold"]):
                sheet.loc[sheet["item"] == sheet.at[self._row(sheet, code), "item"], "gold"] = answer
                write_csv(sheet, self.path)

    def tick(self, name: str, batch: str, labels: list[str | None]) -> None:
        if labels[0] is not None:
            self._store(batch, labels[0])

    def answer(self, name: str, action: str, batch: str = "", labels: Any = None) -> dict[str, Any]:
        """The page after an `action` on the page `batch`: "open", "save", "skip" or "back"."""
        if labels:
            self.tick(name, batch, labels)
        elif action == "skip":
            self._store(batch, CANNOT_TELL, unless_checked=True)
        sheet = sheet_in(self.path)
        done = (sheet["gold"] != "").to_numpy()
        row = len(sheet) if done.all() else int(done.argmin())
        if action != "open":
            row = (self._row(sheet, batch) if batch else len(sheet)) + (-1 if action == "back" else 1)
        said = f"{done.sum():,} of {len(sheet):,} are checked, and saved in {self.path}. "
        said += "Run the notebook again for the estimates. You may stop at any item."
        page = None
        if 0 <= row < len(sheet):
            one, choices = sheet.iloc[row], {class_key(name): name for name in self.classes}
            page = {"batch": one["design"], "place": f"Item {row + 1:,} of {len(sheet):,}"}
            page |= {
                "texts": [one.get("text") or one["item"]],
                "labels": [choices.get(class_key(one["gold"]))],
            }
        return {"name": "checker", "names": [], "page": page, "back": row > 0, "message": said}
