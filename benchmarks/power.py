"""Does a study that is sized for 80% power have it? Simulated crowds with a known ratio answer its batches.

These crowds share no formula with `study_size`. Their effect is a shift of the log-odds from one threshold
on, which is set by simulation so that the mean yes-rate changes by the named ratio.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

import bbias_helpers as bb
from bbias_helpers.campaign import pilot
from bbias_helpers.campaign.settings import CampaignSettings

from .common import markdown, run_parts


class Crowd(NamedTuple):
    """Standard deviations are of log-odds, but `susceptibility` is that of a worker's share of the effect."""

    item: float = 1.0
    worker: float = 0.5
    page: float = 0.0  # shared by all the votes on one batch
    susceptibility: float = 0.0
    activity: float = 0.0  # above 0, a team has twice the workers that it needs, and some do far more


CROWDS = {
    "alike": Crowd(item=0, worker=0),
    "hard items": Crowd(item=2, page=0.8),
    "noisy pages": Crowd(item=0.5, page=0.8),
    "uneven workers": Crowd(worker=1.2, susceptibility=0.6, activity=1.5),
    "all three": Crowd(item=2, page=0.8, worker=1.2, susceptibility=0.6, activity=1.5),
}
EFFECTS = [
    {"tpr_ratio": 0.8, "fpr_ratio": 1.5},
    {"tpr_ratio": 0.6, "fpr_ratio": 0.4, "base_tpr": 0.6, "base_fpr": 0.3, "votes": 1},
    {"tpr_ratio": 1.15, "fpr_ratio": 2.5, "base_tpr": 0.7, "base_fpr": 0.05, "votes": 10},
]


@cache
def log_odds(crowd, base_rate, ratio):
    """The intercept and the shift that give these mean rates in control and test batches."""
    rng = np.random.default_rng(0)
    noise = rng.normal(0, np.sqrt(crowd.item**2 + crowd.worker**2 + crowd.page**2), 200_000)
    share = rng.normal(1, crowd.susceptibility, len(noise))
    start = brentq(lambda x: expit(x + noise).mean() - base_rate, -20, 20)
    shift = brentq(lambda x: expit(start + noise + x * share).mean() - base_rate * ratio, -8, 8)
    return start, shift


def answers(batches, items, settings, crowd, threshold, rng):
    """Judgments of one experiment's `batches`, whose effect begins at `threshold`."""
    table = batches.merge(items[["item", "gold"]])
    page = table.groupby("batch")["gold"]
    level = page.transform("size") if settings.pilot == "size" else page.transform("sum") - table["gold"]
    table["test"] = level >= threshold
    table["noise"] = rng.normal(0, crowd.item, len(table))[pd.factorize(table["item"])[0]]
    table["noise"] += rng.normal(0, crowd.page, len(table))

    batch = pd.factorize(table["batch"])[0]
    team = table.groupby(batch)["team"].first().to_numpy() - 1
    team_size = settings.votes * (2 if crowd.activity else 1)
    activity = rng.lognormal(0, crowd.activity, (team.max() + 1, team_size))
    wait = rng.exponential(size=(len(team), team_size)) / activity[team]
    chosen = team[:, None] * team_size + wait.argsort(axis=1)[:, : settings.votes]
    table = table.loc[table.index.repeat(settings.votes)].assign(worker=chosen[batch].ravel())

    negative = log_odds(crowd, settings.base_fpr, settings.fpr_ratio)
    positive = log_odds(crowd, settings.base_tpr, settings.tpr_ratio)
    start, shift = np.array([negative, positive])[table["gold"].to_numpy(int)].T
    worker_bias = rng.normal(0, crowd.worker, activity.size)[table["worker"]]
    share = rng.normal(1, crowd.susceptibility, activity.size)[table["worker"]]
    chance = expit(start + table["noise"] + worker_bias + table["test"] * shift * share)
    return table[["batch", "worker", "item", "gold", "focal"]].assign(label=rng.random(len(table)) < chance)


@cache
def design(seed, **given):
    """Items in groups, the settings, the pilot's batches and the power that is promised for them."""
    items = bb.example_items(4000, seed=seed)[["item", "group", "gold"]]
    settings = CampaignSettings(**given)
    batches = pilot.batches(items, settings, seed)
    return items, settings, batches, pilot.power(batches, items, settings)


def measured_power(seeds, crowd, **given):
    """By rate, the share of studies that show the effect at their weakest threshold, and the one promised."""
    found = []
    for seed in seeds:
        items, settings, batches, promised = design(seed // 50, **given)
        threshold = promised.groupby("threshold")["power"].mean().idxmin()
        judgments = answers(batches, items, settings, crowd, threshold, np.random.default_rng(seed))
        ratios = bb.rate_ratios(judgments, by=settings.pilot)
        both = promised[promised["threshold"] == threshold].merge(ratios, "left", on=["rate", "threshold"])
        found.append(both.assign(shown=np.where(both["ratio_x"] > 1, both["low"] > 1, both["high"] < 1)))
    return pd.concat(found).groupby("rate")[["shown", "power"]].mean()


def sized(seeds):
    """Studies that are sized for 80% power: % that show the effect"""
    rows = []
    for effect, by in product(EFFECTS, ["size", "positives"]):
        settings = design(seeds[0] // 50, pilot=by, **effect)[1]
        found = {name: measured_power(seeds, crowd, pilot=by, **effect) for name, crowd in CROWDS.items()}
        for rate in ("TPR", "FPR"):
            base_rate = getattr(settings, f"base_{rate.lower()}")
            ratio = getattr(settings, f"{rate.lower()}_ratio")
            row = {"effect": f"{rate} of {base_rate:.0%} × {ratio}", "votes": settings.votes, "by": by}
            row["promised"] = 100 * found["alike"].loc[rate, "power"]
            rows.append(row | {name: 100 * one.loc[rate, "shown"] for name, one in found.items()})
    print(markdown(pd.DataFrame(rows), digits=0), flush=True)


if __name__ == "__main__":
    run_parts(__doc__, [sized])
