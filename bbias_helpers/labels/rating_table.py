"""From ratings to a table of scores, with the level of the scale that is nearest to each as its label.

A level is a rating that can be given, such as 3 on a scale from 1 to 5. A border is the point halfway between
two neighbouring levels. Gold is an item's known score. A bloc is a group of raters who agree too well to be
independent (`blocs.py`). `ratings.py` computes the scores themselves.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..tables import MAX_JUDGED_CLASSES, Votes, as_text, one_per_item
from ..tables.ratings import about_scales, as_numbers, is_share, scale_tops
from . import ratings
from .blocs import find_blocs, sources
from .inputs import GOLD_IS_A_SHARE
from .majority import vote_counts
from .result import Labels, table_of

# Ratings with too many different values to list are given this many evenly spaced levels.
STEPS_OF_A_LONG_SCALE = 21


def _gold(votes: Votes, more: pd.Series | None) -> np.ndarray:
    """Return each item's gold as a number, or NaN, from the judgments and from any `more` gold by item."""
    rows = votes.table.reindex(columns=["item", "gold"]).assign(file="the judgments")
    if more is not None:
        given = {"item": more.index, "gold": as_numbers(more.rename("gold")), "file": "`gold`"}
        rows = pd.concat([rows, pd.DataFrame(given)])
    return one_per_item(rows, "gold", "Keep one.").reindex(votes.ids).to_numpy(float)


def _nearest_level(scores: np.ndarray, borders: np.ndarray) -> np.ndarray:
    """Return the index of the level that is nearest to each score.

    Scores that lie exactly on a border, such as 2.5, are rounded up and down in turn, so that the labels are
    not shifted in one direction.
    """
    scores = scores.round(9)
    halfway = np.flatnonzero(np.isin(scores, borders))
    in_turn = halfway[np.argsort(scores[halfway], kind="stable")]
    level = np.searchsorted(borders, scores)
    level[in_turn[::2]] += 1
    return level


def score_items(votes: Votes, more_gold: pd.Series | None, *, plain: bool) -> Labels:
    """Return `aggregate`'s table for ratings. Gold replaces the scores of its items.

    With `plain`, each score is the mean of its ratings, and the levels' probabilities are their shares of the
    ratings. Otherwise they are the chances that the true score is nearest to each level.
    """
    notes = about_scales(votes.table)
    gold = _gold(votes, more_gold)
    if is_share(gold, votes.label):
        notes.append(GOLD_IS_A_SHARE)
        gold = gold * np.nan
    from_gold = np.isfinite(gold)
    levels = np.unique(votes.label)
    if len(levels) > MAX_JUDGED_CLASSES:
        levels = np.linspace(levels[0], levels[-1], STEPS_OF_A_LONG_SCALE).round(9)
        notes.append(f"`label` takes the scores in {STEPS_OF_A_LONG_SCALE} steps.")
    borders = ((levels[1:] + levels[:-1]) / 2).round(9)

    blocs = find_blocs(votes)
    count_alike = plain or not all(bloc.proven for bloc in blocs)
    fit = ratings.fit(votes.merged(sources(blocs, votes)), plain=count_alike)
    if np.isnan(fit.low).all():
        notes.append(
            "The scores have no interval, since no ordinary item has two raters. One rater's repeats "
            "show how steady that rater is, and not how far others would differ."
        )
    elif fit.plain and not count_alike:
        notes.append("The scores are plain means, since the raters hardly differ.")

    voted = _nearest_level(fit.score, borders)
    n_votes = np.bincount(votes.item)
    if plain:
        counts = vote_counts(replace(votes, label=borders.searchsorted(votes.label), n_classes=len(levels)))
        chances = counts / n_votes
    else:
        below = ndtr((borders[:, None] - fit.score) / fit.standard_error.clip(1e-12))
        chances = np.diff(below, axis=0, prepend=0, append=1)
    # A score with no interval has all its chance on one level, and an unknown doubt.
    unknown = np.isnan(chances).any(axis=0)
    chances[:, unknown] = np.eye(len(levels))[:, voted[unknown]]
    gold_level = np.where(from_gold, _nearest_level(gold, borders), -1)
    table = table_of(votes, as_text(levels).tolist(), chances, voted, gold_level)
    table.loc[unknown & ~from_gold, ["label_probability", "doubt"]] = np.nan
    for name in ("high", "low", "score"):
        table.insert(1, name, np.where(from_gold, gold, getattr(fit, name)))
    tops = scale_tops(votes.table)
    if np.ptp(tops):
        table.insert(table.columns.get_loc("doubt"), "scale_top", np.bincount(votes.item, tops) / n_votes)
    used = set() if fit.plain else {"raters"}
    return Labels(table, notes, basis="majority" if plain else "model", used=used, blocs=blocs)
