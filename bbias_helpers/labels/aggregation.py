"""One label for each item, from its votes, its gold and its features.

`aggregate` hands answers that are classes to `class_aggregator.py`, and ratings to `rating_table.py`. Gold is
a label that is known to be right. A bloc is a group of workers who agree more than independent workers would
(`blocs.py`). It is "proven" if its members are shown to share their errors.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..reading.frames import reshaped
from ..tables import (
    MAX_JUDGED_CLASSES,
    DataError,
    Votes,
    among,
    as_votes,
    by_item,
    classes_of,
    flags_in,
    gold_of,
    is_binary,
    places,
    some,
)
from ..tables.checks import check
from ..tables.ratings import could_be_codes
from .blocs import Bloc
from .class_aggregator import ClassAggregator
from .inputs import read_votes
from .majority import vote_counts
from .rating_table import score_items
from .result import Labels

MOST_NAMED = 50  # members of a bloc, in a note


def _usable_gold(gold: Any, ids: pd.Index, features: pd.DataFrame | None = None) -> pd.Series | None:
    """Return the part of the `gold` argument that is about the items with these `ids`, or with features."""
    if gold is None:
        return None
    gold = by_item(gold, "gold")
    if isinstance(gold, pd.DataFrame):
        if "gold" not in gold:
            raise DataError("`gold` must be a Series by item id, or a table with a `gold` column.")
        gold = gold["gold"]
    gold = gold.dropna()
    if gold.empty:
        return None
    if features is not None:
        ids = ids.append(by_item(features, "features").index)
    usable = gold[among(gold.index, ids)]
    if usable.empty:
        raise DataError(f"No id in `gold` ({some(gold.index)}) is an item ({some(ids)}).")
    return usable


def _about_bloc(bloc: Bloc, votes: Votes, basis: str) -> str:
    """Return a note that names a bloc's members, and says how they were counted.

    `basis` is `Labels.basis`, which is "majority" if the labels came from a plain majority vote.
    """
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
    """Give each item one label from its votes, with more weight on the workers who are more reliable.

    The method is a form of Dawid and Skene's model. In a crowd, workers who answer from one source, as by
    pasting a chatbot's answers, count as one. So do a worker's repeats. Where votes cannot tell who is right,
    as is common in a small team, the labels are a majority vote unless there is gold to tell.

    Parameters
    ----------
    judgments : DataFrame
        One row for each answer. Where the table has a `group`, an item's prior leans toward the labels of
        the rest of its group. A table with a column for each annotator is reshaped, as by `read_judgments`.
    features : DataFrame, optional
        Numbers by item. A classifier on them gives each item's prior, if held-out answers show that it helps.
    gold : Series, optional
        Known labels by item, beside any `gold` column of the judgments. Gold replaces its items' labels, and
        helps to judge the workers. To withhold the judgments' own gold, drop that column.
    method : {"dawid-skene", "majority"}
        "majority" gives vote shares and plain means. A tie goes to the class with most votes overall, and
        then to the first by name.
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
    Labels
        A DataFrame by item, in the judgments' order.

        - `label`, and `probability`: the chance that the label should be 1. Class names have
          `label_probability` and a `p_<class>` for each class in place of `probability`.
        - `doubt`: the model's own chance that `label` is wrong. Rank items by it, and do not take its mean
          for an error rate.
        - `votes`: how many the item has.
        - `from_gold`: whether gold gave the label. `voted_label` is the label that the votes alone give.
        - `test_question`, if the judgments mark any.

        `attrs["notes"]` says what was decided, and names any bloc. `summary()` puts the table in words.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> answers = pd.DataFrame({"w1": [1, 1, 0, 0], "w2": [1, 1, 0, 0], "w3": [1, 0, 0, 0]}, list("abcd"))
    >>> judgments = bb.read_judgments(answers, layout="wide")
    >>> bb.aggregate(judgments)["label"].to_dict()
    {'a': 1, 'b': 1, 'c': 0, 'd': 0}
    """
    judgments, notes = reshaped(judgments)
    check(method=method)
    votes = read_votes(judgments, scale)
    if (page_term or page_model) and not is_binary(votes.table["label"]):
        raise DataError("`page_term` and `page_model` need labels that are 0 and 1. Set `positive`.")
    if page_model and features is None:
        raise DataError("`page_model` needs `features`. Give them, or use `page_term` alone.")

    def as_classes(votes: Votes) -> Labels:
        """Aggregate the votes as classes."""
        known = gold_of(votes.table, _usable_gold(gold, votes.ids, features), "`gold`")
        classes = classes_of(votes.table["label"], known, limit=MAX_JUDGED_CLASSES)
        job = ClassAggregator(votes, known, classes)
        if method == "majority":
            return job.labels(vote_counts(job.votes))
        return job.labels(job.posterior(job.classifier_on(features), page_term, page_model))

    if votes.is_rated:
        labels = score_items(votes, _usable_gold(gold, votes.ids), plain=method == "majority")
    else:
        labels = as_classes(votes)
    if votes.is_rated and scale is None:
        notes.append(
            "The answers look like ratings, so each item has a `score`. Set `scale` to decide yourself."
        )
        # Whole numbers may be ordered classes. But the level nearest the score is better than a mere vote.
        if could_be_codes(np.append(votes.label, labels["score"][labels["from_gold"]])):
            class_votes = as_votes(judgments)
            by_class = as_classes(class_votes)
            if not by_class.why_a_vote:
                notes += [
                    *labels.notes,
                    "`label` is the likeliest answer, and may not be the nearest the score.",
                ]
                scores = labels.filter(["score", "low", "high", "scale_top"])
                by_class[scores.columns] = scores
                by_class.used |= labels.used
                labels = by_class
                votes = class_votes

    labels.notes[:0] = notes + [_about_bloc(bloc, votes, labels.basis) for bloc in labels.blocs]
    tests = judgments["item"][flags_in(judgments, "test_question")]
    if len(tests):
        labels["test_question"] = among(labels.index, tests)
    # The labels are sorted by id. Put them in the order in which the judgments first name the items.
    as_first_named = places(labels.index, judgments["item"].unique()).argsort()
    facts = {name: getattr(labels, name) for name in Labels._metadata}
    return Labels(labels.take(as_first_named), **facts)
