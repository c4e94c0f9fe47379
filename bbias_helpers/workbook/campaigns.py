"""Notebook 07's steps and words: what goes in and out of a campaign, and how good its classifier is."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from ..audit import PageEffects
from ..campaign import Campaign, Quality
from ..campaign.quality import FEWEST_CHECKED, WORTHWHILE
from ..markup import Answer, Skipped
from ..tables import class_key, count
from .inputs import Inputs
from .parameters import DESCRIBING


def campaign_notes(data: Inputs, items: pd.DataFrame | None) -> list[str]:
    """What reading the `items` inferred, and which of the parameters given play no part."""
    unused = [] if data.simulated else ["judgments_file", "gold_file", "bias", "bias_strength"]
    if items is None and "new_items_file" not in data.given:
        unused += DESCRIBING["items_file"]
    if "results_file" not in data.given:
        unused += ["answer", "positive", "columns"]
    notes = data.items_file.notes if items is not None and data.items_file else []
    return notes + [f"`{name}` is not used by this run." for name in unused if name in data.given]


def added(data: Inputs, campaign: Campaign) -> list[str]:
    """Put the items of `new_items_file`, if there is one, in the pool. Returns what happened."""
    if "new_items_file" not in data.given:
        return []
    features = data.features if "features_file" in data.given else None
    reading = data.read_items(data.given["new_items_file"], numbered=features is None)
    items = reading.table
    notes = reading.notes
    if reading.numbered and features is None:  # and the campaign's own rows have the same numbers
        items = items.drop(columns="item")
        notes = [*notes, "In the campaign, each of these items has an id that is made from its text."]
    n_new = campaign.add_items(items, features)
    return [f"Added {count(n_new, 'item')}. {len(items) - n_new:,} were there already.", *notes]


def fetched(campaign: Campaign, url: str | None) -> list[str]:
    if not url:
        return []
    rows, notes = campaign.fetch(url)
    new, changed = count(rows.get("new", 0), "new answer"), rows.get("changed", 0)
    return [f"From Label Studio: {new}, and {changed:,} changed.", *notes]


def sent(campaign: Campaign, url: str | None) -> list[str]:
    if not url:
        return []
    rows, notes = campaign.send(url)
    return [f"Sent {count(rows['sent'], 'page')} to Label Studio.", *notes]


def _told(campaign: Campaign) -> dict[str, Quality]:
    """The quality of the sought one of two classes, or of each of more."""
    two = len(campaign.settings.classes) == 2
    return {name: one for name, one in campaign.quality().items() if not two or name == campaign.sought()}


def own_threshold(campaign: Campaign) -> float:
    """The classifier's threshold, as a probability of the sought class."""
    second = campaign.sought() == campaign.settings.classes[1]
    return campaign.threshold() if second else round(1 - campaign.threshold(), 8)


def by_round(campaign: Campaign) -> pd.DataFrame | Skipped:
    """Each class's quality by round, in percent, or why there is none yet."""
    if not (quality := _told(campaign)):
        return Skipped(_no_quality(campaign))
    threshold = own_threshold(campaign)
    table = pd.concat({name: one.by_round(threshold) for name, one in quality.items()}, names=["class"])
    shares = table.columns.drop(["votes", "trained"])
    return table.assign(**100 * table[shares])


def _no_quality(campaign: Campaign) -> str:
    if not campaign.settings.check_share:
        return "This campaign has no check sample. To start one, set `check_share` to 0.2 in campaign.json."
    if campaign.reserve().empty:
        return "No items are held back for a check sample. That takes a new round, and 200 items in the pool."
    return (
        f"The classifier's quality can be told once {FEWEST_CHECKED} items of the check sample have answers. "
        "Near-copies of each other count once, and near-copies of training items do not count."
    )


def _range(figures: pd.Series, name: str) -> str:
    return "{:.0f}% ({:.0f} to {:.0f})".format(*100 * figures[[name, f"{name}_low", f"{name}_high"]])


def _precision_and_recall(quality: Quality, threshold: float) -> str:
    figures = quality.at(threshold)
    if np.isnan(figures["precision"]):
        return "none of the items held back is given this class."
    return f"precision is {_range(figures, 'precision')} and recall {_range(figures, 'recall')}."


