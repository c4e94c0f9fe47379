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
    """Return a column of text cells, with those that spell a negative number turned into numbers.

    `write_csv` escapes any text that starts with "-", since a spreadsheet could run it as a formula. A cell
    such as "-3.5" must be written as a number, without that escape.
    """
    negative = cells.str.fullmatch(NEGATIVE, na=False)
    return cells.astype(object).mask(negative, cells[negative].map(Decimal)) if negative.any() else cells


def _side_by_side(cells: pd.DataFrame, ours: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return the input file's `cells`, followed by the columns of `ours`: the ids, texts and predictions.

    If the file already has a column `label`, for example, it becomes `label_in_file`, and a sentence that
    says so is appended to `notes`. An `item` or `text` column that equals ours is not repeated.
    """
    table = cells.apply(_with_numbers)
    for name, column in ours.items():
        if name in ("item", "text") and column.equals(cells.get(name)):
            continue
        if name in table:
            new_name = f"{name}_in_file"
            while new_name in table:
                new_name += "_"
            table = table.rename(columns={name: new_name})
            notes.append(f"The file's column {name!r} is kept as {new_name!r}.")
        table[name] = column
    return table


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
    """Write the file of `items` to `out`, with a prediction beside each row. Returns the lines to print.

    The arguments are those of `bbias predict`.
    """
    sources = [classifier, *input_files([items, features] if features else items)]
    if out.resolve() in map(Path.resolve, sources):
        raise DataError(f"Writing to {out} would overwrite an input. Choose another --out.")
    model = Classifier.load(classifier, embedding=embedding)
    if threshold is not None:
        if len(model.classes_) > 2:
            raise DataError("--threshold takes a classifier of two classes. Leave it out.")
        model.threshold = threshold

    cells, reading = rows_in(items, columns, not features, encoding)
    rows = reading.table
    # Numeric features go by an item's id. A text stands for itself, even if its id is blank or repeated.
    ids = rows["item"] if features else rows.index.astype("str")
    with naming(items):
        numbers = read_features(features, encoding=encoding) if features else None
        predicted = model.predict(rows.assign(item=ids).drop_duplicates("item"), numbers)
    predicted = predicted.reindex(ids).round(6).reset_index(drop=True)
    names = predicted["label"]
    if model.classes_ == [0, 1]:
        names = names.map({0: "no", 1: "yes"})
        predicted.insert(1, "class", names)
    lines = list(reading.notes)
    write_csv(_side_by_side(cells, rows.join(predicted), lines), out)

    tally = ", ".join(f"{n:,} {name!r}" for name, n in names.value_counts().items())
    lines.append(f"Labelled {count(len(rows), 'item')}: {tally}.")
    n_blank = 0 if features else rows["text"].fillna("").eq("").sum()
    if n_blank:
        lines.append(f"Items with no text, whose labels mean nothing: {n_blank:,}.")
    return [*lines, f"Predictions: {out.resolve()}"]
