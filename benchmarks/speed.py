"""Selection and fitting at the paper's size, each beside its peer: `python -m benchmarks.speed`."""

import tracemalloc
from functools import cache, partial
from itertools import combinations, product

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import bbias_helpers as bb
from bbias_helpers.learning import Learner, fast_solver
from bbias_helpers.paper import algorithm1, logistic
from bbias_helpers.paper.designs import members
from bbias_helpers.paper.objective import ENTROPY_WEIGHTS, Problem, weighted
from bbias_helpers.tables import Classes, group_codes

from .common import markdown, run_parts, seconds
from .peers import badge

K = 5
ANNOTATIONS = np.array(list(product((0, 1), repeat=K)))


@cache
def world(seed):
    """7,500 simulated comments, their features, and a polarised crowd's answers to 1,000 batches."""
    items = bb.example_items(7500, seed=seed)
    crowd = bb.SimulatedCrowd(items, bias="polarised", votes=6, seed=seed)
    judgments = crowd(bb.random_batches(items), np.random.default_rng(seed))
    return items, bb.text_features(items), judgments[["batch", "worker", "item", "label"]]


def fitting(seeds):
    """The factor graph on 6,000 pages of 5 and 100 features."""
    _, features, judgments = world(seeds[0])
    rows = features.loc[judgments["item"]].to_numpy()
    rows = np.ascontiguousarray((rows - rows.mean(axis=0)) / rows.std(axis=0))
    labels = judgments["label"].to_numpy()
    table = {}
    for tol in (1e-4, 1e-6):
        peer = seconds(lambda tol=tol: LogisticRegression(tol=tol).fit(rows, labels), 7)
        ours = seconds(lambda tol=tol: bb.FactorGraph(tol=tol).fit(judgments, features), 7)
        table[f"{tol:.0e}"] = {
            "FactorGraph (ms)": 1000 * ours,
            "LogisticRegression (ms)": 1000 * peer,
            "ratio": ours / peer,
        }
    print(markdown(pd.DataFrame(table).T.rename_axis("tolerance")))
    model = bb.FactorGraph().fit(judgments, features)
    print(f"The intervals of `beta_` add {1000 * seconds(lambda: model.beta_, 1):.0f} ms.\n")


def one_round(seeds):
    """From 2,500 votes to the next 250 of 7,000 items, with nothing kept from an earlier round."""
    items, features, pilot = world(seeds[0])
    options = {"k": K, "n_batches": 50, "seed": 0, "regularization": logistic.REGULARIZATION}
    crowd_model = bb.FactorGraph().fit(pilot, features)
    unlabelled = items.assign(gold=pd.array([None] * len(items), dtype="Int64"))

    def whole_round(votes, strategy):
        labels = "page" if strategy == "auto" else "majority"
        learner = Learner(unlabelled, features, Classes(["no", "yes"]), labels, **options).learn(votes)
        if strategy == "WDA":
            learner.selector.set_crowd(crowd_model, K)
            learner.knows_crowd = True
        learner.select(np.ones(len(items), dtype=bool), strategy)

    table = {}
    for bias in ("polarised", "ranking"):
        crowd = bb.SimulatedCrowd(items, bias=bias, bias_strength=2)
        votes = crowd(bb.random_batches(items, n_batches=100), np.random.default_rng(0))
        strategies = {"MU": "MU", "DA": "DA", "WDA": "WDA", "auto": "auto", "scikit-activeml's Badge": badge}
        times = pd.Series(
            {name: seconds(partial(whole_round, votes, one), 3) for name, one in strategies.items()}
        )
        table[f"{bias} crowd (s)"] = times
        table[f"{bias}, over Badge's"] = times / times.iloc[-1]
    print(markdown(pd.DataFrame(table).rename_axis("strategy"), 3))


def protocol(seeds):
    """One seed of 20 rounds of 50 batches on the example, and the peak that Python and NumPy allocate."""
    items = bb.example_items()
    features = bb.text_features(items)
    table = {}
    for strategies, bias in [("RND,MU,DA,WDA", "polarised"), ("auto", "polarised"), ("auto", "ranking")]:
        crowd = bb.SimulatedCrowd(items, bias=bias, bias_strength=2)
        options = {"strategies": strategies, "n_seeds": 1, "seed": seeds[0]}
        run = partial(bb.compare_strategies, items, features, crowd, **options)
        time = seconds(run, 2)
        tracemalloc.start()
        run()
        table[strategies, bias] = {"seconds": time, "MB": tracemalloc.get_traced_memory()[1] / 1e6}
        tracemalloc.stop()
    print(markdown(pd.DataFrame(table).T.rename_axis(["strategies", "crowd"]), 1))


def worth(problem, rows):
    """A batch's objective, by an exact refit for each annotation."""
    gains = np.array([problem.gain(rows, labels) for labels in ANNOTATIONS])
    return weighted(gains, problem.q(np.broadcast_to(rows, ANNOTATIONS.shape), ANNOTATIONS)).max()


def solvers(seeds):
    """WDA's two solvers with 100 items labelled, against trying every batch in 15 groups of 6 or 7."""
    items, features, pilot = world(seeds[0])
    model = bb.FactorGraph().fit(pilot, features)
    known = np.random.default_rng(seeds[0]).permutation(len(items)) < 100
    design, pool = logistic.design_matrix(features.to_numpy()), items[~known]
    problem = Problem(
        design[known], np.eye(2)[items["gold"][known].to_numpy(int)], design[~known], group_codes(pool),
        K, 50, np.ones(len(items)), logistic.REGULARIZATION, ENTROPY_WEIGHTS["batch"],
        model.logits(features, pool["item"], K), model.page_factor(K),
    )  # fmt: skip
    groups = [rows for rows in members(problem.groups) if K < len(rows) <= 7][:15]
    every = [{rows: worth(problem, np.array(rows)) for rows in combinations(group, K)} for group in groups]
    best = np.array([max(values.values()) for values in every])
    ways = {
        "fast": lambda: fast_solver.FastSolver(problem).best_of(groups),
        "Algorithm 1": lambda: [algorithm1.best_batch(problem, rows) for rows in groups],
    }
    table = {}
    for name, solve in ways.items():
        batches = sorted(tuple(sorted(batch.rows)) for batch in solve())
        found = np.array([values[rows] for values, rows in zip(every, batches, strict=True)])
        table[name] = {
            "the best batch (% of groups)": 100 * np.mean(found == best),
            "objective (% of the best)": 100 * found.sum() / best.sum(),
            "seconds": seconds(solve, 1),
        }
    print(markdown(pd.DataFrame(table).T.rename_axis("solver")))


if __name__ == "__main__":
    run_parts(__doc__, [fitting, one_round, protocol, solvers], runs=1)
