"""Pages composed for the crowd, on real texts: `python -m tests.benchmarks.composition`."""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import bbias_helpers as bb
from bbias_helpers import plots
from bbias_helpers.experiment import Arm, curves, studies
from bbias_helpers.learning import Learner
from bbias_helpers.tables import Classes

from . import worlds
from .common import FIGURES, NO_SHARED, ROOT, SHARED, interval, markdown, run_parts, seconds
from .worlds import runs

MILD, PAGES = ("none", "polarised", "quota"), ("fixed", "redealt")
STRONG = {bias: studies.KINDS_OF_CROWD[bias] for bias in ("ranking", "contrast")}
CELL = ["world", "crowd", "pages"]


@cache
def aware(bias, pages, seeds):
    return runs({"aware": "auto"}, {bias: studies.KINDS_OF_CROWD[bias]}, [pages], seeds)


@cache
def blind(bias, pages, seeds):
    return runs({"blind": "VR:model"}, {bias: studies.KINDS_OF_CROWD[bias]}, [pages], seeds)


def precision(found, by):
    return 100 * found.query("round > 0").pivot_table("average_precision", by, "strategy", sort=False)


def wrong(found, by, number=6):
    return 100 * found[found["round"] == number].pivot_table("label_error", by, "strategy", sort=False)


def strong(seeds):
    """Ranking and contrast crowds: mean average precision, and in brackets the final % of wrong labels."""
    arms = {"RND": "RND", "MU": "MU", "corrected": Arm("VR", "page", {"judgments": None})}
    ours = [arm(bias, pages, seeds) for arm in (blind, aware) for bias in STRONG for pages in PAGES]
    found = pd.concat([runs(arms, STRONG, PAGES, seeds), *ours], ignore_index=True)
    found["all"] = "all"
    for by in (CELL, "all"):
        print(markdown(precision(found, by).map("{:.1f}".format) + wrong(found, by).map(" ({:.1f})".format)))
    means, errors = precision(found, CELL), wrong(found, CELL)
    lead = means["aware"] - means[["RND", "MU"]].max(axis=1)
    print(f"Worst cell against the better of RND and MU: {lead.min():+.1f}")
    print(f"Worst cell's wrong labels less RND's: {(errors['aware'] - errors['RND']).max():+.1f}")
    print(f"Wrong labels after round 1:\n\n{markdown(wrong(found, 'all', 1), 1)}")
    last = found.query("round == 6")
    for before, after in [
        ("RND", "aware"),
        ("blind", "corrected"),
        ("corrected", "aware"),
        ("blind", "aware"),
    ]:
        gain = interval(curves.differences(found, before).loc[after], 1)
        fewer = interval(curves.differences(last, before, "label_error").loc[after], 1)
        print(f"{after} less {before}: average precision {gain}, wrong labels {fewer}")


def earlier_auto(*arguments, commit="e80d5de"):
    """`runs` of that commit's `auto`, with the other `arguments`."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=folder, check=True)
        shutil.copy(worlds.__file__, Path(folder) / "tests" / "benchmarks")
        command = [sys.executable, "-m", worlds.__name__, json.dumps(arguments)]
        environment = os.environ | {"PYTHONPATH": folder, "BBIAS_SHARED_DATA": str(SHARED)}
        return pd.read_csv(io.BytesIO(subprocess.check_output(command, cwd=folder, env=environment)))


def mild(seeds):
    """Other crowds: mean average precision less that of `auto` at e80d5de."""
    earlier = earlier_auto(dict.fromkeys(MILD, 1), PAGES, list(seeds))
    found = pd.concat([earlier, *(aware(bias, pages, seeds) for bias in MILD for pages in PAGES)])
    means = precision(found, CELL)
    gains = (means["aware"] - means["earlier"]).unstack(["crowd", "pages"], sort=False)
    print(markdown(gains.set_axis([", ".join(column) for column in gains], axis=1), 1))


def by_crowd(seeds):
    """What knowing the bias adds on fixed pages, by kind of crowd. Notebook 04 draws this table."""
    found = [arm(bias, "fixed", seeds) for arm in (aware, blind) for bias in studies.KINDS_OF_CROWD]
    table = studies.bias_gains(pd.concat(found, ignore_index=True)).round(2)
    table.to_csv(studies.MEASURED)
    print(markdown(table))
    chart = plots.bias_gains(table).stamp("real texts, simulated crowds")
    (FIGURES / "bias_gains.png").write_bytes(chart.image())


def rare(seeds):
    """Average precision by round at 6% positives, with an unbiased crowd."""
    setting = {"none": 0}, ["fixed"], list(seeds), ["scamspot, 6% positives"], 14
    found = pd.concat([earlier_auto(*setting), runs({"auto": "auto", "perfect": "VR:perfect"}, *setting)])
    print(markdown(precision(found, "round").T[[1, 3, 5, 7, 10, 14]], 1))


def speed(seeds):
    """One round of 250 from 7,000 simulated comments, from 2,500 votes to the next pages."""
    from .peers import badge

    items, times = bb.example_items(7500, seed=seeds[0]), {}
    features, unknown = bb.text_features(items), pd.Series(pd.NA, items["item"], dtype="Int64")
    options = {"k": 5, "n_batches": 50, "seed": 0, "regularization": 0.5}

    def whole_round(judgments, strategy, labels):
        learner = Learner(features, unknown, Classes(["no", "yes"]), labels, **options).learn(judgments)
        learner.select(items.drop(columns="gold"), strategy)

    for bias in ("none", "ranking"):
        crowd = bb.SimulatedCrowd(items, bias=bias, bias_strength=3)
        votes = crowd(bb.random_batches(items, n_batches=100), np.random.default_rng(0))
        rounds = {"auto": (votes, "auto", "page"), "Badge": (votes, badge, "majority")}
        times[bias] = {name: seconds(partial(whole_round, *given)) for name, given in rounds.items()}
    print(markdown(pd.DataFrame(times).T.rename_axis("crowd").eval("ratio = auto / Badge")))


if __name__ == "__main__":
    run_parts(__doc__, [strong, mild, by_crowd, rare, speed], 20, 2000) if SHARED.is_dir() else print(
        NO_SHARED
    )
