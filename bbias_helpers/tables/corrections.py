"""Find the labels that a user has corrected in a table of labels that this package gave out.

The table is `aggregate`'s result, or the labels file that a notebook saves. These columns matter here:

- `label` is 0 or 1, or a class name. Beside a 0 or 1, `class` may give the same label in words, such as
  `spam`. The user may edit either column.
- `probability` is the probability of the label 1. With class names, each class has a column `p_<class>`.
- `voted_label` is the label that the votes alone gave, and `from_gold` says whether gold gave the label.
- `as_saved` is a copy of each label, by name, from when the file was saved. The user does not edit it.

A label *as issued* is the one that the package worked out, before any correction.
"""

import pandas as pd

from .classes import as_flags, as_labels, as_names, class_keys, is_binary, word
from .errors import DataError, some
from .keys import among, each

# The columns that may hold each label as it was before gold or a correction replaced it. The first of these
# that a file has is used.
UNAIDED = ["voted_label", "model_label", "as_saved"]
# The value in the column `labelled_by` for a label that the user gave.
YOU = "you"


def _class_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return each class's probability, by class name. A table of yes/no labels has no such columns."""
    return table.filter(regex="^p_").rename(columns=lambda name: name[2:])


def as_issued(table: pd.DataFrame) -> pd.Series:
    """Return each label as it was before any correction, worked out from the columns that users do not edit.

    That label is `voted_label`. Where gold gave the label, or `voted_label` or `from_gold` is not there, it
    is the class with the highest probability. So a row with `label` 0 and `probability` 0.9 was issued as 1.
    """
    shares = _class_columns(table).apply(pd.to_numeric, errors="coerce")
    as_written = as_names
    if shares.columns.empty:
        as_written = as_labels
        yes = pd.to_numeric(table["probability"], errors="coerce")
        shares = pd.DataFrame({0: 1 - yes, 1: yes})
    shares = shares.fillna(0)
    label = as_written(table["label"]).astype(object)
    # If the present label ties with the likeliest class, it is taken to be the one that was issued.
    own = shares.where(label.fillna("").to_numpy()[:, None] == shares.columns.to_numpy()).sum(axis=1)
    likeliest = label.where(own > shares.max(axis=1) - 1e-6, shares.idxmax(axis=1))
    if "voted_label" not in table or "from_gold" not in table:
        return likeliest
    voted = as_written(table["voted_label"]).astype(object)
    return likeliest.where(as_flags(table["from_gold"]) | voted.isna(), voted)


def as_corrected(table: pd.DataFrame) -> pd.DataFrame:
    """Return a labels file, whose cells are text, with any edit of `class` carried over to `label`.

    If the user changed `class` from `ok` to `spam` and left `label` at 0, then `label` becomes 1. A table
    that lacks `probability` or `class` is returned as it is.
    """
    if "probability" not in table or "class" not in table:
        return table
    label, changed = corrections(table)
    table = table.assign(label=label.astype("str").fillna(""))
    # A row whose `label` was edited may still have its old `class`, and would then pair that name with the
    # wrong label. So `class` is cleared in each changed row whose name an unchanged row also has.
    table.loc[changed & among(table["class"], table["class"][~changed]), "class"] = ""
    return table


def _coded(table: pd.DataFrame) -> pd.DataFrame:
    """Return a yes/no labels file in which a class's name that the user typed into `label` is 1 or 0.

    The rows that still have a 1 or a 0 show what each name in `class` stands for.
    """
    code = class_keys(table["label"])
    is_coded = code.isin(["0", "1"])
    codes_of_name = code[is_coded].groupby(class_keys(table["class"])[is_coded])
    meaning = codes_of_name.agg(lambda codes: codes.mode()[0])
    return table.assign(label=code.where(is_coded, code.map(meaning)).fillna(table["label"]))


def corrections(table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return each label after the user's edits, and for each whether it differs from the label as issued.

    For yes/no labels the file has both `label` and `class`, and an edit of either counts.
    """
    has_names = _class_columns(table).shape[1]
    if "class" in table and not has_names:
        table = _coded(table)
    label = as_names(table["label"]) if has_names else as_labels(table["label"])
    if not (has_names or is_binary(label)):
        odd = label[~class_keys(label).isin(["0", "1"])].dropna()
        raise DataError(
            f"The label of {some(odd.index)} is {some(odd.unique())}. Write 1 for yes and 0 for no."
        )
    issued = as_issued(table)
    if "class" in table and not has_names:
        written = as_names(table["class"])
        names = each(written, word)
        if not label.nunique() <= names.nunique() <= 2:
            raise DataError(
                f"The column `class` holds {some(names.dropna().unique())}, and it is unclear which is yes. "
                "Correct `label` to 1 or 0 instead, and delete `class`."
            )
        # The commonest pair of a name and a label tells what both names mean.
        name, bit = issued.groupby(names).value_counts().idxmax()
        by_name = ((names == name) == bit).astype("Int64").mask(names.isna())
        # `renamed` marks the rows in which `class` overrules `label`: those whose `class` differs from
        # `as_saved`, and so was edited since the file was saved. Without that column, `class` overrules any
        # `label` that is still as issued. That test is weaker: it cannot see that a user has changed `class`
        # in a row whose `label` an earlier correction had already changed.
        renamed = written != as_names(table["as_saved"]) if "as_saved" in table else label == issued
        label = label.mask(renamed.fillna(False), by_name)
    return label, label.astype(object).fillna("") != issued
