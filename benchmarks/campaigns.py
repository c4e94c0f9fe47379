"""What a campaign says of its classifier, against the truth: `python -m benchmarks.campaigns`.

Real comments and simulated crowds. The campaign's own steps run in memory, without its folder.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import bbias_helpers as bb
from bbias_helpers.campaign import hold_out, rounds
from bbias_helpers.campaign.quality import WORTHWHILE
from bbias_helpers.campaign.settings import CampaignSettings
from bbias_helpers.campaign.state import NO_JUDGMENTS, State
from bbias_helpers.estimates.quantities import Sampled
from bbias_helpers.estimates.stratified import Checks
from bbias_helpers.experiment.sweeps import sweep
from bbias_helpers.learning.embedding import SUGGESTED
from bbias_helpers.learning.near_copies import families
from bbias_helpers.tables import as_items, totals

from .common import NO_SHARED, SHARED, markdown, run_parts
from .corpora import PER_GROUP, REAL, features_of, items_of

BIASES = ("none", "polarised", "quota", "ranking")
# A corpus, its embedding, and the share of its positives that is kept.
WORLDS = {name: (name, None, 1) for name in REAL}
WORLDS |= {"yelp, embedding": ("yelp", SUGGESTED, 1), "scamspot, 6% positives": ("scamspot", None, 0.13)}
WANTED, MOST_ROUNDS = 0.9, 12


def states(name, features, kept, seed):
    """After each round: the campaign's state, the gold, and which items stand for new ones.

    Those are the reserve and a quarter of the corpus that the campaign may not send.
    """
    rng, items = np.random.default_rng(seed), as_items(items_of(name)).dropna(subset="gold")
    items = items[(items["gold"] == 0) | (rng.random(len(items)) < kept)].reset_index(drop=True)
    crowd, gold = bb.SimulatedCrowd(items, bias=BIASES[seed % 4], seed=seed), items["gold"].to_numpy(int)
    free = rng.random(len(items)) > 0.25
    unseen, start = ~free, rng.choice(np.flatnonzero(free), 30, replace=False)
    items["gold"] = items["gold"].where(items.index.isin(start))
    settings = CampaignSettings(n_batches=15, max_per_group=PER_GROUP[name], seed=seed)
    # The items that stand for new ones are no part of the pool, so none is in a family of the pool's.
    family = np.arange(len(items))
    family[free] = np.flatnonzero(free)[families(features.loc[items["item"][free]])]
    reserve = hold_out.extended(hold_out.NO_HOLD_OUT, items, family, unseen, settings, 1)
    state = State(items, features, NO_JUDGMENTS, hold_out.held_back(items, reserve), family, settings)
    answers = []
    while len(batches := rounds.choose(len(answers) + 1, state, "auto", free, settings.n_batches)):
        answers.append(crowd(batches, rng).assign(round=len(answers) + 1))
        state = replace(state, judgments=pd.concat(answers, ignore_index=True))
        yield state, gold, unseen | state.held_out


def by_estimator(state):
    """`estimate`'s intervals for the same checks: the crowd's labels are gold, and the classifier's strata.

    The hold-out set is repeated, so that they too are for new items.
    """
    ids = state.items["item"][state.held_out]
    flagged = pd.Series(state.learner.chances[state.held_out, 1] > 0.5, ids, dtype=int)
    gold = (
        bb.aggregate(state.judgments.drop(columns="gold", errors="ignore"))["label"]
        .reindex(ids)
        .to_numpy(float)
    )
    rows, label = np.flatnonzero(~np.isnan(gold)), np.tile(flagged, 100)
    weight = np.bincount(label)[label[rows]] / totals(label[rows])
    items = Sampled(0 * label, Checks(rows, label[rows], weight), gold[rows])
    return {one["quantity"]: (one["low"][0], one["high"][0]) for one in items.of_classes(label, {1: 1})}


def campaign(world, features, seed):
    """A row for each round, until twice as long as the campaign was told to go."""
    rows, told = [], 0
    for number, (state, gold, new) in enumerate(
        states(WORLDS[world][0], features, WORLDS[world][2], seed), 1
    ):
        p, truth = state.learner.chances[new, 1], gold[new]
        row = {"round": number, "true_ap": 100 * average_precision_score(truth, p)}
        if not told and (quality := state.quality.get("yes")):
            said, flagged, cut = quality.at(0.5), p > 0.5, quality.threshold_for(WANTED)
            true = {
                "precision": truth[flagged].mean() if flagged.any() else np.nan,
                "recall": flagged[truth == 1].mean(),
            }
            estimated = by_estimator(state)
            for name, value in true.items():
                low, high = estimated[name]
                row[f"{name}, by estimate"] = float(low <= value <= high) if value == value else np.nan
                low, high = said[[f"{name}_low", f"{name}_high"]]
                row |= {name: float(low <= value <= high), f"{name} width": high - low} if low == low else {}
            row["offered"] = float(cut is not None)
            row["reached"] = np.nan if cut is None else float(truth[p > cut].mean() >= WANTED)
            row["gain"] = quality.gain
            told = number if quality.gain is not None and quality.gain < WORTHWHILE else 0
        rows.append(row)
        if number == (2 * told or MOST_ROUNDS):
            break
    return pd.DataFrame(rows).assign(world=world, seed=seed, crowd=BIASES[seed % 4], told=told)


def summary(rows):
    runs = rows.groupby(["world", "seed"]).last()
    stopped = rows.query("round == told").set_index(["world", "seed"])
    loss = (runs["true_ap"] - stopped["true_ap"]).dropna()
    figures = 100 * rows.filter(regex="^(precision|recall|offered|reached)").mean()
    figures["told to stop"], figures["median round"] = (
        100 * len(stopped) / len(runs),
        stopped["round"].median(),
    )
    figures["lost under 1 point"], figures["mean loss"] = 100 * (loss < 1).mean(), loss.mean()
    figures["pool ran out first"] = 100 * (runs["round"] < 2 * runs["told"]).mean()
    return figures


def quality(seeds):
    """% of intervals that hold the truth, over every round until the stop, and what stopping loses."""
    tasks = [(world, features_of(*WORLDS[world][:2]), seed) for world in WORLDS for seed in seeds]
    found = pd.concat(sweep(campaign, tasks, n_jobs=-1), ignore_index=True)
    parts = [*found.groupby("world", sort=False), *found.groupby("crowd", sort=False), ("all", found)]
    print(markdown(pd.DataFrame({name: summary(rows) for name, rows in parts}).T.rename_axis("runs"), 1))


def unseen_texts(seeds):
    """Average precision on a third of each corpus, by features fitted without it and with it. 300 labels."""
    rows = []
    for name in REAL:
        items = items_of(name).dropna(subset="gold").set_index("item", drop=False).rename_axis(None)
        for seed in seeds[:5]:
            seen = items.sample(frac=2 / 3, random_state=seed)
            new, labels = items.drop(seen.index), seen["gold"][:300]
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
    run_parts(__doc__, [quality, unseen_texts], runs=20) if SHARED.is_dir() else print(NO_SHARED)
