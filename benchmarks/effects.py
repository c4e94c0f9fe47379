"""How often `page_effects` is wrong, whether its intervals hold, and whether its advice pays.

    python -m benchmarks.effects [PART ...] [--runs N] [--first-seed N]

The method's constants were chosen on seeds below 1000, and the default seeds start there.
"""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import bbias_helpers as bb
from bbias_helpers.simulation import fitted_crowd

from . import designs as real_designs
from .common import FIGURES, NO_SHARED, SHARED, markdown, run_parts
from .crowds import Crowd, World
from .verdicts import FULL, LAYOUTS, read_jobs, simulated_job

UNBIASED = {
    "identical workers": {},
    "full mixture": FULL,
    "drift": FULL | {"drift_sd": 0.5},
    "group taste": FULL | {"taste_sd": 0.5},
}
EFFECTS = ["gpt4_dialogues", "colour_dots", "image_tags", "truthfulness", "amel_sequential", "tweets_hate"]
RATED = ["applicants_5_or_20", "shapes_relativity"]
GOLD_FILES = {"CID 755704": "crowd/cid/job_755704_gold.csv", "CID 771159": "crowd/cid/job_771159_gold.csv"}
KIND_OF = {"last slot": "position", "fatigue": "position"}
PLANTED = {
    "contrast, fixed": World("context", -0.5),
    "strong contrast, fixed": World("context", -1.0),
    "assimilation, fixed": World("context", 0.7),
    "previous item, shuffled": World("previous", -0.25, layout="shuffled"),
    "last slot, fixed": World("last slot", 1.5),
    "tiring, reshuffled": World("fatigue", 0.5, layout="reshuffled", k=10),
    "sizes 1, 5 and 10": World("size", 0.25, layout="sizes", k=10, votes=6),
    "polarised, fixed": World("coupling", 2.0),
    "quota, reshuffled": World("coupling", -2.0, layout="reshuffled"),
    "contrast, one model": World("context", -0.7, "model", layout="reshuffled", k=10, votes=3, groups=False),
    "no effect, sizes": World(layout="sizes", k=10, votes=6),
}


def over(seeds, cells, run):
    """A row of `run(cell, seed)`'s results for each cell and seed."""
    keys = [(name, seed + 10_000 * number) for number, name in enumerate(cells) for seed in seeds]
    rows = Parallel(n_jobs=-1)(delayed(run)(cells[name], seed) for name, seed in keys)
    return pd.DataFrame(
        rows, pd.Index([name for name, _ in keys], name="crowd", tupleize_cols=False), dtype=float
    )


def percents(table):
    return 100 * table.groupby("crowd", sort=False).mean()


def blind(judgments):
    return judgments.drop(columns="gold", errors="ignore")


def _alarms(crowd, seed):
    found = {}
    for n_batches in (200, 1000):
        # Runs take the layouts in turn, each with gold and then without.
        job = simulated_job(
            seed, n_batches=n_batches, votes=5, redealt=seed % 2, with_gold=seed % 4 < 2, **crowd
        )
        found[f"{n_batches:,} batches"] = bb.page_effects(job).verdict == "found"
        found[f"{n_batches:,}, withheld"] = (
            bb.page_effects(job.drop(columns=["time", "group"])).verdict == "found"
        )
    return found


def alarms(seeds):
    """% of runs with "found" on simulated crowds with no page effect, with `time` and `group` and without"""
    table = percents(over(seeds, UNBIASED, _alarms))
    table.loc["mean"] = table.mean()
    print(markdown(table, 1))


def _design(design, seed):
    verdict = bb.page_effects(design(real_designs.Run(seed))).verdict
    return {"found": verdict == "found", "suspected": verdict == "suspected"}


def designs(seeds):
    """% of runs with each verdict on jobs as people run them, with simulated crowds and no page effect"""
    cells = {one.__name__.replace("_", " "): one for one in real_designs.KNOWN + real_designs.INVENTED}
    table = percents(over(seeds, cells, _design))
    table.loc["mean"] = table.mean()
    print(markdown(table, 1))


