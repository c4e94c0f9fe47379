"""What a campaign says of its classifier, against the truth: `python -m benchmarks.campaigns`.

Real comments and simulated crowds. The campaign's own steps run in memory, without its folder.
"""

from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import bbias_helpers as bb
from bbias_helpers.campaign import hold_out, rounds
from bbias_helpers.campaign.quality import WORTHWHILE
from bbias_helpers.campaign.settings import CampaignSettings
from bbias_helpers.campaign.state import NO_JUDGMENTS, State
from bbias_helpers.experiment.sweeps import sweep
from bbias_helpers.learning.near_copies import families
from bbias_helpers.tables import as_items

from .common import NO_SHARED, SHARED, markdown, run_parts
from .corpora import PER_GROUP, REAL, features_of, items_of

BIASES = ("none", "polarised", "quota", "ranking")
# Each world's corpus, and the share of its positives that is kept.
WORLDS = {name: (name, 1) for name in REAL} | {"scamspot, 6% positives": ("scamspot", 0.13)}
WANTED = 0.9  # precision
MOST_ROUNDS = 12


def states(name, features, kept, seed):
    """Yield after each round: the campaign's state, the gold, and which items stand for new ones.

    Those are the hold-out set and a quarter of the corpus that the campaign may not send.
    """
    rng = np.random.default_rng(seed)
    items = as_items(items_of(name)).dropna(subset="gold")
    items = items[(items["gold"] == 0) | (rng.random(len(items)) < kept)].reset_index(drop=True)
    crowd = bb.SimulatedCrowd(items, bias=BIASES[seed % 4], seed=seed)
    gold = items["gold"].to_numpy(int)
    free = rng.random(len(items)) > 0.25
    start = rng.choice(np.flatnonzero(free), 30, replace=False)
    items["gold"] = items["gold"].where(items.index.isin(start))
    settings = CampaignSettings(n_batches=15, max_per_group=PER_GROUP[name], seed=seed)
    # The items that stand for new ones are no part of the pool, so none is in a family of the pool's.
    family = np.arange(len(items))
    family[free] = np.flatnonzero(free)[families(features.loc[items["item"][free]])]
    drawn = hold_out.extended(hold_out.NO_HOLD_OUT, items, family, ~free, settings, 1)
    state = State(items, features, NO_JUDGMENTS, hold_out.held_back(items, drawn), family, settings)
    answers = []
    for number in count(1):
        batches = rounds.choose(number, state, "auto", free, settings.n_batches)
        if batches.empty:
            return
        answers.append(crowd(batches, rng).assign(round=number))
        state = replace(state, judgments=pd.concat(answers, ignore_index=True))
        yield state, gold, ~free | state.held_out


def against_the_truth(quality, chances, truth):
    """Say whether each interval and the offered threshold hold, for new items with these `chances`."""
    said = quality.at(0.5)
    flagged = chances > 0.5
    true = {
        "precision": truth[flagged].mean() if flagged.any() else np.nan,
        "recall": flagged[truth == 1].mean(),
    }
    row = {}
    for name, value in true.items():
        low, high = said[[f"{name}_low", f"{name}_high"]]
        if not np.isnan(low):
            row[f"{name} held"] = float(low <= value <= high)
            row[f"{name} width"] = high - low
    threshold = quality.threshold_for(WANTED)
    row["threshold offered"] = float(threshold is not None)
    row["threshold held"] = (
        np.nan if threshold is None else float(truth[chances > threshold].mean() >= WANTED)
    )
    return row


def campaign(world, features, seed):
    """Return a row for each round, until twice the round in which the campaign was `told` to stop."""
    name, kept = WORLDS[world]
    rows = []
    told = 0
    for number, (state, gold, is_new) in enumerate(states(name, features, kept, seed), 1):
        chances = state.learner.chances[is_new, 1]
        row = {"round": number, "true_ap": 100 * average_precision_score(gold[is_new], chances)}
        if not told and state.quality:
            quality = state.quality["yes"]
            row |= against_the_truth(quality, chances, gold[is_new])
            if quality.gain is not None and quality.gain < WORTHWHILE:
                told = number
        rows.append(row)
        if number == (2 * told or MOST_ROUNDS):
            break
    return pd.DataFrame(rows).assign(world=world, seed=seed, told=told)


def summary(rows):
    """Return the percentages of one line of the table, from the rounds of some campaigns."""
    runs = rows.groupby(["world", "seed"]).last()
    stopped = rows.query("round == told").set_index(["world", "seed"])
    loss = (runs["true_ap"] - stopped["true_ap"]).dropna()
    figures = rows.filter(regex="^(precision|recall|threshold)").mean()
    figures["told to stop"] = len(stopped) / len(runs)
    figures["lost under 1 point"] = (loss < 1).mean()
    figures["pool ran out first"] = (runs["round"] < 2 * runs["told"]).mean()
    return 100 * figures


def quality(seeds):
    """% of intervals that hold the truth, over every round until the stop, and what stopping loses."""
    tasks = [(world, features_of(WORLDS[world][0]), seed) for world in WORLDS for seed in seeds]
    found = pd.concat(sweep(campaign, tasks, n_jobs=-1), ignore_index=True)
    parts = [*found.groupby("world", sort=False), ("all", found)]
    print(markdown(pd.DataFrame({name: summary(rows) for name, rows in parts}).T.rename_axis("texts"), 0))


def unseen_texts(seeds):
    """Average precision on a third of each corpus, by features fitted without it and with it. 300 labels."""
    rows = []
    for name in REAL:
        items = items_of(name).dropna(subset="gold").set_index("item", drop=False).rename_axis(None)
        for seed in seeds[:5]:
            seen = items.sample(frac=2 / 3, random_state=seed)
            new = items.drop(seen.index)
            labels = seen["gold"][:300]
            scores = {
                "saved classifier": bb.Classifier().fit(seen, labels).predict(new),
                "fitted on all": bb.Classifier()
                .fit(items, labels, features_of(name))
                .predict(new, features_of(name)),
            }
            gold = new["gold"].sort_index().astype(int)
            rows.append(
                {"corpus": name}
                | {k: average_precision_score(gold, v["probability"]) for k, v in scores.items()}
            )
    print(markdown(100 * pd.DataFrame(rows).groupby("corpus").mean(), 1))


if __name__ == "__main__":
    if SHARED.is_dir():
        run_parts(__doc__, [quality, unseen_texts], runs=20)
    else:
        print(NO_SHARED)
