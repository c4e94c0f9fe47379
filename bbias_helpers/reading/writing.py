"""Write CSV that a spreadsheet shows as text and that the readers turn back into the same cells."""

import re
from pathlib import Path

import pandas as pd

# A spreadsheet runs a cell that starts with one of these signs, so an apostrophe goes in front.
# Apostrophes already in front of a sign get one more, which makes the step exactly reversible.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# Semicolons and tabs are quoted too, since a spreadsheet may take either for the separator.
_QUOTED = re.compile(r'[",;|\t\r\n]')


def unguard(cells: pd.Series) -> pd.Series:
    """Text cells without the apostrophe that `csv_text` puts before a formula sign."""
    guarded = cells.str.match("'" + _FORMULA.pattern)
    return cells.mask(guarded, cells.str[1:]) if guarded.any() else cells


def _field(text: str, value: object) -> str:
    if _FORMULA.match(text) and not pd.api.types.is_number(value):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _QUOTED.search(text) else text


def _fields(values: pd.Series) -> list[str]:
    """One column as CSV fields."""
    cells = values.astype("str").to_numpy(na_value="").tolist()
    return cells if values.dtype.kind in "iufbmM" else list(map(_field, cells, values.tolist()))


def csv_text(frame: pd.DataFrame) -> str:
    """A table as CSV text. A named index is written as the first columns, and a missing value as a blank."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    header = [_field(str(name), None) for name in frame.columns]
    columns = [_fields(values) for _, values in frame.items()]
    return "\n".join(map(",".join, [header, *zip(*columns, strict=True)])) + "\n"


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write `csv_text(frame)` as UTF-8, creating the folder if need be."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(csv_text(frame), encoding="utf-8", newline="")
