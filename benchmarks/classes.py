"""Strategies on more than two classes, with a simulated crowd: `python -m benchmarks.classes`."""

import pandas as pd
from sklearn.datasets import load_digits

import bbias_helpers as bb

from .common import NO_SHARED, SHARED, interval, markdown, run_parts
from .corpora import REAL, features_of, items_of
from .peers import margin_sampling
from .worlds import compared

PEER = "scikit-activeml's margin"
STRATEGIES = {"RND": "RND", "MU": "MU", PEER: margin_sampling, "auto": "auto"}


def worlds():
    parts = []
    for name in REAL:
        items = items_of(name).dropna(subset="gold").sample(1000, random_state=0)
        parts.append(items.assign(item=name + items["item"], gold=name + items["gold"].astype(str)))
    texts = pd.concat(parts)[["item", "text", "gold"]]
    yield "the three real corpora by label: 6 classes", texts, bb.text_features(texts)
    kinds = items_of("example")[["item", "kind"]].rename(columns={"kind": "gold"})
    yield "the example by kind of comment: 8 uneven classes", kinds, features_of("example")
    digits = load_digits(as_frame=True)
    items = pd.DataFrame({"item": digits.target.index, "gold": "digit " + digits.target.astype(str)})
    yield "scikit-learn's images of digits: 10 classes", items, digits.data


def accuracy(seeds):
    """Accuracy as a mean over 6 rounds of 10 pages, and in brackets the last round's."""
    table = {}
    for name, items, features in worlds():
        protocol = {"rounds": 6, "n_batches": 10, "n_seeds": len(seeds), "seed": seeds[0], "n_jobs": -1}
        crowd = bb.SimulatedCrowd(items, seed=seeds[0])
        found = bb.compare_strategies(items, features, crowd, strategies=STRATEGIES, **protocol)
        means = found.table()["Accuracy"]
        last = compared(found.curves.query("round == 6")).table()["Accuracy"]
        table[name] = means.map("{:.1f}".format) + last.map(" ({:.1f})".format)
        table[name]["auto less the peer"] = interval(found.gains(PEER).loc["auto"], 1)
    print(markdown(pd.DataFrame(table).T.rename_axis("items")))


if __name__ == "__main__":
    run_parts(__doc__, [accuracy], runs=10) if SHARED.is_dir() else print(NO_SHARED)
