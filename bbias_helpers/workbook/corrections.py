"""The labels that the user has corrected in our labels files. They are added to one file, and stay there.

A labels file of ours has three columns as its marks. `job_name` says which job it is for, `key` repeats the
item's id, and `as_saved` is the label that we wrote. A row whose label now differs from `as_saved` is a
correction. In corrections.csv, `saved` is the time at which the user saved the edited file.
"""

from functools import lru_cache
from pathlib import Path

import pandas as pd

from ..estimates.label_set import LabelSet
from ..reading.checked import table_in
from ..reading.table import naming
from ..reading.writing import write_for_excel
from ..tables import class_key
from ..tables.corrections import as_corrected
from .jobs import MARKS

CORRECTIONS = "corrections.csv"
COLUMNS = ["job_name", "key", "label", "saved", "text"]
KEY = "v1#"  # before an item's id, so that a spreadsheet cannot take the id for a number


@lru_cache
def _edits_in(file: Path, saved: int) -> pd.DataFrame | None:
    """Return the rows of a labels file that the user has edited, with the new class as `label`.

    `saved` is the file's time in nanoseconds, so it is read again only once it has changed. The result is
    None for a file that lacks our marks.
    """
    table = table_in(file)
    if not MARKS.issubset(table):
        return None
    # Rows go by our `key`, since a spreadsheet may have changed the ids in `item`, as from 007 to 7.
    table = table.query("key != ''").set_index("key", drop=False).drop(columns="item", errors="ignore")
    with naming(str(file)):
        corrected = as_corrected(table)  # an edit of either `label` or `class` now stands in `label`
        table["label"] = LabelSet(corrected).named().array  # the class's name, in place of 1 or 0
    edits = table.query("label != as_saved")
    edits = edits[edits["label"].map(class_key) != edits["as_saved"].map(class_key)]
    return edits.assign(saved=pd.Timestamp(saved).isoformat(timespec="microseconds"))


def collect(files: list[Path], path: Path) -> pd.DataFrame:
    """Add the edits in these labels `files` to the corrections at `path`, and return all, oldest first."""
    kept = table_in(path, COLUMNS) if path.exists() else pd.DataFrame(columns=COLUMNS, dtype="str")
    edits = [_edits_in(file.absolute(), file.stat().st_mtime_ns) for file in files]
    rows = pd.concat([kept, *edits])[kept.columns].drop_duplicates(COLUMNS[:4])
    if len(rows) > len(kept):
        write_for_excel(rows, path)
    return rows.sort_values("saved", kind="stable", ignore_index=True)
