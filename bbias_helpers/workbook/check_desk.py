"""The labelling widget's desk for a check sample: one item a page, and each check saved as it is made.

A check sample is a random sample of the items, for which the user writes the true label (a check) in a
sheet's column `gold`. A desk is the Python half of the widget: it stores what the browser sends, and says
what to show next.
"""

from typing import Any

import pandas as pd

from ..reading.checked import sheet_in
from ..reading.writing import write_for_excel
from ..tables import Classes, DataError
from .saving import locked

CANNOT_TELL = "?"


class CheckDesk:
    """Answers the labelling widget's requests for the `checks` of a `CheckSheet`.

    It shows the checks in every copy of the sheet, and writes only to our CSV. A page is one row, and is
    known by that row's `design` code.
    """

    def __init__(self, checks: Any, question: str, classes: list[str]) -> None:
        self.checks = checks
        self.classes = classes
        self.codes = pd.Index(checks.copies[checks.path].rows["design"].unique())
        self.setup = {"question": question, "classes": classes, "campaign": self.codes[0], "alone": True}

    def _store(self, code: str, answer: str) -> None:
        """Write an answer into the row that has this design `code`, unless another copy has checked it."""
        if answer not in (*self.classes, CANNOT_TELL):
            raise DataError("Choose one of the answers.")
        with locked(self.checks.data):
            for path in self.checks.copies.keys() - {self.checks.path}:
                sheet = sheet_in(path)
                if any(sheet["gold"][sheet["design"] == code]):
                    raise DataError(f"This item is checked in {path}. Change it there.")
            ours = sheet_in(self.checks.path)
            if code not in ours["design"].array:
                raise DataError(f"{self.checks.path} no longer has this item. Run the notebook again.")
            ours.loc[ours["design"] == code, "gold"] = answer
            write_for_excel(ours, self.checks.path)

    def answer(self, name: str, action: str, batch: str = "", labels: Any = None) -> dict[str, Any]:
        """Carry out an `action` on the page whose design code is `batch`, and return what to show next.

        "skip" stores "?" as the check, and any other action stores the one label in `labels`, if there is
        one. "tick" then stays on the page, "back" goes to the row before, "open" goes to the first row with
        no check, and the others go to the next row. The reply is as from `Desk.answer`. The `name` is not
        used.
        """
        if action == "skip":
            self._store(batch, CANNOT_TELL)
        elif labels and labels[0]:
            self._store(batch, labels[0])
        if action == "tick":
            return {}
        rows = pd.concat(map(sheet_in, self.checks.copies)).replace("", None)
        sheet = rows.groupby("design").first().reindex(self.codes).fillna("")
        is_done = sheet["gold"] != ""
        if action == "open":
            number = len(sheet) if is_done.all() else int(is_done.argmin())
        else:
            number = self.codes.get_loc(batch) if batch else len(sheet)
            number += -1 if action == "back" else 1
        page = None
        if 0 <= number < len(sheet):
            row = sheet.iloc[number]
            page = {
                "batch": row.name,
                "place": f"Item {number + 1:,} of {len(sheet):,}",
                "texts": [row.get("text") or row["item"]],
                "labels": [Classes(self.classes).name_of(row["gold"])],
            }
        message = (
            f"{is_done.sum():,} of {len(sheet):,} are checked. Each answer here is saved in "
            f"{self.checks.path}. Run the notebook again for the estimates. You may stop at any item."
        )
        return {"name": "checker", "names": [], "page": page, "back": number > 0, "message": message}
