"""Numbers that a change of structure must leave alone: `python -m tests.frozen [PART ...]` saves them anew.

It uses only the names in `bbias_helpers.__all__`, so any release can be put through it.
"""

import json
import sys
import tempfile
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bbias_helpers as bb
from benchmarks.common import ROOT, SHARED
from benchmarks.corpora import PER_GROUP, features_of, items_of

FILE = Path(__file__).parent / "fixtures" / "frozen_numbers.json"
SAMPLES = ROOT / "data"
CID = {"answer": "verify_relationship", "positive": "yes_direct", "columns": "text=form_sentence"}


def summary(table):
    """A table's rows, a mean of each numeric column that depends on their order, and a checksum of words."""
    table = pd.DataFrame(table).reset_index(allow_duplicates=True)
    found, weights = {"rows": len(table)}, 1 + np.arange(len(table)) % 7
    for name, column in table.items():
        if column.dtype.kind in "biuf":
            values = column.to_numpy(float, na_value=np.nan)
            found[str(name)] = float(
                f"{weights @ np.nan_to_num(values, posinf=-1) / (weights.sum() or 1):.6g}"
            )
        elif name not in ("note", "campaign"):
            found[str(name)] = f"{zlib.crc32(column.astype('str').fillna('').str.cat().encode()):08x}"
    return found


def attempted(analyses):
    found = {}
    for name, analysis in analyses.items():
        try:
            found[name] = summary(analysis())
        except bb.DataError:
            found[name] = {"rows": "refused"}
    return found


def job(path, **options):
    judgments = bb.read_judgments(path, **options)
    blind = judgments.drop(columns="gold", errors="ignore")
    test = bb.page_test(judgments, sensitivity=False, positive=None if "positive" in options else 1)
    return attempted(
        {
            "read": lambda: judgments,
            "page_effects": lambda: bb.page_effects(judgments).effects,
            "page_effects without gold": lambda: bb.page_effects(blind).effects,
            "page_test": lambda: pd.DataFrame({"z": [test.z], "p_value": test.p_value}),
            "adjusted_beta": lambda: bb.adjusted_beta(judgments),
            "position_effects": lambda: bb.position_effects(judgments),
            "ratios by positives": lambda: bb.rate_ratios(judgments),
            "ratios by size": lambda: bb.rate_ratios(judgments, by="size"),
            "FactorGraph": lambda: bb.FactorGraph().fit(judgments).beta_,
            "aggregate": lambda: bb.aggregate(judgments),
            "aggregate without gold": lambda: bb.aggregate(blind, page_term=True),
        }
    )


def votes(name):
    labels = bb.aggregate(bb.read_judgments(SHARED / "benchmarks" / name / "votes.csv"))
    return {"aggregate": summary(labels.filter(regex="^(label|doubt|votes|p_.*)$"))}


def ratings():
    judgments = bb.read_judgments(SHARED / "effects" / "truthfulness.csv", answer="score", columns="gold=")
    labels = bb.aggregate(judgments, scale="rating")[["label", "score", "low", "high", "doubt"]]
    effects = bb.page_effects(judgments, scale="rating").effects
    return {"aggregate": summary(labels), "page_effects": summary(effects)}


def learning(items, features, per_group=1):
    """Every strategy in an experiment and in a campaign, and the classifier."""
    items = items.dropna(subset="gold")
    crowd, found = bb.SimulatedCrowd(items, bias="ranking", bias_strength=2), {}
    sizes = {"n_batches": 8, "max_per_group": per_group}
    for pages in ("fixed", "redealt"):
        strategies = ["RND", "MU", "DA", "WDA", "VR", "MU:workers", "MU:model", "MU:perfect"]
        options = {"rounds": 3, "n_seeds": 1, "pilot_batches": 60, "pages": pages, **sizes}
        curves, collected = bb.compare_strategies(items, features, crowd, strategies=strategies, **options)
        found[f"curves, {pages}"] = summary(curves)
        found[f"sent, {pages}"] = summary(collected[["batch", "worker", "item", "label"]])
    start = items.assign(gold=items["gold"].where(np.arange(len(items)) % (len(items) // 20) == 0))
    for strategy, pages in [("auto", "fixed"), ("WDA", "fixed"), ("MU", "redealt")]:
        with tempfile.TemporaryDirectory() as folder:
            campaign = bb.Campaign(folder, start, features, strategy=strategy, pages=pages, **sizes)
            for number in (1, 2, 3):
                campaign.take_in(crowd(campaign.batches(number), np.random.default_rng(number)))
                labels = campaign.advance()
            found[f"campaign {strategy}: batches"] = summary(campaign.batches())
            found[f"campaign {strategy}: labels"] = summary(labels)
    found["Classifier"] = summary(bb.Classifier().fit(items[:300]).predict(items[300:]))
    return found


def sample_learning():
    return learning(bb.read_items(SAMPLES / "items.csv"), bb.read_features(SAMPLES / "features.csv"), 3)


def corpus(name):
    return learning(items_of(name), features_of(name), PER_GROUP[name])


def cid(number):
    stem = SHARED / "crowd" / "cid" / f"job_{number}"
    return job(f"{stem}_full_with_untrusted.csv", gold=f"{stem}_gold.csv", **CID)


OURS = {
    "sample job": partial(job, SAMPLES / "judgments.csv", gold=SAMPLES / "gold.csv"),
    "sample export": partial(job, SAMPLES / "crowdflower.csv", positive="spam"),
    "sample items": sample_learning,
}
REAL = {
    **{f"CID {number}": partial(cid, number) for number in (755704, 771159)},
    "Snow RTE": partial(job, SHARED / "crowd" / "snow" / "rte.standardized.tsv"),
    "Toloka": partial(job, SHARED / "crowd" / "toloka", positive="2,3"),
    **{
        name: partial(job, SHARED / "effects" / f"{name}.csv")
        for name in ("gpt4_dialogues", "colour_dots", "image_tags")
    },
    "truthfulness": ratings,
    **{name: partial(votes, name) for name in ("CF", "MS", "ZC_us", "face", "bird", "trec", "web")},
    **{name: partial(corpus, name) for name in ("scamspot", "youtube", "yelp")},
}

if __name__ == "__main__":
    saved = json.loads(FILE.read_bytes()) if FILE.exists() else {}
    saved |= {name: (OURS | REAL)[name]() for name in sys.argv[1:] or OURS | REAL}
    parts = (
        f'"{name}": {{\n' + ",\n".join(f' "{key}": {json.dumps(row)}' for key, row in part.items()) + "\n}"
        for name, part in saved.items()
    )
    FILE.write_text("{\n" + ",\n".join(parts) + "\n}\n", encoding="utf-8")
