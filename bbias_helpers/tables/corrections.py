"""A table of labels that comes back from the user, who may have corrected some."""

import pandas as pd

from .classes import as_labels, as_names, is_binary, word
from .errors import DataError, some

# Where our files have each label as it was before gold or a correction. The first that is there counts.
UNAIDED = ["voted_label", "model_label", "as_saved"]
YOU = "you"  # in the column `labelled_by`


def _written(table: pd.DataFrame) -> pd.Series:
    """The `label` column: class names where each class has a `p_` column, and otherwise 0 and 1."""
    return as_names(table["label"]) if table.filter(regex="^p_").columns.size else as_labels(table["label"])


def as_issued(table: pd.DataFrame) -> pd.Series:
    """Each row's label as it was given out: the votes' where gold did not replace it, else the likeliest."""
    label = _written(table)
    if (shares := table.filter(regex="^p_")).columns.size:
        shares = shares.apply(pd.to_numeric, errors="coerce").rename(columns=lambda name: name[2:])
    else:
        yes = pd.to_numeric(table["probability"], errors="coerce")
        shares = pd.DataFrame({0: 1 - yes, 1: yes})
    shares = shares.fillna(0)
    own = (shares * (label.astype(object).fillna("").to_numpy()[:, None] == shares.columns.to_numpy())).sum(
        axis=1
    )
    likeliest = label.astype(object).where(own > shares.max(axis=1) - 1e-6, shares.idxmax(axis=1))
    if not {"voted_label", "from_gold"} <= set(table):
        return likeliest
    voted = as_labels(table["voted_label"]) if is_binary(label) else as_names(table["voted_label"])
    return likeliest.where(as_labels(table["from_gold"]).fillna(0).eq(1) | voted.isna(), voted.astype(object))


def as_corrected(table: pd.DataFrame) -> pd.DataFrame:
    """A labels file as text, in which a change to either `label` or `class` stands in `label`."""
    if not {"probability", "class"}.issubset(table):
        return table
    label, changed = corrections(table)
    table = table.assign(label=label.astype("str").fillna(""))
    # A corrected row may still have its old `class`, so the other rows tell what each name means.
    table.loc[changed & table["class"].isin(table["class"][~changed].unique()), "class"] = ""
    return table


def corrections(table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The labels of `aggregate`'s table or of the labels file as they now stand, and which were changed.

    For yes and no the file has both `label` and `class`, and a change to either counts.
    """
    binary = not table.filter(regex="^p_").columns.size
    label = _written(table)
    if binary and not is_binary(label):
        odd = label[~label.map(word, na_action="ignore").isin(["0", "1"]) & label.notna()]
        raise DataError(
            f"The label of {some(odd.index)} is {some(odd.unique())}. Write 1 for yes and 0 for no."
        )
    issued = as_issued(table)
    if binary and "class" in table:
        written = as_names(table["class"])
        names = written.map({name: word(name) for name in written.dropna().unique()})
        if not label.nunique() <= names.nunique() <= 2:
            raise DataError(
                f"The column `class` holds {some(names.dropna().unique())}, and it is unclear which is yes. "
                "Correct `label` to 1 or 0 instead, and delete `class`."
            )
        # The commonest pair of a name and a label tells what both names mean.
        name, bit = issued.groupby(names).value_counts().idxmax()
        by_name = ((names == name) == bit).astype("Int64").mask(names.isna())
        # A row that was corrected before is not as issued, so only `as_saved` tells which column is new.
        renamed = written != as_names(table["as_saved"]) if "as_saved" in table else label == issued
        label = label.mask(renamed.fillna(False), by_name)
    return label, ~(label.astype(object).fillna("") == issued)
