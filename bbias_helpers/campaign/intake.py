"""Taking results in: store each new file beside its rows, and tell the user what became of them."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..tables import DataError, count, some
from .folder import csv_bytes
from .records import Records
from .results import COLUMNS, KEY, WITHDRAWN, one_spelling, with_status
from .results_file import ResultsReader


class Receipt(NamedTuple):
    """What became of the answers that a campaign took in, or of the pages that it sent.

    Attributes
    ----------
    rows : dict of str to int
        How many rows were "new", "changed", "repeated" or "replaced", or set aside for each other reason.
    notes : list of str
        Sentences on how the files were read.

    Examples
    --------
    >>> from bbias_helpers.campaign.intake import Receipt
    >>> Receipt({"new": 10, "blank": 2}, []).rows["new"]
    10
    """

    rows: dict[str, int]
    notes: list[str]


def store(records: Records, files: list[tuple[str, bytes]], prefix: str = "", **reading: Any) -> Receipt:
    """Store those of the `files` (name, content) whose rows are not stored yet, as one new results folder.

    `prefix` marks the stored names of files that we fetched. `reading` holds options of `ResultsReader`.
    """
    outcomes: Counter[str] = Counter()
    new_files: dict[str, bytes] = {}
    new_rows = []
    notes = []
    with records.locked():
        reader = ResultsReader(records.batches(), records.settings, **reading)
        if reader.sent.empty:
            raise DataError(f"{records.path}: No round has been sent. Run once without `results_file`.")
        earlier = records.arrived()
        seen = {csv_bytes(rows[COLUMNS]) for _, rows in earlier.groupby("file")}
        folder = f"results/{records.newest('results') + 1:03d}"
        for source, content in files:
            name = Path(source).name
            rows, file_notes = reader.read(source, content)
            fingerprint = csv_bytes(rows)
            if fingerprint in seen:
                outcomes["repeated"] += len(rows)
                if not prefix:
                    notes.append(f"{name}: {_taken_before(rows, earlier)}")
                continue
            seen.add(fingerprint)
            safe_name = re.sub(r"[^A-Za-z0-9_.-]", "_", name)[-100:]
            file = f"{len(new_files) + 1}-{prefix}{safe_name}"
            new_files[file] = content
            new_rows.append(rows.assign(file=f"{folder}/{file}"))
            notes += [f"{name}: {note}" for note in file_notes]
        if new_rows:
            arriving = pd.concat(new_rows)
            outcomes.update(_outcomes(one_spelling(earlier), arriving))
            records.publish(folder, new_files | {"answers.csv": csv_bytes(arriving)})
    return Receipt(dict(sorted(outcomes.items())), notes)


def _outcomes(earlier: pd.DataFrame, arriving: pd.DataFrame) -> list[str]:
    """Say what each `arriving` row does to the answers that were stored `earlier`.

    A row that now counts is "new" if its worker had no answer to that item of that batch, "repeated" if they
    had the same one, and "changed" if they had another. A row that does not count gives its status, such as
    "blank".
    """
    before = with_status(earlier).query("status == 'kept'")
    after = with_status(pd.concat([earlier, arriving], ignore_index=True))[len(earlier) :]
    after = after.merge(before, how="left", on=KEY, suffixes=("", "_before"))
    cases = [after["status"] != "kept", after["label_before"].isna(), after["label"] == after["label_before"]]
    return np.select(cases, [after["status"], "new", "repeated"], "changed").tolist()


def _taken_before(rows: pd.DataFrame, earlier: pd.DataFrame) -> str:
    """Write the note for someone who hands in the same `rows` again, perhaps to take a correction back."""
    said = "These answers were taken in before, and count once."
    both = rows.query("status == 'kept'").merge(with_status(earlier), on=KEY, suffixes=("_here", ""))
    is_changed = (both["status"] == "kept") & (both["label"] != both["label_here"])
    files = both["file"][is_changed | both["status"].isin(WITHDRAWN)]
    if files.empty:
        return said
    folders = sorted({name.rpartition("/")[0] for name in files})
    return (
        f"{said} For {count(len(files), 'answer')}, the correction in {some(files.unique())} stands. "
        f"To undo it, move {some(folders)} out of the campaign, and take in again any other file from there."
    )
