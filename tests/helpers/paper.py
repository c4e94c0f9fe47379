"""Simulated judgments for the tests of the paper's ratios and factor graph."""

import numpy as np
import pandas as pd
from scipy.special import expit

from bbias_helpers.paper import counts


def simulate(sizes, *, strength=0.0, m=2, votes=3, size_effect=0.0, seed=0):
    """Judgments from the factor graph itself, with `sizes` mapping a page size to its number of batches."""
    rng = np.random.default_rng(seed)
    alpha, parts, features = rng.normal(size=(3, m - 1)), [], []
    for k, n in sizes.items():
        x = rng.normal(size=(n, k, 3))
        ids = np.array([[f"{k}-{batch}-{slot}" for slot in range(k)] for batch in range(n)]).ravel()
        features.append(pd.DataFrame(x.reshape(-1, 3), index=ids, columns=list("abc")))
        for _ in range(votes):
            label = counts.sample(
                counts.with_first_class(x @ alpha + size_effect * k - 0.3),
                strength * counts.bias_shape(k, m),
                rng,
            )
            worker = np.repeat(len(parts) * 100 + rng.integers(100, size=n), k)
            batch = np.repeat([f"{k}-{batch}" for batch in range(n)], k)
            parts.append(
                pd.DataFrame({"batch": batch, "worker": worker, "item": ids, "label": label.ravel()})
            )
    return pd.concat(parts), pd.concat(features), alpha


def experiment(seed, *, paired, ratio=1.0, n_items=60, votes=5, rate=None):
    """Positive items alone (control) and beside a filler (test), from items and workers that differ."""
    rng = np.random.default_rng(seed)
    arm, item = np.repeat([0, 1], n_items * votes), np.tile(np.repeat(np.arange(n_items), votes), 2)
    item = item if paired else item + arm * n_items
    worker = rng.random((2 * n_items, 30)).argsort(axis=1)[:, :votes].ravel()
    chance = (
        expit(rng.normal(0, 1, 2 * n_items)[item] + rng.normal(0, 0.7, 30)[worker]) if rate is None else rate
    )
    label = rng.random(len(arm)) < chance * np.where(arm, ratio, 1)
    focal = pd.DataFrame(
        {"batch": 2 * item + arm, "worker": worker, "item": item, "label": label, "gold": 1, "focal": True}
    )
    return pd.concat([focal, focal[arm == 1].assign(item=-1, label=False, gold=0, focal=False)])
