"""A notebook's check sample: where its sheet is, what has been checked, and what that measures."""

from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from ..labels.check_sample import check_sample
from ..labels.estimates import Estimates, measured
from ..labels.label_set import LabelSet
from ..markup import Link, Skipped
from ..reading import input_files
from ..reading.checked import sheet_in
from ..reading.table import naming
from ..reading.writing import write_for_excel
from ..tables import DataError, as_names, some
from .estimates_in_words import accuracy_in_words
from .history import History, locked
from .inputs import Inputs
from .saving import Saved, home, place
from .sheets import designs_of, draw_of, holds_work, sheets_in

USUAL_CHECKS = 200


def _checks_in(sheet: pd.DataFrame) -> int:
    return as_names(sheet["gold"]).count()


class Checking:
    """The checks of the job that has these `labels`. Its sheet is drawn once, and then only added to.

    Attributes
    ----------
    copies : dict
        By path, each file that holds rows of the sample: our CSV, the user's xlsx, or `checked_file`.
    path : Path
        The one that we add to.
    sample : DataFrame
        The rows of all the copies.
    """

    def __init__(self, data: Inputs, labels: pd.DataFrame, number: str) -> None:
        self.data = data
        self.labels = labels
        self.drawn_from: LabelSet | None = None
        with locked(data):
            self.history = History(data, labels)
            self.job = self.history.job
            sheets, self.notes = sheets_in(home(data))
            named = None
            if "checked_file" in data.given:
                named = input_files(data.given["checked_file"])[0]
                named = next(filter(named.samefile, sheets), named)
                sheets[named] = sheet_in(data.given["checked_file"], data.roles, data.encoding)
            if named and "design" not in sheets[named]:
                self.path = named
                self.copies = {named: sheets[named]}
            else:
                self._find(sheets, named, home(data) / f"{number}_check_sample.csv")
                self._add_rows()
        self.sample = pd.concat(self.copies.values(), ignore_index=True)
        if self.has_checks:
            self.notes += self.history.about_wording()
        # The file to go on in is the fullest one that has every row.
        fullest = max(self.copies, key=lambda path: (len(self.copies[path]), _checks_in(self.copies[path])))
        self.place = place(data, fullest)

    def _find(self, sheets: dict[Path, pd.DataFrame], named: Path | None, usual: Path) -> None:
        """Take the copies of one of this job's draws: the `named` one, or that with the most checks."""
        draws = {path: draw_of(sheet, self.history, named=path == named) for path, sheet in sheets.items()}
        strata = {path: draw.strata for path, draw in draws.items() if draw}
        order = sorted(strata, key=lambda path: (path == named, _checks_in(sheets[path])))
        self.copies = {path: sheets[path] for path in strata if strata[path] == strata[order[-1]]}
        others = [path for path in sheets if path not in self.copies]
        unused = [place(self.data, path) for path in others if holds_work(sheets[path]) or path == named]
        if unused and (named in others or not any(map(_checks_in, self.copies.values()))):
            self.notes.append(f"Kept, and not counted, as drawn for other items or labels: {some(unused)}.")
        own = [path for path in self.copies if path.parent == usual.parent and path.suffix == ".csv"]
        blank = [path for path in others if not holds_work(sheets[path]) and path != named]
        paths = (usual.with_stem(f"{usual.stem}_{n}") if n > 1 else usual for n in count(1))
        self.path = own[0] if own else next(path for path in paths if path in blank or not path.exists())

    def _add_rows(self) -> None:
        """Draw the sample or more of it, and give our CSV any rows and texts that it lacks."""
        n_checks = self.data.given.get("n_checks")
        if self.copies:
            rows = pd.concat(self.copies.values()).drop_duplicates("design")
        else:
            rows = check_sample(self.labels, n_checks or USUAL_CHECKS, self.data.seed)
        self.drawn_from = self.history.labels_of(designs_of(rows).iloc[0])
        if n_checks and len(rows) < min(n_checks, len(self.labels)):
            rows = check_sample((self.drawn_from or self.job).table, n_checks - len(rows), earlier=rows)
            self.notes.append(f"The sheet now has {len(rows):,} rows, and the new ones are at its end.")
        rows = rows.filter(["item", "text", "gold", "design"]).assign(gold="")
        before = self.copies.get(self.path, rows[:0])
        sheet = pd.concat([before, rows[~rows["design"].isin(before["design"])]], ignore_index=True)
        if "text" in self.labels:
            known = sheet.get("text", pd.Series(index=sheet.index))
            sheet["text"] = as_names(known).fillna(sheet["item"].map(self.job.table["text"]))
            sheet = sheet[list(dict.fromkeys(["item", "text", *sheet.columns]))]
        if sheet.shape != before.shape:
            write_for_excel(sheet, self.path)
        self.copies[self.path] = sheet

    def saved(self) -> Saved | Link:
        """The sheet, as a link."""
        return Saved([self.place]) if self.place.startswith("tables/") else Link(self.place)

    @property
    def has_checks(self) -> bool:
        return bool(_checks_in(self.sample))

    def request(self) -> str:
        """What to do on the sheet."""
        names = self.job.names()
        if len(names) == 2:
            answer = " or ".join(map(repr, names[::-1]))
        elif self.job.numbers is not None:
            answer = "a number on the labels' scale (they run from {:g} to {:g})".format(*self.job.ends)
        else:
            answer = some(names, 20)
        n_items = self.sample["item"].nunique()
        return f"fill in `gold` with {answer} for the {n_items:,} random items in {self.place}"

    def measure(self, **options: Any) -> Estimates | Skipped:
        """The estimates, once there are checks. `options` go to `estimate`."""
        if not self.has_checks:
            others = self.sample.columns.difference(["item", "text", "gold", "design"])
            unread = f" Only `gold` is read, and not {some(others)}." * bool(len(others))
            return Skipped(f"Quality is not yet measured. To measure it, {self.request()}.{unread}")
        filled = [place(self.data, path) for path in self.copies if _checks_in(self.copies[path])]
        with naming(" and ".join(filled)):
            return measured(
                self.labels,
                self.sample.assign(gold=self.history.as_today(as_names(self.sample["gold"]))),
                random=bool(self.data.given.get("checked_at_random")),
                scale=self.data.given.get("scale"),
                relabelled=self.drawn_from is not None or self.job.unaided is not None,
                drawn_from=self.drawn_from,
                **options,
            )

    def quality(self, then: str) -> str:
        """For an answer: how good the labels are, or how to find out and what to do `then`."""
        try:
            found = self.measure()
        except DataError as refusal:
            return f"Quality is not yet measured. {refusal}"
        if isinstance(found, Skipped):
            return " ".join([*found.paragraphs, then, *self.notes])
        said = [accuracy_in_words(found), found.since_the_draw, *self.notes, "Notebook 09 has the rest."]
        return " ".join(filter(None, said))
