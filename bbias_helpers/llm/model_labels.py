"""A model's labels for a whole file, beside the user's own."""

import pandas as pd

from ..labels import aggregate
from ..markup import Answer
from ..tables import ResultTable, count, has
from ..tables.corrections import YOU
from .model import LanguageModel
from .trial_advice import about_scores
from .trial_errors import scores_against_gold


class ModelLabels(ResultTable):
    """The result of `PageSizeTrial.label_all`: a table by item, in the items' order.

    `label` is your own label if the item has one, or else the model's, or else blank. The model's label is
    its commonest answer, or its middle rating. `votes` counts its answers. If you gave labels, the model's
    are in `model_label`, and `labelled_by` says whose each `label` is.

    Attributes
    ----------
    judgments : DataFrame
        The model's answers, with their pages.
    is_finished : bool
        Whether no page waits for another run.
    can_be_checked : bool
        Whether a check sample would measure the model: it has finished, and some labels are its own.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> items = pd.DataFrame({"item": ["a", "b"], "text": ["win a prize", "hello"]})
    >>> def finds_win(texts):
    ...     return ["win" in text for text in texts]
    >>> model = bb.LanguageModel(items, question="Is it spam?", model=finds_win, progress=False)
    >>> bb.PageSizeTrial(model, items).run().label_all()["label"].to_dict()
    {'a': 1, 'b': 0}
    """

    _metadata = ("notes", "judgments", "is_finished", "can_be_checked")

    def summary(self) -> Answer:
        """Say how many items have labels, and why the others have none."""
        unfinished = "" if self.is_finished else "Run again to finish the labelling, before you check it."
        lead = f"{self['label'].count():,} of {len(self):,} items are now labelled."
        return Answer(lead, *self.notes, unfinished)


def model_labels(model: LanguageModel, judgments: pd.DataFrame, items: pd.DataFrame) -> ModelLabels:
    """Return a label for each of the `items`, from the `judgments` (answers) that the `model` has just given.

    If the items have a column `own`, it holds the user's labels, and those take the place of the model's.
    """
    notes = model.notes(model.pages)
    n_blank = len(items) - len(model.with_text(items))
    if n_blank:
        notes.append(f"The text is blank on {count(n_blank, 'item')}.")
    answers = judgments.groupby("item")["label"]
    if judgments.empty:
        voted = answers.first()
    elif model.levels is None:
        voted = aggregate(judgments, method="majority", scale="classes")["label"]
    else:
        voted = answers.median()
    given = items.set_index("item")
    voted = voted.convert_dtypes().reindex(given.index)
    votes = answers.size().reindex(given.index, fill_value=0)
    table = pd.DataFrame({"label": voted, "votes": votes, "text": given["text"]})
    by_model = voted.notna()

    if has(given, "own"):
        own = given["own"]
        notes.append(f"Your own {own.count():,} are kept in `label`, and the model's are in `model_label`.")
        both = given.assign(label=voted)[["label", "gold"]].dropna()
        if len(both) and model.levels is None:
            notes.append(f"The model agrees with {sum(both['label'] == both['gold']):,} of {len(both):,}.")
        elif len(both):
            notes.append(about_scores(scores_against_gold(both), len(both)))
        table["label"] = own.astype(object).where(own.notna(), voted.astype(object)).convert_dtypes()
        table["model_label"] = voted
        table["labelled_by"] = by_model.map({True: model.name}).mask(own.notna(), YOU)
        by_model &= own.isna()

    is_finished = not model.pages["status"].isin(["not asked", "no reply"]).any()
    return ModelLabels(
        table,
        notes,
        judgments=judgments.merge(items.drop(columns="own", errors="ignore")),
        is_finished=is_finished,
        can_be_checked=is_finished and by_model.any(),
    )
