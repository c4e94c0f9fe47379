"""A table of labels that comes back from the user, who may have corrected some."""

import pandas as pd

from .classes import as_flags, as_labels, as_names, class_keys, is_binary, word
from .errors import DataError, some
from .keys import among, each

# Where our files have each label as it was before gold or a correction. The first that is there counts.
UNAIDED = ["voted_label", "model_label", "as_saved"]
YOU = "you"  # in the column `labelled_by`


def _class_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return each class's probability, by class name. A table of yes/no labels has no such columns."""
    return table.filter(regex="^p_").rename(columns=lambda name: name[2:])


def as_issued(table: pd.DataFrame) -> pd.Series:
    """Return the labels as given out: the votes' where gold did not replace them, else the likeliest."""
    shares = _class_columns(table).apply(pd.to_numeric, errors="coerce")
    as_written = as_names
    if shares.columns.empty:
        as_written = as_labels
        yes = pd.to_numeric(table["probability"], errors="coerce")
        shares = pd.DataFrame({0: 1 - yes, 1: yes})
    shares = shares.fillna(0)
    label = as_written(table["label"]).astype(object)
    # A label that ties with the likeliest class may have been issued too.
    own = shares.where(label.fillna("").to_numpy()[:, None] == shares.columns.to_numpy()).sum(axis=1)
    likeliest = label.where(own > shares.max(axis=1) - 1e-6, shares.idxmax(axis=1))
    if "voted_label" not in table or "from_gold" not in table:
        return likeliest
    voted = as_written(table["voted_label"]).astype(object)
    return likeliest.where(as_flags(table["from_gold"]) | voted.isna(), voted)


def as_corrected(table: pd.DataFrame) -> pd.DataFrame:
    """Return a labels file as text, in which a change to either `label` or `class` stands in `label`."""
    if "probability" not in table or "class" not in table:
        return table
    label, changed = corrections(table)
    table = table.assign(label=label.astype("str").fillna(""))
    # A corrected row may still have its old `class`, so the other rows tell what each name means.
    table.loc[changed & among(table["class"], table["class"][~changed]), "class"] = ""
    return table


def corrections(table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return the labels of `aggregate`'s table or of the labels file as they now stand, and which changed.

    For yes and no the file has both `label` and `class`, and a change to either counts.
    """
    has_names = _class_columns(table).shape[1]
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
        # A row that was corrected before is not as issued, so only `as_saved` tells which column is new.
        renamed = written != as_names(table["as_saved"]) if "as_saved" in table else label == issued
        label = label.mask(renamed.fillna(False), by_name)
    return label, label.astype(object).fillna("") != issued
