"""A campaign in words: whether to go on, and how good its classifier is.

The figures come from the check sample: items that were held back from training, and that workers have since
answered. A paired study is the paper's experiment on page effects, which a campaign can run as its round 1.
"""

import os
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from ..markup import Answer, Skipped
from ..tables import class_key
from .quality import FEWEST_CHECKED, WORTHWHILE, Quality
from .records import Records


def _range(figures: pd.Series, name: str) -> str:
    """Write the figure of this name with its interval, such as "80% (72 to 86)"."""
    return "{:.0f}% ({:.0f} to {:.0f})".format(*100 * figures[[name, f"{name}_low", f"{name}_high"]])


def _precision_and_recall(quality: Quality, threshold: float) -> str:
    """Write the end of a sentence on precision and recall at a threshold."""
    figures = quality.at(threshold)
    if pd.isna(figures["precision"]):
        return "none of the items held back is given this class."
    return f"precision is {_range(figures, 'precision')} and recall {_range(figures, 'recall')}."


class Summary(Answer):
    """A campaign in words, from `Campaign.summary`. It shows as a paragraph.

    Parameters
    ----------
    records : Records
        The campaign's folder.

    Attributes
    ----------
    lead : str
        The paragraph's first sentence, which says whether to go on.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> folder = tempfile.TemporaryDirectory()
    >>> items = pd.DataFrame({"item": list("abcd"), "gold": [0, None, None, 1]})
    >>> features = pd.DataFrame({"item": list("abcd"), "x": [-2, -1, 1, 2]})
    >>> bb.Campaign(folder.name, items, features, k=2).summary().lead
    'Too early to say when to stop.'
    >>> folder.cleanup()
    """

    def __init__(self, records: Records) -> None:
        state = records.state()
        self._records = records
        self._state = state
        self._settings = state.settings
        self._quality = state.quality
        if state.quality and len(state.settings.classes) == 2:  # of two classes, only one is reported
            self._quality = {state.target_name: state.quality[state.target_name]}
        n_votes = len(state.judgments)
        is_waiting = records.progress()["votes_awaited"].any()
        if records.is_only_a_study():
            lead = "The paired study awaits answers." if is_waiting else "The paired study is over."
            super().__init__(
                lead, f"So far {n_votes:,} of its {records.batches()['votes'].sum():,} votes are in."
            )
            return
        basis = Counter(state.all_labels()["basis"])
        super().__init__(
            *self._worth_going_on(is_waiting),
            *self._how_good(),
            f"So far {n_votes:,} votes are spent.",
            f"Of {basis.total():,} items, {basis['gold']:,} have gold, {basis['votes']:,} have "
            f"labels from votes, and {basis['classifier']:,} have predictions.",
        )

    def _worth_going_on(self, is_waiting: bool) -> list[str]:
        """Say whether another round is worth its votes, and why. `is_waiting` says if any votes are out."""
        gains = [quality.gain for quality in self._quality.values() if quality.gain is not None]
        if not gains:
            is_running = self._settings.check_share and is_waiting
            return ["Too early to say when to stop." if is_running else "The campaign:"]
        gain = max(fmean(gains), 0)
        since = (
            f"Its average precision has risen by about {gain:.1f} points since it had a third of its labels."
        )
        if gain >= WORTHWHILE:
            return ["Another round is worth its votes.", "The classifier is still improving.", since]
        return ["You can stop.", "The classifier has nearly stopped improving.", since]

    def _how_good(self) -> list[str]:
        """Give the saved classifier's precision and recall, and say what they rest on."""
        if not self._quality:
            return []
        settings = self._settings
        said = ["With the saved classifier, on new items:"]
        for name, quality in self._quality.items():
            said.append(f"For {name!r}, {_precision_and_recall(quality, self._state.target_threshold)}")
        # `quality` is now the last class's. With a wanted precision there is only one, and all classes share
        # one check sample.
        wanted = settings.wanted_precision
        if wanted and quality.threshold_for(wanted) is None:
            said += [*self.about_thresholds(), "The saved one is the surest so far."]
        if wanted and not (settings.precision_for or settings.coding.binary):
            said.append(f"`wanted_precision` is taken to be for {name!r}. If not, set `precision_for`.")
        said.append(f"The figures rest on {quality.checked:,} checked items.")
        if quality.lone:
            said.append("Those have one vote each, so the figures measure agreement with that vote.")
        # The hold-out set was first drawn after round 2, when the strategy had already taken hard items.
        if self._records.hold_out()["round"].min() > 2:
            said.append("The check began late, among items easier than those already sent, so it flatters.")
        return said

    def _why_unmeasured(self) -> str:
        """Say why there are no figures on the classifier."""
        if self._records.is_only_a_study():
            return "A paired study measures the workers, and not a classifier."
        if self._records.hold_out().empty:
            return (
                "No items are held back for checks. That takes 200 items in the pool, a `check_share` "
                "above 0 in campaign.json, and a new round."
            )
        return (
            f"The classifier can be measured once {FEWEST_CHECKED} items of the check sample have answers. "
            "Near-copies of each other count once, and near-copies of training items do not count."
        )

    def by_round(self) -> Any:
        """List each class's precision and recall by round.

        Returns
        -------
        DataFrame or Skipped
            `Quality.by_round` in percent, by class and round. Or a note on why there are no figures yet.
        """
        if not self._quality:
            return Skipped(self._why_unmeasured())
        tables = {
            name: quality.by_round(self._state.target_threshold) for name, quality in self._quality.items()
        }
        table = pd.concat(tables, names=["class"])
        return table.assign(**100 * table.drop(columns=["votes", "trained"]))

    def at(self, label: str, threshold: float) -> str:
        """Give the precision and recall of one of two classes at another threshold.

        Parameters
        ----------
        label : str
            The class.
        threshold : float
            The probability above which an item gets that class.

        Returns
        -------
        str
            A sentence.
        """
        for name, quality in self._state.quality.items():
            if class_key(name) == class_key(label):
                return f"Above a probability of {threshold:.2f}, {_precision_and_recall(quality, threshold)}"
        return (
            f"The check sample measures {self._state.target_name!r}."
            if self._quality
            else self._why_unmeasured()
        )

    def about_thresholds(self) -> list[str]:
        """Say what the wanted precision, or 90% if none is set, would cost in recall.

        Returns
        -------
        list of str
            Sentences. There are none until the classifier is measured.
        """
        if len(self._settings.classes) > 2:
            return ["With more than two classes there is no threshold. Each item gets its likeliest class."]
        wanted = self._settings.wanted_precision
        said = []
        for name, quality in self._quality.items():
            precision = wanted or 0.9
            threshold = quality.threshold_for(precision)
            if threshold is None:
                said.append(f"For {name!r}, no threshold is yet likely to give {precision:.0%} precision.")
            else:
                recall = _range(quality.at(threshold), "recall")
                said.append(
                    f"For {name!r}: With `wanted_precision` {precision:g}, the classifier will likely "
                    f"reach that, with recall {recall}."
                )
        if said and not wanted:
            said.append("The saved classifier flags above 0.5 until you set `wanted_precision`.")
        return said

    def about_files(self) -> str:
        """Say where the files are, with a command that labels new items from any folder and environment.

        Returns
        -------
        str
            One or two sentences.
        """
        folder = self._records.path
        said = f"The files are in {folder}."
        if self._records.is_only_a_study() or not self._records.has("classifier.json"):
            return said
        program = shutil.which("bbias", path=Path(sys.executable).parent) or "bbias"
        words = [program, "predict", str(folder / "classifier.json"), "ITEMS_FILE"]
        if self._records.has("features.csv"):
            words += ["--features", "FEATURES_FILE"]
        command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
        return f"{said} To label new items, run: {command}"
