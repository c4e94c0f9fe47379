"""A job of ratings on its way to scores and labels."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from .. import tables
from ..tables.ratings import as_numbers, is_share
from . import ratings
from .accuracy import rater_standings
from .blocs import find_blocs, sources

STEPS_OF_A_LONG_SCALE = 21


class RatedJob:
    """Canonical ratings, and `more` gold by item. `notes` tell the user what was decided."""

    def __init__(self, table: pd.DataFrame, more: pd.Series | None, *, plain: bool) -> None:
        self.notes, self.value, self.plain = list[str](), as_numbers(table["label"]), plain
        self.item, self.ids = pd.factorize(table["item"], sort=True)
        self.worker, self.names = pd.factorize(table["worker"], sort=True)
        self.gold = self._gold(table, more).reindex(self.ids).to_numpy()
        self.levels = np.unique(self.value)
        if len(self.levels) > tables.MAX_JUDGED_CLASSES:
            self.levels = np.linspace(self.levels[0], self.levels[-1], STEPS_OF_A_LONG_SCALE).round(9)
            self.notes.append(f"`label` takes the scores in {len(self.levels)} steps.")
        self.borders = (self.levels[1:] + self.levels[:-1]) / 2
        self.blocs = find_blocs(self.item, self.worker, self.value)
        self.source = sources(self.blocs, len(self.names))
        self.fit = ratings.fit(self.item, self.source[self.worker], self.value, plain=plain)
        self.basis = "majority" if plain else "model"
        self.used = set() if self.fit.plain else {"raters"}
        if np.isnan(self.fit.low).all():
            self.notes.append(
                "The scores have no interval, since no ordinary item has two raters. One rater's repeats "
                "show how steady that rater is, and not how far others would differ."
            )
        elif self.fit.plain and not plain:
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

    def _nearest(self, numbers: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.borders.round(9), numbers.round(9))

    def _chances(self, score: np.ndarray, error: np.ndarray) -> np.ndarray:
        """(item, level): the chance that endless raters' score is nearest that level, or else vote shares."""
        m = len(self.levels)
        if self.plain:
            tally = np.bincount(self.item * m + self._nearest(self.value), minlength=len(score) * m)
            chances = tally.reshape(-1, m) / np.bincount(self.item)[:, None]
        else:
            below = ndtr((self.borders - score[:, None]) / np.maximum(error, 1e-12)[:, None])
            chances = np.diff(below, prepend=0, append=1)
        sure = ~np.isnan(self.gold) | (np.isnan(error) & (not self.plain))
        chances[sure] = self._nearest(score[sure])[:, None] == np.arange(m)
        return chances

    def labels(self) -> pd.DataFrame:
        from_gold, fit = ~np.isnan(self.gold), self.fit
        ends = {name: np.where(from_gold, self.gold, getattr(fit, name)) for name in ("score", "low", "high")}
        names = tables.as_text(self.levels).tolist()
        chances = self._chances(ends["score"], fit.error)
        table = tables.label_table(chances, self._nearest(ends["score"]), names, self.ids)
        sureness = table.pop("probability").where(from_gold | self.plain | ~np.isnan(fit.error))
        for place, (name, column) in enumerate([*ends.items(), ("label_probability", sureness)], 1):
            table.insert(place, name, column)
        voted = pd.Index(names).take(self._nearest(fit.score))
        return table.assign(
            doubt=1 - sureness, votes=np.bincount(self.item), from_gold=from_gold, voted_label=voted
        )

    def workers(self) -> pd.DataFrame:
        """A row for each source of ratings."""
        source = self.source[self.worker]
        standing = rater_standings(self.item, source, self.value - self.fit.bias[source])
        return pd.DataFrame({"lean": self.fit.bias, "noise": self.fit.noise, "standing": standing})
