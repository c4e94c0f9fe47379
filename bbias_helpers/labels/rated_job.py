"""A job of ratings on its way to scores and labels."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from .. import tables
from ..tables.ratings import about_scales, as_numbers, is_share, scale_tops
from . import ratings
from .blocs import find_blocs, sources

STEPS_OF_A_LONG_SCALE = 21


class RatedJob:
    """Canonical ratings, and `more` gold by item. `notes` tell the user what was decided."""

    def __init__(self, judgments: tables.Numbered, more: pd.Series | None, *, plain: bool) -> None:
        table, self.item, self.ids, self.worker, self.names = judgments
        self.notes = about_scales(table)
        self.value = as_numbers(table["label"])
        self.scale_top = scale_tops(table)
        self.plain = plain
        self.gold = self._gold(table, more).reindex(self.ids).to_numpy()
        self.levels = np.unique(self.value)
        if len(self.levels) > tables.MAX_JUDGED_CLASSES:
            self.levels = np.linspace(self.levels[0], self.levels[-1], STEPS_OF_A_LONG_SCALE).round(9)
            self.notes.append(f"`label` takes the scores in {STEPS_OF_A_LONG_SCALE} steps.")
        self.borders = ((self.levels[1:] + self.levels[:-1]) / 2).round(9)
        self.blocs = find_blocs(self.item, self.worker, self.value)
        self.source = sources(self.blocs, len(self.names))
        counted_alike = plain or not all(bloc.proven for bloc in self.blocs)
        self.fit = ratings.fit(self.item, self.source[self.worker], self.value, plain=counted_alike)
        self.basis = "majority" if plain else "model"
        self.used = set() if self.fit.plain else {"raters"}
        if np.isnan(self.fit.low).all():
            self.notes.append(
                "The scores have no interval, since no ordinary item has two raters. One rater's repeats "
                "show how steady that rater is, and not how far others would differ."
            )
        elif self.fit.plain and not counted_alike:
            self.notes.append("The scores are plain means, since the raters hardly differ.")

    def _gold(self, table: pd.DataFrame, more: pd.Series | None) -> pd.Series:
        """By item, if it is on the ratings' scale."""
        known = table.reindex(columns=["item", "gold"]).assign(file="the judgments")
        if more is not None:
            given = {"item": more.index, "gold": as_numbers(more.rename("gold")), "file": "`gold`"}
            known = pd.concat([known, pd.DataFrame(given)])
        known = tables.one_per_item(known, "gold", "Keep one.").astype(float)
        if is_share(known.to_numpy(), self.value):
            self.notes.append("The gold was not used: it runs from 0 to 1, and the ratings do not.")
            return known[:0]
        return known

    def _nearest(self, scores: np.ndarray) -> np.ndarray:
        """The place of the level nearest each score. Scores halfway between two go up and down in turn."""
        scores = scores.round(9)
        halfway = np.flatnonzero(np.isin(scores, self.borders))
        in_turn = halfway[np.argsort(scores[halfway], kind="stable")]
        level = np.searchsorted(self.borders, scores)
        level[in_turn[::2]] += 1
        return level

    def _chances(self) -> np.ndarray:
        """(item, level): the chance that endless raters' score is nearest that level, or else vote shares."""
        if self.plain:
            tally = np.zeros((len(self.ids), len(self.levels)))
            np.add.at(tally, (self.item, np.searchsorted(self.borders, self.value)), 1)
            return tally / tally.sum(axis=1, keepdims=True)
        below = ndtr((self.borders - self.fit.score[:, None]) / np.maximum(self.fit.error, 1e-12)[:, None])
        return np.diff(below, prepend=0, append=1)

    def labels(self) -> pd.DataFrame:
        from_gold = ~np.isnan(self.gold)
        voted = self._nearest(self.fit.score)
        level = np.where(from_gold, self._nearest(self.gold), voted)
        chances = self._chances()
        unknown = np.isnan(chances).any(axis=1) & ~from_gold
        chances[from_gold | unknown] = np.eye(len(self.levels))[level[from_gold | unknown]]
        names = tables.as_text(self.levels).tolist()
        table = tables.label_table(chances, level, names, self.ids)
        table.insert(1, "label_probability", table.pop("probability").mask(unknown))
        for place, name in enumerate(["score", "low", "high"], 1):
            table.insert(place, name, np.where(from_gold, self.gold, getattr(self.fit, name)))
        if np.ptp(self.scale_top):
            table["scale_top"] = np.bincount(self.item, self.scale_top) / np.bincount(self.item)
        return table.assign(
            doubt=1 - table["label_probability"],
            votes=np.bincount(self.item),
            from_gold=from_gold,
            voted_label=pd.Index(names).take(voted),
        )
