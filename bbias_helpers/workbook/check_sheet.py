"""A notebook's check sample: where its sheet is, what has been checked, and what that measures.

A check sample is a random sample of a job's items. The user checks an item by writing its true label in the
column `gold` of a sheet, which is a file with a row for each sampled item.

A draw is one such sample. Each row's `design` code records how it was drawn, and `draw.strata` is a checksum
of the items and the strata that they were drawn from. Sheets with the same checksum are copies of one draw,
such as our CSV and the xlsx that the user saved from it. The `named` sheet is the one in the parameter
`checked_file`. `home` is the folder in which the user fills in sheets.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from ..estimates.answer_coding import in_todays_words
from ..estimates.estimate import estimate
from ..estimates.label_set import LabelSet
from ..estimates.sample import check_sample
from ..estimates.sheet import Sheet, first_design
from ..labels.scoring import NEARLY_ALL
from ..markup import Answer, Link, Note
from ..reading import input_files
from ..reading.checked import sheet_in
from ..reading.table import naming
from ..reading.writing import write_for_excel, write_whole
from ..tables import DataError, as_names, flags_in, some
from .data import Data
from .jobs import job_name
from .saving import Saved, home, locked, place

USUAL_CHECKS = 200
MOST_CHOICES = 30  # that the widget offers
Sheets = dict[Path, Sheet]


class CheckSheet:
    """The checks of the job that has these `labels`. Its sheet is drawn once, and then only added to.

    Parameters
    ----------
    data : Data
        From `load`.
    labels : DataFrame
        The labels to check, by item.
    number : str, optional
        Starts the name of a new sheet, in place of the notebook's number.

    Attributes
    ----------
    copies : dict
        By path, the `Sheet` of each file with rows of the sample: our CSV, an xlsx, or `checked_file`.
    path : Path
        The copy that we add to.
    sample : DataFrame
        The rows of all the copies.
    from_gold : bool
        Whether gold has set nearly all the labels.
    drawn_from : LabelSet or None
        The labels as they were at the draw, if this folder has seen them.
    notes : list of str
        Sentences on sheets that were not counted, and on rows that were added.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bbias_helpers.workbook import CheckSheet, load, read_settings
    >>> _ = Path("job.csv").write_text("worker,item,label\\nw1,a,spam\\nw1,b,ham\\nw2,a,spam\\nw2,b,ham\\n")
    >>> data = load(read_settings("06", {"judgments_file": "job.csv"}))
    >>> import bbias_helpers as bb
    >>> checks = CheckSheet(data, bb.aggregate(data.judgments))
    >>> checks.saved(), checks.has_checks
    ('labels/06_check_sample.csv', False)
    >>> checks.summary().lead
    'Quality is not yet measured.'
    """

    def __init__(self, data: Data, labels: pd.DataFrame, number: str = "") -> None:
        self.data = data
        settings = data.settings
        self.labels = labels
        self.job = LabelSet(labels)
        self.name = job_name(data)
        self.from_gold = flags_in(self.job.own.table, "from_gold").mean() >= NEARLY_ALL
        self.notes: list[str] = []
        self.drawn_from: LabelSet | None = None
        with locked(data):
            sheets = self._sheets_at_home()
            named = None
            if settings.checked_file:
                path = input_files(settings.checked_file)[0]
                path = next(filter(path.samefile, sheets), path)
                roles = {} if data.labels is None else settings.roles
                named = Sheet(path, sheet_in(settings.checked_file, roles, settings.encoding), self.job)
                sheets[path] = named
            if named and "design" not in named.rows:  # a sample that the user drew
                self.path = path
                self.copies = {path: named}
            else:
                self._find_copies(sheets, named)
                self._choose_path(sheets, named, number or settings.number)
                self._add_rows()
        self.sample = pd.concat([sheet.rows for sheet in self.copies.values()], ignore_index=True)
        # The file to go on in is the fullest one that has every row.
        self.fullest = max(self.copies.values(), key=lambda sheet: (len(sheet.rows), sheet.n_checks))
        self.place = place(data, self.fullest.path)

    def _sheets_at_home(self) -> Sheets:
        """Read each check sample in the output folder, by its path. Note those that cannot be read."""
        sheets = {}
        for path in sorted(home(self.data).glob("*check_sample*")):
            try:
                if not path.name.startswith((".", "~")):  # a spreadsheet's lock file
                    sheets[path] = Sheet(path, sheet_in(path), self.job)
            except DataError as fault:
                self.notes.append(str(fault))
        return sheets

    def _find_copies(self, sheets: Sheets, named: Sheet | None) -> None:
        """Set `copies` to the sheets of one of this job's draws: the `named` one, or the most checked one.

        A sheet belongs to the job whose name it records. One that records no name takes that of another copy
        of its draw. Failing that, it is this job's if the user has named it, or if it was drawn from these
        labels.
        """
        # By comparing two sets of labels with `against`, the user says that both answer one question. So the
        # named sheet counts even if it was drawn for the other set's job.
        if named and self.data.settings.against:
            self.name = named.job_name or self.name
        drawn = [sheet for sheet in sheets.values() if sheet.draw]
        owners = {sheet.draw.strata: sheet.job_name for sheet in drawn if sheet.job_name}
        for sheet in drawn:
            sheet.job_name = sheet.job_name or owners.get(sheet.draw.strata, "")
            if not sheet.job_name and (sheet is named or sheet.is_of_the_same_labels(self.job)):
                sheet.job_name = self.name
        ours = [sheet for sheet in drawn if sheet.job_name == self.name]
        ours.sort(key=lambda sheet: (sheet is named, sheet.n_checks))
        self.copies = {sheet.path: sheet for sheet in ours if sheet.draw.strata == ours[-1].draw.strata}

    def _choose_path(self, sheets: Sheets, named: Sheet | None, number: str) -> None:
        """Set `path` to our CSV among the copies, or else to the first name that holds nobody's work.

        A new name is such as 06_check_sample.csv, or 06_check_sample_2.csv if someone has written in that
        one. This also adds notes on the sheets that hold work which is not counted.
        """
        blank = []
        for path, sheet in sheets.items():
            if not sheet.written_in and sheet is not named:
                blank.append(path)
            elif path not in self.copies and (sheet is named or not self.has_checks):
                self.notes.append(f"{place(self.data, path)} is kept, and not counted. {sheet.why_unused()}")
        folder = home(self.data)
        own = self.copies.keys() & folder.glob("*.csv")
        self.path = min(own, default=folder / f"{number}_check_sample.csv")
        endings = count(2)
        while not own and self.path.exists() and self.path not in blank:
            self.path = folder / f"{number}_check_sample_{next(endings)}.csv"

    def _add_rows(self) -> None:
        """Draw the sample or more of it, and give our CSV any rows and columns that it lacks."""
        settings = self.data.settings
        n_checks = settings.n_checks or 0
        copies = [sheet.rows for sheet in self.copies.values()]
        rows = pd.concat(copies or [check_sample(self.labels, n_checks or USUAL_CHECKS, settings.seed)])
        rows = rows.drop_duplicates("design")
        draw = first_design(rows)
        # The history keeps the labels of the draw, so that the sample can grow after they have changed.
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
        """Link to the sheet.

        Returns
        -------
        Link or list of str
            The sheet's path, which shows as a link in a notebook and in the report.
        """
        return Saved([str(self.place)]) if self.place.startswith("tables/") else self.place

    @property
    def has_checks(self) -> bool:
        """Whether any row has been checked."""
        return any(sheet.n_checks for sheet in self.copies.values())

    @contextmanager
    def opened(self) -> Iterator[pd.DataFrame]:
        """Open the sample for `estimate`, in a `with` block. An error within the block names the sheet.

        Yields
        ------
        DataFrame
            The `sample`, with its checks written as today's classes.
        """
        with naming(" and ".join(place(self.data, path) for path in sorted(self.copies))):
            gold = as_names(self.sample["gold"])
            yield self.sample.assign(gold=in_todays_words(gold, self.job, self.data.classes, self.drawn_from))

    @property
    def history(self) -> dict[str, Any]:
        """The keywords that tell `estimate` how the sheet was drawn, and from which labels."""
        return {
            "random": bool(self.data.settings.checked_at_random),
            "scale": self.data.settings.scale,
            "relabelled": bool(self.drawn_from) or self.job.unaided is not None,
            "drawn_from": self.drawn_from and self.drawn_from.table,
        }

    def summary(self) -> Answer:
        """Say how good the checks show the labels to be.

        Returns
        -------
        Answer
            A paragraph, which says why if the quality is not yet measured.
        """
        reason = "Measuring it takes gold (answers that you trust) for a random sample of the items."
        if self.has_checks:
            try:
                with self.opened() as checks:
                    found = estimate(self.labels, checks, **self.history)
                return Answer("Quality.", found.about_accuracy(), found.since_the_draw, *self.notes)
            except DataError as refusal:
                reason = str(refusal)
        elif self.from_gold:
            return Answer("All or nearly all of the labels are copied from your gold.", *self.notes)
        return Answer("Quality is not yet measured.", reason, *self.notes)

    def next_step(self) -> Answer | None:
        """Say how to fill in the sheet.

        Returns
        -------
        Answer or None
            A paragraph, or None once any row has been checked.
        """
        if self.has_checks:
            return None
        unread = self.fullest.written_in
        return Answer(
            "If you doubt your gold, check some items yourself. The quality is then measured by your checks."
            if self.from_gold
            else "Check some items yourself, to measure the labels.",
            f"Only the column `gold` is read, and not {some(unread)}." if unread else "",
            f"Write {self.job.choices()} in the column `gold`",
            f"for the {self.sample['item'].nunique():,} random items in",
            self.place,
            "and then run again. Work from the top, and stop at any row.",
        )

    def widget(self) -> Any:
        """Make a page on which to check the items one by one in JupyterLab.

        Returns
        -------
        widget or Note
            The page, or a note on why this sheet must be filled in as a file.
        """
        from ..campaign.widget import LabellingPage  # slow to import
        from .check_desk import CheckDesk

        classes = self.job.names()
        if self.job.numbers is not None:
            classes = sorted(self.job.levels.tolist() or classes, key=float)
        if "design" not in self.sample or len(classes) > MOST_CHOICES:
            return Note(
                f"The widget takes a sheet that we drew, and up to {MOST_CHOICES} answers. Use {self.place}."
            )
        return LabellingPage(
            CheckDesk(self, self.data.settings.question or "What is the right label?", classes)
        )
