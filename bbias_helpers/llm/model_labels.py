"""A model's labels for a whole file, beside the user's own."""

import pandas as pd

from ..labels import aggregate
from ..markup import Answer
from ..tables import ResultTable, count, has
from ..tables.corrections import YOU
from .advice import as_a_judge
from .losses import against_gold
from .model import LanguageModel


class ModelLabels(ResultTable):
    """By item, its `label`: the user's own if there is one, or else the model's, or else blank.

    The model's is its commonest answer, or its middle rating. The items keep their order.

    Attributes
    ----------
    judgments : DataFrame
        The model's answers, with their pages.
    is_finished : bool
        Whether no page waits for another run.
    """

    _metadata = ("notes", "judgments", "is_finished")

    @classmethod
    def of(cls, model: LanguageModel, judgments: pd.DataFrame, items: pd.DataFrame) -> "ModelLabels":
        """From the `judgments` that the `model` has just given."""
        notes = model.notes(model.pages)
        n_blank = len(items) - len(model.with_text(items))
        if n_blank:
            notes.append(f"The text is blank on {count(n_blank, 'item')}.")
        by_item = judgments.groupby("item")["label"]
        if judgments.empty:
            voted = by_item.first()
        elif model.levels is None:
            voted = aggregate(judgments, method="majority", scale="classes")["label"]
        else:
            voted = by_item.median()
        about = items.set_index("item")
        table = pd.DataFrame({"label": voted.convert_dtypes(), "votes": by_item.size()}).reindex(about.index)
        table = table.assign(votes=table["votes"].fillna(0).astype(int), text=about["text"])
        if has(about, "own"):
            own = about["own"]
            notes.append(
                f"Your own {own.count():,} are kept in `label`, and the model's are in `model_label`."
            )
            both = table.join(about["gold"]).dropna(subset=["label", "gold"])
            if len(both):
                agrees = f"The model agrees with {(both['label'] == both['gold']).sum():,} of {len(both):,}."
                notes.append(agrees if model.levels is None else as_a_judge(against_gold(both), len(both)))
            table = table.assign(
                label=own.astype(object).where(own.notna(), table["label"].astype(object)).convert_dtypes(),
                model_label=table["label"],
                labelled_by=pd.Series(model.name, own.index)
                .where(table["label"].notna())
                .mask(own.notna(), YOU),
            )
        is_finished = not model.pages["status"].isin(["not asked", "no reply"]).any()
        judgments = judgments.merge(items.drop(columns="own", errors="ignore"))
        return cls(table, notes, judgments=judgments, is_finished=is_finished)

    @property
    def can_be_checked(self) -> bool:
        """Whether a check sample would measure the model: it has finished, and some labels are its own."""
        return self.is_finished and (self["label"].notna() & (self.get("labelled_by") != YOU)).any()

    def summary(self) -> Answer:
        """How many items have labels, and why the others have none."""
        unfinished = "" if self.is_finished else "Finish the labelling before you check the labels."
        lead = f"{self['label'].count():,} of {len(self):,} items are now labelled."
        return Answer(lead, *self.notes, unfinished)