def measured(campaign: Campaign, label: str, threshold: float) -> str:
    """The quality of one of two classes at a threshold, or why there is none."""
    quality = {class_key(name): one for name, one in campaign.quality().items()}
    if class_key(label) in quality:
        figures = _precision_and_recall(quality[class_key(label)], threshold)
        return f"Above a probability of {threshold:.2f}, {figures}"
    return f"The check sample measures {campaign.sought()!r}." if quality else _no_quality(campaign)


def for_precision(quality: Quality, wanted: float) -> str:
    threshold = quality.threshold_for(wanted)
    if threshold is None:
        return f"No threshold is yet likely to give {wanted:.0%} precision."
    recall = _range(quality.at(threshold), "recall")
    return f"With `wanted_precision` {wanted:g}, the classifier will likely reach that, with recall {recall}."


def thresholds(campaign: Campaign) -> list[str]:
    """What the wanted precision, or 90% if none is set, would cost in recall."""
    settings = campaign.settings
    if len(settings.classes) > 2:
        return ["With more than two classes there is no threshold. Each item gets its likeliest class."]
    wanted = settings.wanted_precision or 0.9
    said = [f"For {name!r}: {for_precision(one, wanted)}" for name, one in _told(campaign).items()]
    if said and not settings.wanted_precision:
        said.append("The saved classifier flags above 0.5 until you set `wanted_precision`.")
    return said


def effects_so_far(found: PageEffects | None) -> list[str]:
    if found is None:
        return ["The audit needs answers first."]
    return [f"Verdict so far: {found.verdict}. {found.headline}", *found.findings]


def how_good(campaign: Campaign) -> list[str]:
    """The saved classifier's quality, and what that rests on."""
    if not (quality := _told(campaign)):
        return []
    threshold = own_threshold(campaign)
    said = ["With the saved classifier, on new items:"]
    said += [f"For {name!r}, {_precision_and_recall(one, threshold)}" for name, one in quality.items()]
    first, wanted = next(iter(quality.values())), campaign.settings.wanted_precision
    if wanted and first.threshold_for(wanted) is None:
        said.append(f"{for_precision(first, wanted)} The saved one is the surest so far.")
    settings = campaign.settings
    if wanted and not (settings.precision_for or settings.coding.binary):
        said.append(
            f"`wanted_precision` is taken to be for {campaign.sought()!r}. If not, set `precision_for`."
        )
    said.append(f"The figures rest on {first.checked:,} checked items.")
    if first.lone:
        said.append("They have one vote each, so it measures agreement with that vote, right or wrong.")
    if campaign.reserve()["round"].min() > 2:
        said.append("The check began late, among items easier than those already sent, so it flatters.")
    return said


def worth_going_on(campaign: Campaign) -> tuple[str, str]:
    gains = [one.gain for one in _told(campaign).values()]
    known = [gain for gain in gains if gain is not None]
    if not known:
        running = campaign.settings.check_share and campaign.progress()["votes_awaited"].any()
        return "Too early to say when to stop." if running else "The campaign:", ""
    gain = float(np.mean(known))
    said = f"The last two thirds of its training added about {max(gain, 0):.1f} points of average precision."
    if gain >= WORTHWHILE:
        return "Another round is worth its votes.", said
    return "You can stop.", f"{said} As many votes again would likely add under one."


def predict_command(campaign: Campaign) -> str:
    """A command that works from any folder, whether or not this environment is the active one."""
    beside = shutil.which("bbias", path=Path(sys.executable).parent)
    program = "bbias" if beside in (None, shutil.which("bbias")) else beside
    words = [program, "predict", str(campaign.path / "classifier.json"), "ITEMS_FILE"]
    words += ["--features", "FEATURES_FILE"] * (campaign.path / "features.csv").exists()
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def summary(
    campaign: Campaign, labels: pd.DataFrame, found: PageEffects | None, folder: str | None
) -> Answer:
    lead, why = worth_going_on(campaign)
    gold, voted, predicted = ((labels["basis"] == basis).sum() for basis in ("gold", "votes", "classifier"))
    said = [why, *how_good(campaign), campaign.next_step()]
    said.append(f"So far {labels['votes'].sum():,} votes are spent.")
    said.append(f"Of {len(labels):,} items, {gold:,} have gold, {voted:,} have labels from votes,")
    said.append(f"and {predicted:,} have predictions.")
    if found:
        said.append(f"Page effects so far: {found.verdict}. {found.headline}")
    if folder:
        said.append(f"The files are in {folder}.")
        if (campaign.path / "classifier.json").exists():
            said.append(f"To label new items, run: {predict_command(campaign)}")
    return Answer(lead, *said)
