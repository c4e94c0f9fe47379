"""A notebook's check sample: where its sheet is, what has been checked, and what that measures."""

from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from ..estimates.answer_coding import in_todays_words
from ..estimates.estimate import measure
from ..estimates.label_set import LabelSet
from ..estimates.sample import check_sample
from ..markup import Link, Skipped
from ..reading import input_files
from ..reading.checked import sheet_in
from ..reading.table import naming
from ..reading.writing import write_for_excel, write_whole
from ..tables import DataError, as_names, flags_in, some
from .estimates_in_words import accuracy_in_words
from .inputs import Inputs
from .jobs import job_name
from .saving import Saved, home, locked, place
from .sheets import Sheet, first_design

USUAL_CHECKS = 200
NEARLY_ALL = 0.95  # of the job's own items must have gold, for a comparison with it to speak for the job


class Checking:
    """The checks of the job that has these `labels`. Its sheet is drawn once, and then only added to.

    Attributes
    ----------
    copies : dict
        By path, the `Sheet` of each file with rows of the sample: our CSV, an xlsx, or `checked_file`.
    path : Path
        The one that we add to.
    sample : DataFrame
        The rows of all the copies.
    from_gold : bool
        Whether gold has set nearly all the labels.
    drawn_from : LabelSet or None
        The labels as they were at the draw, if this folder has seen them.
    about_estimates : list of str
        The notes of the last `measure`.
    """

    def __init__(self, data: Inputs, labels: pd.DataFrame, number: str) -> None:
        self.data = data
        self.labels = labels
        self.job = LabelSet(labels)
        self.name = job_name(data)
        self.from_gold = flags_in(self.job.own.table, "from_gold").mean() >= NEARLY_ALL
        self.notes: list[str] = []
        self.about_estimates: list[str] = []
        self.drawn_from: LabelSet | None = None
        with locked(data):
            sheets = {}
            for path in sorted(home(data).glob("*check_sample*")):
                try:
                    if not path.name.startswith((".", "~")):  # a spreadsheet's lock file
                        sheets[path] = Sheet(path, sheet_in(path), self.job)
                except DataError as fault:
                    self.notes.append(str(fault))
            named = None
            if "checked_file" in data.given:
                path = input_files(data.given["checked_file"])[0]
                path = next(filter(path.samefile, sheets), path)
                rows = sheet_in(data.given["checked_file"], data.roles, data.encoding)
                named = sheets[path] = Sheet(path, rows, self.job)
            if named and "design" not in named.rows:
                self.path = path
                self.copies = {path: named}
            else:
                self._find_copies(list(sheets.values()), named)
                self._choose_path(sheets, named, number)
                self._add_rows()
        self.sample = pd.concat([sheet.rows for sheet in self.copies.values()], ignore_index=True)
        # The file to go on in is the fullest one that has every row.
        self.fullest = max(self.copies.values(), key=lambda sheet: (len(sheet.rows), sheet.n_checks))
        self.place = place(data, self.fullest.path)

    def _find_copies(self, sheets: list[Sheet], named: Sheet | None) -> None:
        """Take the copies of one of this job's draws: the `named` one, or the one with the most checks.

        A sheet with no job's name has that of another copy of its draw. Failing that, it counts if the
        user has named it, or if it was drawn from these labels.
        """
        if named and "against" in self.data.given:  # the user's word that both answer one question
            self.name = named.job_name or self.name
        sheets = [sheet for sheet in sheets if sheet.draw]
        owners = {sheet.draw.strata: sheet.job_name for sheet in sheets if sheet.job_name}
        for sheet in sheets:
            sheet.job_name = sheet.job_name or owners.get(sheet.draw.strata, "")
            if not sheet.job_name and (sheet is named or sheet.is_of_the_same_labels(self.job)):
                sheet.job_name = self.name
        ours = [sheet for sheet in sheets if sheet.job_name == self.name]
        ours.sort(key=lambda sheet: (sheet is named, sheet.n_checks))
        self.copies = {sheet.path: sheet for sheet in ours if sheet.draw.strata == ours[-1].draw.strata}

    def _choose_path(self, sheets: dict[Path, Sheet], named: Sheet | None, number: str) -> None:
        """Take our CSV among the copies, or else the first name under which nobody's work is kept."""
        blank = []
        for path, sheet in sheets.items():
            if not sheet.written_in and sheet is not named:
                blank.append(path)
            elif path not in self.copies and (sheet is named or not self.has_checks):
                self.notes.append(f"{place(self.data, path)} is kept, and not counted. {sheet.why_unused()}")
        folder = home(self.data)
        own = [path for path in folder.glob("*.csv") if path in self.copies]
        paths = (folder / f"{number}_check_sample{f'_{n}' if n > 1 else ''}.csv" for n in count(1))
        self.path = min(own) if own else next(path for path in paths if path in blank or not path.exists())

    def _add_rows(self) -> None:
        """Draw the sample or more of it, and give our CSV any rows and columns that it lacks."""
        n_checks = self.data.given.get("n_checks", 0)
        copies = [sheet.rows for sheet in self.copies.values()]
        rows = pd.concat(copies or [check_sample(self.labels, n_checks or USUAL_CHECKS, self.data.seed)])
        rows = rows.drop_duplicates("design")
        draw = first_design(rows)
        record = home(self.data, "history") / f"v1-{draw.labels:08x}{draw.strata:08x}.parquet"
        if record.exists():
            self.drawn_from = LabelSet(pd.read_parquet(record))
        elif draw.same_strata(self.job):
            self.drawn_from = self.job
            write_whole(record, self.job.table.filter(regex="^(?!text$|key$)").astype("str").to_parquet())
        if len(rows) < min(n_checks, draw.n_items):
            rows = check_sample((self.drawn_from or self.job).table, n_checks - len(rows), earlier=rows)
            self.notes.append(f"The sheet now has {len(rows):,} rows, and the new ones are at its end.")
        rows = rows.assign(gold="").filter(["item", "gold", "design"])
        before = self.copies[self.path].rows if self.path in self.copies else rows[:0]
        rows = pd.concat([before, rows[~rows["design"].isin(before["design"])]], ignore_index=True)
        rows["job_name"] = self.name
        if "text" in self.labels:
            known = rows.pop("text") if "text" in rows else ""
            rows.insert(1, "text", rows["item"].map(self.job.table["text"]).fillna(known))
        if rows.shape != before.shape:
            write_for_excel(rows, self.path)
        self.copies[self.path] = Sheet(self.path, rows.fillna(""), self.job)

    def saved(self) -> Saved | Link:
        """The sheet, as a link."""
        return Saved([self.place]) if self.place.startswith("tables/") else Link(self.place)

    @property
    def has_checks(self) -> bool:
        return any(sheet.n_checks for sheet in self.copies.values())

    def measure(self, **options: Any) -> pd.DataFrame | Skipped:
        """The estimates, once there are checks. `options` go to `estimate`."""
        if as_names(self.sample["gold"]).isna().all():
            lead = "Quality is not yet measured. To measure it,"
            if self.from_gold:
                lead = "Your gold has set nearly all of these labels. To measure the gold itself,"
            unread = self.fullest.written_in
            ignored = f" Only `gold` is read, and not {some(unread)}." if unread else ""
            n_items = self.sample["item"].nunique()
            return Skipped(
                f"{lead} fill in `gold` with {self.job.choices()} for the {n_items:,} random items in "
                f"{self.place}.{ignored}"
            )
        with naming(" and ".join(place(self.data, path) for path in sorted(self.copies))):
            gold = in_todays_words(
                as_names(self.sample["gold"]), self.job, self.data.classes, self.drawn_from
            )
            table, self.about_estimates, self.since_the_draw = measure(
                self.labels,
                self.sample.assign(gold=gold),
                random=self.data.given.get("checked_at_random", False),
                scale=self.data.given.get("scale"),
                relabelled=bool(self.drawn_from) or self.job.unaided is not None,
                drawn_from=self.drawn_from and self.drawn_from.table,
                **options,
            )
        return table

    def quality(self, then: str) -> str:
        """For an answer: how good the labels are, or how to find out and what to do `then`."""
        try:
            found = self.measure()
        except DataError as refusal:
            return f"Quality is not yet measured. {refusal}"
        if isinstance(found, Skipped):
            return " ".join([*found.paragraphs, then, *self.notes])
        said = [
            accuracy_in_words(found),
            self.since_the_draw,
            *self.notes,
            "Notebook 09 has the rest.",
        ]
        return " ".join(filter(None, said))
