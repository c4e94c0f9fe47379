"""A notebook's check sample: where its sheet is, what has been checked, and what that measures."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..labels.check_sample import check_sample
from ..labels.estimates import Estimates, measured
from ..labels.filled_sample import as_sheet, designs_in
from ..labels.label_set import LabelSet
from ..markup import Link, Skipped
from ..reading import input_files
from ..reading.checked import sheet_in, write_sheet
from ..reading.table import naming
from ..tables import DataError, as_names, class_key, some
from .estimates_in_words import accuracy_in_words
from .inputs import Inputs
from .saving import Saved

USUAL_CHECKS = 200
SHEETS = "*check_sample*.csv"


def _joined(sample: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """The rows and checks of two copies of one draw. A row that they answer differently comes twice."""
    both = pd.concat([sample, other], ignore_index=True)
    if not both["design"].duplicated().any():
        return sample
    answered = as_names(both["gold"]).groupby(both["design"]).transform("first")
    both["gold"] = as_names(both["gold"]).fillna(answered).fillna("")
    return both[~both.assign(gold=both["gold"].map(class_key)).duplicated(["design", "gold"])]


class Checking:
    """The check sample of these `labels`: the user's `checked_file`, or a sheet that is found or drawn.

    Attributes
    ----------
    sample : DataFrame
    path : Path
        The file that holds it.
    """

    def __init__(self, data: Inputs, labels: pd.DataFrame, number: str) -> None:
        self.data, self.labels, self.job, self.notes = data, labels, LabelSet(labels), list[str]()
        given, n = data.given, data.given.get("n_checks")
        home = Path("labels", f"check_sample_{self.job.checksum:08x}.csv")
        if "output_dir" in given:
            home = Path(given["output_dir"], "tables", f"{number}_check_sample.csv")
        self.folder = home.parent
        if "checked_file" in given:
            self.path = input_files(given["checked_file"])[0]
            self.sample = sheet_in(given["checked_file"], data.roles, data.encoding)
            if "design" in self.sample and (found := self._found(home)):
                self.sample, home = _joined(self.sample, sheet_in(found)), found
        elif found := self._found(home):
            self.path = home = found
            self.sample = sheet_in(found)
        else:
            self._write(check_sample(labels, n or USUAL_CHECKS, data.seed), home)
        if n and "design" in self.sample and len(self.sample) < min(n, len(labels)):
            self._write(check_sample(labels, n - len(self.sample), earlier=self.sample), home)
            self.notes.append(f"The sheet now has {len(self.sample):,} rows. Go on in {self.place}.")

    def _found(self, home: Path) -> Path | None:
        """Of the sheets in this folder that were drawn for these labels, the one with the most checks."""
        checks = {}
        for path in sorted(home.parent.glob(SHEETS), key=lambda path: (path != home, path)):
            try:
                sheet = as_sheet(sheet_in(path))
                if designs_in(sheet[:1], self.job)[1]["labels"][0] == self.job.checksum:
                    checks[path] = as_names(sheet["gold"]).count()
            except DataError:
                continue
        return max(checks, key=checks.__getitem__, default=None)

    def _write(self, sample: pd.DataFrame, path: Path) -> None:
        self.sample, self.path = sample, path
        if kept := write_sheet(sample, path):
            self.notes.append(f"A sheet with other work was in its place. It is kept as {kept.name}.")

    @property
    def place(self) -> str:
        """The sheet's path, from the report or the notebook."""
        drafted = "shared_dir" in self.data.given and self.path.parent == self.folder
        return f"tables/{self.path.name}" if drafted else self.path.as_posix()

    def saved(self) -> Saved | Link:
        return Saved([self.place]) if self.place == f"tables/{self.path.name}" else Link(self.place)

    @property
    def has_checks(self) -> bool:
        return bool(as_names(self.sample["gold"]).notna().any())

    def request(self) -> str:
        """What to do on the sheet."""
        names = self.job.names()
        if len(names) == 2:
            answer = " or ".join(map(repr, names[::-1]))
        elif self.job.numbers is not None:
            answer = "a number on the labels' scale (they run from {:g} to {:g})".format(*self.job.ends)
        else:
            answer = some(names, 20)
        return f"fill in `gold` with {answer} for the {len(self.sample):,} random items in {self.place}"

    def measure(self, **options: Any) -> Estimates | Skipped:
        """The estimates, once there are checks. `options` go to `estimate`."""
        if not self.has_checks:
            others = self.sample.columns.difference(["item", "text", "gold", "design"])
            unread = f" Only `gold` is read, and not {some(others)}." * bool(len(others))
            return Skipped(f"Quality is not yet measured. To measure it, {self.request()}.{unread}")
        given = self.data.given
        options |= {"random": bool(given.get("checked_at_random")), "scale": given.get("scale")}
        with naming(self.place):
            return measured(self.labels, self.data.as_labelled(self.sample), **options)

    def quality(self, then: str) -> str:
        """For an answer: how good the labels are, or how to find out and what to do `then`."""
        try:
            found = self.measure()
        except DataError as refusal:
            return f"Quality is not yet measured. {refusal}"
        if isinstance(found, Skipped):
            return " ".join([*found.paragraphs, then, *self.notes])
        return f"{accuracy_in_words(found)} Notebook 09 has the rest."