def _fitted(crowd, seed):
    job = simulated_job(seed, n_batches=400, redealt=seed % 2, with_gold=True, **FULL, **crowd)
    fitted = fitted_crowd(
        job.drop_duplicates("item")[["item", "gold", "group"]], job if seed % 4 < 2 else blind(job)
    )
    same = fitted.bias == crowd["bias"]
    return {"same kind (%)": same, "strength, if so": fitted.bias_strength / 100 if same else None}


def fitted(seeds):
    """The crowd that is fitted to a simulated job of 400 batches, beside the one that answered it"""
    planted = {"contrast": 0.7, "assimilation": 0.7, "polarised": 2, "quota": 2, "none": 0}
    cells = {
        f"{bias} {strength}": {"bias": bias, "bias_strength": strength} for bias, strength in planted.items()
    }
    print(markdown(percents(over(seeds[: len(seeds) // 10], cells, _fitted)), 1))


def _power(options, seed):
    found = bb.page_effects(simulated_job(seed, votes=5, **FULL, **options))
    return {
        "found": found.verdict == "found",
        "at least suspected": found.verdict in ("found", "suspected"),
        "named rightly": found.leading[:1] == ["context" if options["bias"] == "contrast" else "coupling"],
    }


def power(seeds):
    """% of runs on the simulated full mixture, with 5 votes and no gold"""
    cells = {}
    for layout, redealt in LAYOUTS.items():
        cells[f"contrast 0.5, 200 {layout}"] = {"bias": "contrast", "bias_strength": 0.5, "n_batches": 200}
        cells |= {f"{bias} 1, 1,000 {layout}": {"bias": bias} for bias in ("polarised", "quota")}
        cells = {name: {"redealt": redealt} | options for name, options in cells.items()}
    print(markdown(percents(over(seeds, cells, _power)), 0))


def _intervals(world, seed):
    crowd = Crowd(world, seed)
    judgments, row = crowd.judgments(), {}
    found = bb.page_effects(judgments)
    if world.kind == "none":
        tested = found.effects.dropna()
        row["effect covered"] = ((tested["low"] <= 0) & (tested["high"] >= 0)).mean()
    else:
        kind = KIND_OF.get(world.kind, world.kind)
        effect, truth = found.effects.loc[kind], crowd.true_effect() * found.estimates[kind].span
        row |= {"true effect": truth / 100, "effect": effect["effect"] / 100}
        row["effect covered"] = effect["low"] <= truth <= effect["high"]
    truth = crowd.wrong() - crowd.wrong(world.but(strength=0))
    row["true harm"] = truth / 100
    if found.harm:
        row |= {"harm": found.harm.estimate / 100, "covered": found.harm.low <= truth <= found.harm.high}
    return row


def intervals(seeds):
    """Simulated effects in points and harm per 1,000: means, and the % of intervals that hold the truth"""
    table = percents(over(seeds, PLANTED, _intervals))
    table.loc["mean"] = table.filter(like="covered").mean()
    print(markdown(table, 0).replace("nan", ""))


def _log_ratio(world, seed):
    crowd = Crowd(world, seed)
    truth = crowd.expected_wrong(world, 2) - crowd.expected_wrong(world.but(strength=0), 2)
    return {"true harm": truth, "harm": bb.page_effects(crowd.judgments()).harm.estimate}


def replica(seeds):
    """The bootstrap's own error: harm per 1,000 on simulated jobs of 20,000 items"""
    cells = {name: world.but(n_items=20_000) for name, world in PLANTED.items() if world.kind != "none"}
    table = over(seeds[:2], cells, _log_ratio).groupby("crowd", sort=False).mean()
    print(markdown(table, 1))
    large = table[table["true harm"] > 10]
    logs = np.log(large[["harm"]].div(large["true harm"], axis=0))
    print(
        "Root mean square of the log ratio, where the harm is over 10:",
        np.sqrt((logs**2).mean()).round(2).to_dict(),
    )


def _remedies(world, seed):
    crowd = Crowd(world, seed)
    judgments, now = crowd.judgments(), crowd.expected_wrong(world, 4)
    found = bb.page_effects(judgments if seed % 2 else blind(judgments))
    layouts = {"shuffle": "shuffled", "reshuffle": "reshuffled", "reshuffle across groups": "mixed"}
    row = {}
    for name, remedy in found.remedies.query("advised").iterrows():
        if name == "smaller pages":
            k = found._remedies[name].size
            gained = now - crowd.expected_wrong(world.but(layout="reshuffled", k=k), 4)
        else:
            gained = now - crowd.expected_wrong(world.but(layout=layouts[name]), 4)
        row |= {(name, "promised"): remedy["gain"], (name, "gained"): gained}
    return row


def advice(seeds):
    """Advice, followed on the same simulated crowd: labels per 1,000. Runs with gold have a promise"""
    cells = PLANTED | {
        "previous item, fixed": World("previous", -0.4),
        "tiring, fixed": World("fatigue", 0.5, k=10),
    }
    table = over(seeds, cells, _remedies)
    table.columns = pd.MultiIndex.from_tuples(table.columns, names=["remedy", None])
    given = table.stack("remedy").dropna(subset="gained")
    summary = given.groupby("remedy").agg(
        times=("gained", "size"), promised=("promised", "mean"), gained=("gained", "mean")
    )
    print(markdown(summary.assign(**{"helped %": 100 * (given["gained"] > 0).groupby("remedy").mean()}), 1))


def real_jobs():
    jobs = {
        name: bb.read_judgments(SHARED / "effects" / f"{name}.csv") for name in EFFECTS + RATED
    } | read_jobs()
    for name, path in GOLD_FILES.items():
        gold = pd.read_csv(SHARED / path, dtype={"item": str}).set_index("item")["gold"]
        jobs[name]["gold"] = jobs[name]["item"].map(gold)
    return jobs


def _trial(world, seed):
    crowd = Crowd(world.but(layout="fixed", votes=3), seed)
    trial = bb.page_effects(blind(crowd.judgments()).drop(columns=["dealt", "position"])).trial
    sent = Crowd(world.but(n_items=trial.items), seed + 1)
    parts = [
        sent.judgments(sent.world.but(k=k, votes=trial.deals, layout="reshuffled"), luck=k)
        for k in (1, trial.size)
    ]
    answers = pd.concat(
        part.assign(batch=part["batch"].astype(str) + f"-{n}") for n, part in enumerate(parts)
    )
    kind = KIND_OF.get(world.kind, world.kind)
    after = bb.page_effects(blind(answers))
    return {
        "items": trial.items / 100,
        "true effect": sent.true_effect() / 100,
        "found": after.effects.loc[kind, "status"] == "found",
    }


def trials(seeds):
    """The trial that a simulated job with fixed pages and no gold is advised, when it is run"""
    planted = [("context", -0.55), ("previous", -0.22), ("last slot", 0.8), ("size", 0.2)]
    cells = {kind: World(kind, strength, n_items=3000, k=10, groups=False) for kind, strength in planted}
    print(markdown(percents(over(seeds, cells, _trial)), 0))


def _cell(effect, digits):
    if effect["status"] == "not testable":
        return "–"
    marks = {"found": "**", "suspected": "*"}.get(effect["status"], "")
    value, low, high = (f"{effect[end]:+z.{digits}f}" for end in ("effect", "low", "high"))
    return f"{marks}{value}{marks} ({low} to {high})"


def real(seeds):
    """Real jobs: effects in points, harm per 1,000. Bold is found, italic suspected, a dash not testable"""
    if not SHARED.is_dir():
        return print(NO_SHARED)
    rows, jobs = [], real_jobs()
    jobs = {"gpt4_dialogues": None, "gpt4_dialogues, no gold": blind(jobs["gpt4_dialogues"])} | jobs
    for name, job in jobs.items():
        found = bb.page_effects(job, scale="rating" if name in RATED else None)
        harm = "{:z.0f} ({:z.0f} to {:z.0f})".format(*found.harm) if found.harm else "–"
        cells = {kind: _cell(effect, int(name in RATED)) for kind, effect in found.effects.iterrows()}
        rows.append({"job": name, "verdict": found.verdict, **cells, "harm": harm})
    print(markdown(pd.DataFrame(rows)))
    bb.page_effects(jobs["gpt4_dialogues"]).plot().savefig(FIGURES / "gpt4_effects.png", dpi=110)


if __name__ == "__main__":
    run_parts(__doc__, [real, alarms, designs, power, intervals, advice, trials, replica, fitted])
