"""From ratings to a table of scores, with the level of the scale that is nearest to each as its label."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

from .. import tables
from ..tables.ratings import about_scales, as_numbers, is_share, scale_tops
from . import ratings
from .blocs import find_blocs, sources
from .inputs import GOLD_IS_A_SHARE
from .majority import vote_counts

STEPS_OF_A_LONG_SCALE = 21


def _nearest_level(scores: np.ndarray, borders: np.ndarray) -> np.ndarray:
    """Return the place of the level nearest each score. Scores on a border go up and down in turn."""
    scores = scores.round(9)
    halfway = np.flatnonzero(np.isin(scores, borders))
    in_turn = halfway[np.argsort(scores[halfway], kind="stable")]
    level = np.searchsorted(borders, scores)
    level[in_turn[::2]] += 1
    return level


class RatingAggregator:
    """Fits the raters of one job, and keeps the same record as `ClassAggregator` of what it decided.

    Parameters
    ----------
    votes : Votes
    more_gold : Series or None
        By item, beside the judgments' own.
    plain : bool
        Whether each score is to be the plain mean of its ratings.
    """

    why_a_vote = ""

    def __init__(self, votes: tables.Votes, more_gold: pd.Series | None, *, plain: bool) -> None:
        self.votes = votes
        self.notes = about_scales(votes.table)
        self.gold = self._gold(more_gold).reindex(votes.ids).to_numpy()
        self.levels = np.unique(votes.label)
        if len(self.levels) > tables.MAX_JUDGED_CLASSES:
            self.levels = np.linspace(self.levels[0], self.levels[-1], STEPS_OF_A_LONG_SCALE).round(9)
            self.notes.append(f"`label` takes the scores in {STEPS_OF_A_LONG_SCALE} steps.")
        self.blocs = find_blocs(votes)
        counted_alike = plain or not all(bloc.proven for bloc in self.blocs)
        self.fit = ratings.fit(votes.merged(sources(self.blocs, votes)), plain=counted_alike)
        self.basis = "majority" if plain else "model"
        self.used = set() if self.fit.plain else {"raters"}
        if np.isnan(self.fit.low).all():
            self.notes.append(
                "The scores have no interval, since no ordinary item has two raters. One rater's repeats "
                "show how steady that rater is, and not how far others would differ."
            )
        elif self.fit.plain and not counted_alike:
            self.notes.append("The scores are plain means, since the raters hardly differ.")

    def _gold(self, more: pd.Series | None) -> pd.Series:
        """Return the gold by item, or none of it if it is not on the ratings' scale."""
        known = self.votes.table.reindex(columns=["item", "gold"]).assign(file="the judgments")
        if more is not None:
            given = {"item": more.index, "gold": as_numbers(more.rename("gold")), "file": "`gold`"}
            known = pd.concat([known, pd.DataFrame(given)])
        known = tables.one_per_item(known, "gold", "Keep one.").astype(float)
        if is_share(known.to_numpy(), self.votes.label):
            self.notes.append(GOLD_IS_A_SHARE)
            return known[:0]
        return known

    def _chances(self, borders: np.ndarray) -> np.ndarray:
        """Return (items, levels): the chance that the true score is nearest each level, or vote shares."""
        if self.basis == "majority":
            level = np.searchsorted(borders, self.votes.label)
            counts = vote_counts(replace(self.votes, label=level, n_classes=len(self.levels)))
            return (counts / counts.sum(axis=0)).T
        below = ndtr((borders - self.fit.score[:, None]) / self.fit.standard_error.clip(1e-12)[:, None])
        return np.diff(below, prepend=0, append=1)

    def labels(self) -> pd.DataFrame:
        """Return `aggregate`'s table. Gold replaces the scores of its items."""
        votes = self.votes
        borders = ((self.levels[1:] + self.levels[:-1]) / 2).round(9)
        from_gold = ~np.isnan(self.gold)
        voted = _nearest_level(self.fit.score, borders)
        level = np.where(from_gold, _nearest_level(self.gold, borders), voted)
        chances = self._chances(borders)
        unknown = np.isnan(chances).any(axis=1) & ~from_gold
        fixed = from_gold | unknown
        chances[fixed] = np.eye(len(self.levels))[level[fixed]]

        names = tables.as_text(self.levels).tolist()
        table = tables.label_table(chances, level, names, votes.ids)
        table.insert(1, "label_probability", table.pop("probability").mask(unknown))
        for name in ("high", "low", "score"):
            table.insert(1, name, np.where(from_gold, self.gold, getattr(self.fit, name)))
        n_votes = np.bincount(votes.item)
        tops = scale_tops(votes.table)
        if np.ptp(tops):
            table["scale_top"] = np.bincount(votes.item, tops) / n_votes
        return table.assign(
            doubt=1 - table["label_probability"],
            votes=n_votes,
            from_gold=from_gold,
            voted_label=pd.Index(names).take(voted),
        )
