"""Write files whole or not at all, and CSV that a spreadsheet shows as text and the readers undo."""

import csv
import os
import secrets
import shutil
from itertools import count
from pathlib import Path

import pandas as pd

from ..tables import DataError

# A spreadsheet runs a cell that starts with one of these signs, so an apostrophe goes in front.
# Apostrophes already in front of a sign get one more, which makes the step exactly reversible.
_FORMULA = r"('*[=+\-@\t\r])"


def unguard(cells: pd.Series) -> pd.Series:
    """Return text cells without the apostrophe that `csv_text` puts before a formula sign."""
    return cells.str.replace(f"^'{_FORMULA}", r"\1", regex=True) if cells.str.startswith("'").any() else cells


def _guarded(cells: pd.Series) -> pd.Series:
    """Put an apostrophe before a formula sign, in cells of any type. Arrow does it much faster for text."""
    replace = cells.str.replace if cells.dtype == "str" else cells.replace
    return replace(f"^{_FORMULA}", r"'\1", regex=True)


def csv_text(frame: pd.DataFrame) -> str:
    """Return a table as CSV text. A named index becomes the first columns, and a missing value a blank."""
    frame = frame.reset_index([name for name in frame.index.names if name not in (None, *frame.columns)])
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), object)).apply(_guarded)
    header = _guarded(pd.Series(frame.columns.map(str))).tolist()
    options = {"header": header, "index": False, "lineterminator": "\n"}
    text = frame.to_csv(**options)
    # A spreadsheet may take any of these for the separator, and run what follows it.
    return frame.to_csv(**options, quoting=csv.QUOTE_NONNUMERIC) if set(";|\t\r") & set(text) else text


def write_to_disk(path: Path, content: bytes) -> None:
    """Write a file, and return once it would survive a power cut."""
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_whole(path: str | Path, content: bytes) -> None:
    """Replace a file in one step, or leave what was there. Its folder is made if need be."""
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{secrets.token_hex(4)}.draft")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            write_to_disk(draft, content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror}. Close it or check its folder.") from None


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write `csv_text(frame)` as UTF-8, with a byte order mark if Excel would otherwise misread it."""
    text = csv_text(frame)
    write_whole(path, text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def write_for_excel(frame: pd.DataFrame, path: Path) -> None:
    """Write a table that people fill in. By its byte order mark, Excel also saves what they type as UTF-8."""
    write_whole(path, csv_text(frame).encode("utf-8-sig"))


def keep_copy(path: Path) -> Path:
    """Copy a file to the first free name that ends in `_earlier_N`, unless one of those holds the same."""
    copies = (path.with_stem(f"{path.stem}_earlier_{n}") for n in count(1))
    copy = next(one for one in copies if not one.exists() or one.read_bytes() == path.read_bytes())
    return Path(shutil.copy2(path, copy))
