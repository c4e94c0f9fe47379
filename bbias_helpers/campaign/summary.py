"""A campaign in words: whether to go on, how good its classifier is, and what to do next."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..markup import Answer, Skipped
from ..tables import class_key
from .quality import FEWEST_CHECKED, WORTHWHILE, Quality

if TYPE_CHECKING:
    from .campaign import Campaign


def _range(figures: pd.Series, name: str) -> str:
    return "{:.0f}% ({:.0f} to {:.0f})".format(*100 * figures[[name, f"{name}_low", f"{name}_high"]])


def _precision_and_recall(quality: Quality, threshold: float) -> str:
    figures = quality.at(threshold)
    if np.isnan(figures["precision"]):
        return "none of the items held back is given this class."
    return f"precision is {_range(figures, 'precision')} and recall {_range(figures, 'recall')}."


def _for_precision(quality: Quality, wanted: float) -> str:
    threshold = quality.threshold_for(wanted)
    if threshold is None:
        return f"No threshold is yet likely to give {wanted:.0%} precision."
    recall = _range(quality.at(threshold), "recall")
    return f"With `wanted_precision` {wanted:g}, the classifier will likely reach that, with recall {recall}."


class Summary(Answer):
    """The result of `Campaign.summary`. It shows as a paragraph."""

    def __init__(self, campaign: "Campaign", labels: pd.DataFrame) -> None:
        self._campaign = campaign
        self._settings = campaign.settings
        self._quality = campaign.quality()
        self._threshold = campaign.threshold()
        classes = self._settings.classes
        if len(classes) == 2:  # only the sought class is told of
            self._quality = {name: one for name, one in self._quality.items() if name == campaign.sought()}
            if campaign.sought() == classes[0]:
                self._threshold = round(1 - self._threshold, 8)
        basis = labels["basis"].value_counts()
        super().__init__(
            *self._worth_going_on(),
            *self._how_good(),
            f"So far {labels['votes'].sum():,} votes are spent.",
            f"Of {len(labels):,} items, {basis.get('gold', 0):,} have gold, {basis.get('votes', 0):,} have "
            f"labels from votes, and {basis.get('classifier', 0):,} have predictions.",
        )

    def _worth_going_on(self) -> list[str]:
        gains = [one.gain for one in self._quality.values() if one.gain is not None]
        if not gains:
            is_running = self._settings.check_share and self._campaign.progress()["votes_awaited"].any()
            return ["Too early to say when to stop." if is_running else "The campaign:"]
        gain = max(float(np.mean(gains)), 0)
        since = (
            f"Its average precision has risen by about {gain:.1f} points since it had a third of its labels."
        )
        if gain >= WORTHWHILE:
            return ["Another round is worth its votes.", "The classifier is still improving.", since]
        return ["You can stop.", "The classifier has nearly stopped improving.", since]

    def _how_good(self) -> list[str]:
        """The saved classifier's quality, and what that rests on."""
        if not self._quality:
            return []
        settings = self._settings
        said = ["With the saved classifier, on new items:"]
        for name, quality in self._quality.items():
            said.append(f"For {name!r}, {_precision_and_recall(quality, self._threshold)}")
        wanted = settings.wanted_precision
        if wanted and quality.threshold_for(wanted) is None:
            said.append(f"{_for_precision(quality, wanted)} The saved one is the surest so far.")
        if wanted and not (settings.precision_for or settings.coding.binary):
            said.append(f"`wanted_precision` is taken to be for {name!r}. If not, set `precision_for`.")
        said.append(f"The figures rest on {quality.checked:,} checked items.")
        if quality.lone:
            said.append("Those have one vote each, so the figures measure agreement with that vote.")
        if self._campaign.reserve()["round"].min() > 2:
            said.append("The check began late, among items easier than those already sent, so it flatters.")
        return said

    def _why_unmeasured(self) -> str:
        if not self._settings.check_share:
            return (
                "This campaign has no check sample. To start one, set `check_share` to 0.2 in campaign.json."
            )
        if self._campaign.reserve().empty:
            return "No items are held back for checks. That takes a new round, and 200 items in the pool."
        return (
            f"The classifier can be measured once {FEWEST_CHECKED} items of the check sample have answers. "
            "Near-copies of each other count once, and near-copies of training items do not count."
        )

    def by_round(self) -> Any:
        """Each class's precision and recall by round, in percent, or a note on why there are none yet."""
        if not self._quality:
            return Skipped(self._why_unmeasured())
        tables = {name: one.by_round(self._threshold) for name, one in self._quality.items()}
        table = pd.concat(tables, names=["class"])
        return table.assign(**100 * table.drop(columns=["votes", "trained"]))

    def at(self, label: str, threshold: float) -> str:
        """The precision and recall of one of two classes at another `threshold`, in a sentence."""
        for name, quality in self._campaign.quality().items():
            if class_key(name) == class_key(label):
                return f"Above a probability of {threshold:.2f}, {_precision_and_recall(quality, threshold)}"
        return (
            f"The check sample measures {self._campaign.sought()!r}."
            if self._quality
            else self._why_unmeasured()
        )

    def about_thresholds(self) -> list[str]:
        """What the wanted precision, or 90% if none is set, would cost in recall."""
        if len(self._settings.classes) > 2:
            return ["With more than two classes there is no threshold. Each item gets its likeliest class."]
        wanted = self._settings.wanted_precision
        said = [f"For {name!r}: {_for_precision(one, wanted or 0.9)}" for name, one in self._quality.items()]
        if said and not wanted:
            said.append("The saved classifier flags above 0.5 until you set `wanted_precision`.")
        return said

    def about_files(self) -> str:
        """Where the files are, and a command that labels new items from any folder and any environment."""
        folder = self._campaign.path
        said = f"The files are in {folder}."
        if not (folder / "classifier.json").exists():
            return said
        beside = shutil.which("bbias", path=Path(sys.executable).parent)
        program = "bbias" if beside in (None, shutil.which("bbias")) else beside
        words = [program, "predict", str(folder / "classifier.json"), "ITEMS_FILE"]
        if (folder / "features.csv").exists():
            words += ["--features", "FEATURES_FILE"]
        command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
        return f"{said} To label new items, run: {command}"
