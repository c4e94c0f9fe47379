"""Selection and fitting at the paper's size, each beside its peer: `python -m tests.benchmarks.speed`."""

from itertools import combinations, product

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import bbias_helpers as bb
from bbias_helpers.learning import fast_solver
from bbias_helpers.learning.refits import exact_gains
from bbias_helpers.learning.selection import ENTROPY_WEIGHT
from bbias_helpers.paper import algorithm1, logistic
from bbias_helpers.paper.designs import members
from bbias_helpers.paper.objective import Problem, weighted
from bbias_helpers.tables import group_codes

from .common import markdown, seconds
from .peers import badge

K = 5
ANNOTATIONS = np.array(list(product((0, 1), repeat=K)))


def worth(problem, rows):
    """A batch's objective, by an exact refit for each annotation."""
    rows = np.broadcast_to(rows, ANNOTATIONS.shape)
    return weighted(exact_gains(problem, rows, ANNOTATIONS), problem.q(rows, ANNOTATIONS)).max()


def fitting(judgments, features):
    rows = features.loc[judgments["item"]].to_numpy()
    rows, labels = (
        np.ascontiguousarray((rows - rows.mean(axis=0)) / rows.std(axis=0)),
        judgments["label"].to_numpy(),
    )
    table = {}
    for tol in (1e-4, 1e-6):
        peer = seconds(lambda tol=tol: LogisticRegression(tol=tol).fit(rows, labels), 15)
        ours = seconds(lambda tol=tol: bb.FactorGraph(tol=tol).fit(judgments, features), 15)
        table[f"{tol:.0e}"] = {
            "FactorGraph (ms)": 1000 * ours,
            "LogisticRegression (ms)": 1000 * peer,
            "ratio": ours / peer,
        }
    print(f"Fitting {len(judgments) // K:,} pages of {K} on {features.shape[1]} features\n")
    print(markdown(pd.DataFrame(table).T.rename_axis("tolerance")))
    model = bb.FactorGraph().fit(judgments, features)
    print(
        "The intervals, computed when `beta_` is first read, "
        f"add {1000 * seconds(lambda: model.beta_, 1):.0f} ms.\n"
    )


def batch_quality(problem, groups, rng):
    """Mean exact objective on 40 groups, and the share of the way to the optimum on 20 groups of 6 to 8."""
    some = [groups[index] for index in rng.choice(len(groups), 40, replace=False)]
    small = [rows for rows in groups if K < len(rows) <= 8][:20]
    every = [[worth(problem, np.array(rows)) for rows in combinations(group, K)] for group in small]
    chance, optimum = sum(map(np.mean, every)), sum(map(max, every))
    solvers = {
        "fast": lambda among: fast_solver.FastSolver(problem).best_of(among),
        "Algorithm 1": lambda among: [algorithm1.best_batch(problem, rows) for rows in among],
    }
    return {
        name: {
            "mean objective": np.mean([worth(problem, batch.rows) for batch in solve(some)]),
            "way to the optimum (%)": 100
            * (sum(worth(problem, batch.rows) for batch in solve(small)) - chance)
            / (optimum - chance),
        }
        for name, solve in solvers.items()
    }


def main():
    rng, items = np.random.default_rng(100), bb.example_items(7500, seed=100)
    features, gold = bb.text_features(items), items.set_index("item")["gold"]
    crowd = bb.SimulatedCrowd(items, bias="polarised", votes=6, seed=100)
    judgments = crowd(bb.random_batches(items), rng)[["batch", "worker", "item", "label"]]
    fitting(judgments, features)

    model, known = (
        bb.FactorGraph().fit(judgments, features),
        np.isin(range(7500), rng.choice(7500, 500, replace=False)),
    )
    labels, pool, design = gold[known], items[~known], logistic.design_matrix(features.to_numpy())
    times = {
        name: seconds(
            lambda name=name: bb.select_batches(items, features, labels, strategy=name, crowd_model=model), 9
        )
        for name in ("WDA", "DA", "VR", "MU")
    }
    times["scikit-activeml Badge"] = seconds(
        lambda: badge(items, features, labels, k=K, n_batches=50, seed=0, regularization=0.5)
    )
    problem = Problem(
        design[known],
        np.eye(2)[labels.to_numpy(int)],
        design[~known],
        group_codes(pool),
        K,
        50,
        np.ones(7500),
        logistic.REGULARIZATION,
        ENTROPY_WEIGHT,
        model.logits(features, pool["item"], K),
        model.page_factor(K),
    )
    groups = [rows for rows in members(problem.groups) if len(rows) >= K]
    timed = [groups[index] for index in rng.choice(len(groups), 20, replace=False)]
    times["WDA by Algorithm 1 (20 groups, scaled)"] = (
        len(groups) / 20 * seconds(lambda: [algorithm1.best_batch(problem, rows) for rows in timed], 3)
    )
    table = pd.Series(times, name="seconds").rename_axis("one round").to_frame()
    print(f"250 of {len(pool):,} items in {len(groups)} groups, with 500 labelled\n")
    print(markdown(table.assign(**{"times WDA": table["seconds"] / times["WDA"]})))
    print(markdown(pd.DataFrame(batch_quality(problem, groups, rng)).T.rename_axis("WDA solver")))


if __name__ == "__main__":
    main()
