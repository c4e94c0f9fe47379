"""Label the rows of a file with a saved classifier, as `bbias predict` does."""

from decimal import Decimal
from pathlib import Path

import pandas as pd

from ..reading import input_files, read_features
from ..reading.items import rows_in
from ..reading.table import naming
from ..reading.writing import write_csv
from ..tables import DataError, count
from .classifier import Classifier

NEGATIVE = r"-(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,3})?"


def _with_numbers(cells: pd.Series) -> pd.Series:
    """Negative numbers as numbers, since `write_csv` puts an apostrophe before a text that starts with -."""
    negative = cells.str.fullmatch(NEGATIVE, na=False)
    return cells.astype(object).mask(negative, cells[negative].map(Decimal)) if negative.any() else cells


def _predicted(classifier: Classifier, rows: pd.DataFrame, features: pd.DataFrame | None) -> pd.DataFrame:
    """A prediction for each of the `rows`. Numeric features go by id, and a text stands for itself."""
    ids = rows["item"] if features is not None else rows.index.astype("str")
    found = classifier.predict(rows.assign(item=ids).drop_duplicates("item"), features)
    found = found.reindex(ids).round(6).reset_index(drop=True)
    if classifier.classes_ == [0, 1]:
        found.insert(1, "class", found["label"].map({0: "no", 1: "yes"}))
    return found


def _beside(cells: pd.DataFrame, ours: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The file's columns and then ours, and notes on those of the file that had to give up their name."""
    same = [name for name in ("item", "text") if name in cells and cells[name].equals(ours.get(name))]
    ours, renamed = ours.drop(columns=same), {}
    for name in cells.columns.intersection(ours.columns):
        renamed[name] = f"{name}_in_file"
        while renamed[name] in cells:
            renamed[name] += "_"
    notes = [f"The file's column {old!r} is kept as {new!r}." for old, new in renamed.items()]
    return cells.apply(_with_numbers).rename(columns=renamed).join(ours), notes


def predict_file(
    classifier: Path,
    items: str,
    out: Path,
    columns: str | None,
    encoding: str | None,
    features: str | None,
    threshold: float | None,
    embedding: str | None,
) -> list[str]:
    """Write the file of `items` to `out` with a prediction beside each row. Returns what to say."""
    sources = [classifier, *input_files([*filter(None, [items, features])])]
    if out.resolve() in [path.resolve() for path in sources]:
        raise DataError(f"Writing to {out} would overwrite an input. Choose another --out.")
    model = Classifier.load(classifier, embedding=embedding)
    if threshold is not None:
        if len(model.classes_) > 2:
            raise DataError(f"--threshold takes two classes, not {len(model.classes_)}. Leave it out.")
        model.threshold = threshold
    cells, listed = rows_in(items, columns, not features, encoding)
    with naming(items):
        numbers = read_features(features, encoding=encoding) if features else None
        predicted = _predicted(model, listed.table, numbers)
    table, renamed = _beside(cells, listed.table.join(predicted))
    write_csv(table, out)

    names = predicted["class"] if "class" in predicted else predicted["label"].map(repr)
    *others, last = [f"{n:,} {name}" for name, n in names.value_counts().items()]
    tally = f"{', '.join(others)} and {last}" if others else last
    said = [*listed.notes, *renamed, f"Labelled {count(len(predicted), 'item')}: {tally}."]
    n_blank = 0 if features else listed.table["text"].fillna("").eq("").sum()
    if n_blank:
        said.append(f"Items with no text, whose labels mean nothing: {n_blank:,}.")
    return [*said, f"Predictions: {out.resolve()}"]
