"""One label for each item, from its votes, its gold and its features."""

from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..reading.frames import reshaped
from ..tables import DataError, some
from ..tables.checks import check
from ..tables.ratings import could_be_codes
from .blocs import Bloc
from .class_aggregator import ClassAggregator, class_aggregator
from .inputs import read_votes
from .majority import vote_counts
from .rating_aggregator import RatingAggregator
from .result import Labels

MOST_NAMED = 50  # members of a bloc, in a note


def _usable_gold(gold: Any, ids: pd.Series, features: pd.DataFrame | None = None) -> pd.Series | None:
    """Return the part of the `gold` argument that is about the items with these `ids`, or with features."""
    if gold is None:
        return None
    gold = tables.by_item(gold, "gold")
    if isinstance(gold, pd.DataFrame):
        if "gold" not in gold:
            raise DataError("`gold` must be a Series by item id, or a table with a `gold` column.")
        gold = gold["gold"]
    gold = gold.dropna()
    if gold.empty:
        return None
    usable = tables.among(gold.index, ids)
    if features is not None:
        usable |= tables.among(gold.index, tables.by_item(features, "features").index)
    if not usable.any():
        raise DataError(f"No id in `gold` ({some(gold.index)}) is an item ({some(ids.unique())}).")
    return gold[usable]


def _about_bloc(bloc: Bloc, votes: tables.Votes, basis: str) -> str:
    """Return a note that names a bloc's members, and says how they were counted."""
    names = some(votes.names[bloc.members], MOST_NAMED)
    about = "whether a rating is above the average" if votes.is_rated else "the answer"
    alike = (
        f"Two of them agree on {about} for {1 - bloc.inside:.0%} of the items, and with the other workers "
        f"for {1 - bloc.across:.0%}"
    )
    if not bloc.proven:
        return (
            f"{names} agree unusually well. {alike}. They may be more careful than the others, or make the "
            "same mistakes, so every worker counts alike. If they are runs of one model, give them one name."
        )
    counted = "A majority vote counts each of them" if basis == "majority" else "They count as one voter"
    return (
        f"{len(bloc.members):,} workers form a bloc: {names}. {alike}. "
        f"They also stay together where the others are against them. {counted}. "
        "They may paste one chatbot's answers, be runs of one model, or know something that the others "
        "do not, so read some of their answers before you reject any work."
    )


def aggregate(
    judgments: pd.DataFrame,
    *,
    features: pd.DataFrame | None = None,
    gold: pd.Series | None = None,
    method: str = "dawid-skene",
    page_term: bool = False,
    page_model: bool = False,
    scale: str | None = None,
) -> Labels:
    """The best label for each judged item, by Dawid and Skene's model with the changes in the manual.

    In a crowd, workers who answer from one source, as by pasting a chatbot's answers, count as one. So do a
    worker's repeats. Where votes cannot tell who is right, as is common in a small team, the labels are a
    majority vote unless gold tells.

    Parameters
    ----------
    judgments : DataFrame
        Where it has a `group`, an item's prior leans toward the labels of the rest of its group.
        A table with a column for each annotator is reshaped, as by `read_judgments`.
    features : DataFrame, optional
        They offer a classifier as the prior, which is used if held-out answers support it.
    gold : Series, optional
        By item. With the judgments' own gold, it fixes its items' labels and informs the worker estimates.
        Drop that column to withhold it.
    method : {"dawid-skene", "majority"}
        The second gives vote shares and plain means. A tie goes to the class with most votes overall, then
        to the first by name.
    page_term : bool
        Lets each vote lean with the worker's other answers on its page, if held-out answers support that.
    page_model : bool
        Takes out a strong effect of the other items or of the slot, and needs `features`. It is only for
        pages that were filled and ordered without knowing the classes, as `select_batches` does. On a file
        sorted by class, it would take the order for an effect.
    scale : {"classes", "rating"}, optional
        Ratings get a `score` with a 95% interval (`low`, `high`), and `label` is the level nearest to it.
        By default the answers tell. Whole numbers that look like ratings may still be ordered classes, so
        they then get the score beside the `label` and the probabilities of classes.

    Returns
    -------
    DataFrame
        By item, in the judgments' order: `label`, `probability` of a 1, `doubt`, `votes`, `from_gold`, and
        `voted_label`, the label that the votes alone give. Class names have `label_probability` and a
        `p_<class>` each in place of `probability`. Any marks of a `test_question` are kept. `doubt` is the
        model's own chance that `label` is wrong: rank items by it, and do not take its mean for an error
        rate. `attrs["notes"]` says what was decided, and names any bloc. `summary()` gives it in words.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> answers = {"ann": [1, 1, 0, 0], "bo": [1, 1, 0, 0], "cy": [1, 0, 0, 0]}
    >>> judgments = pd.DataFrame(answers, list("abcd")).stack().rename_axis(["item", "worker"])
    >>> judgments = judgments.reset_index(name="label")
    >>> bb.aggregate(judgments)["label"].to_dict()
    {'a': 1, 'b': 1, 'c': 0, 'd': 0}
    """
    judgments, notes = reshaped(judgments)
    check(method=method)
    votes = read_votes(judgments, scale)
    if (page_term or page_model) and not tables.is_binary(votes.table["label"]):
        raise DataError("`page_term` and `page_model` need labels that are 0 and 1. Set `positive`.")
    if page_model and features is None:
        raise DataError("`page_model` needs `features`. Give them, or use `page_term` alone.")

    def as_classes(votes: tables.Votes) -> tuple[pd.DataFrame, ClassAggregator]:
        job = class_aggregator(votes, _usable_gold(gold, votes.table["item"], features))
        if method == "majority":
            return job.labels(vote_counts(job.votes)), job
        classifier = None if features is None else job.classifier_on(features)
        return job.labels(job.posterior(classifier, page_term, page_model)), job

    job: ClassAggregator | RatingAggregator
    if not votes.is_rated:
        labels, job = as_classes(votes)
    else:
        job = RatingAggregator(votes, _usable_gold(gold, votes.table["item"]), plain=method == "majority")
        labels = job.labels()
        if scale is None:
            notes.append(
                "The answers look like ratings, so each item has a `score`. Set `scale` to decide yourself."
            )
        if scale is None and could_be_codes(np.r_[votes.label, job.gold]):
            by_class, classes = as_classes(tables.as_votes(judgments))
            # Where the model for classes gives way to a vote, the level nearest the score does better.
            if not classes.why_a_vote:
                notes += job.notes
                notes.append("`label` is the likeliest answer, and may not be the nearest the score.")
                labels = by_class.join(labels.filter(["score", "low", "high", "scale_top"]))
                classes.used |= job.used
                job = classes

    n_ties = 0
    if isinstance(job, ClassAggregator) and job.basis == "majority":
        counts = vote_counts(job.votes)
        is_tie = (counts == counts.max(axis=0)).sum(axis=0) > 1
        n_ties = (is_tie & ~labels["from_gold"]).sum()
    tests = judgments["item"][tables.flags_in(judgments, "test_question")]
    if len(tests):
        labels["test_question"] = tables.among(labels.index, tests)
    as_first_named = pd.unique(tables.places(judgments["item"].unique(), labels.index))
    return Labels(
        labels.take(as_first_named),
        notes + [_about_bloc(bloc, job.votes, job.basis) for bloc in job.blocs] + job.notes,
        basis=job.basis,
        n_ties=n_ties,
        used=job.used,
        why_a_vote=job.why_a_vote,
        blocs=[votes.names[bloc.members].tolist() for bloc in job.blocs if bloc.proven],
    )
