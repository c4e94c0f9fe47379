"""How often the page test is wrong, how near the adjusted β comes, and the verdicts on real jobs.

    python -m benchmarks.verdicts [PART ...] [--runs N] [--first-seed N]

The methods' constants were chosen on seeds below 1000, and the default seeds start there.
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from bbias_helpers.audit import adjusted_beta, page_test, position_effects
from bbias_helpers.audit.answers import pair_sum
from bbias_helpers.audit.coupling import Residuals, likeness, screened, statistic
from bbias_helpers.audit.coupling_result import STRONGEST, plausible_logits, simulate
from bbias_helpers.audit.design import read_yes_no
from bbias_helpers.paper import counts
from bbias_helpers.paper.designs import random_batches
from bbias_helpers.reading import read_judgments
from bbias_helpers.simulation.crowd import SimulatedCrowd
from bbias_helpers.tables import as_judgments, codes, page_sizes

from .common import NO_SHARED, SHARED, markdown, run_parts

IDENTICAL = {"leniency_sd": 0, "skill_sd": 0, "spammers": 0, "difficulty_sd": 0, "group_sd": 0, "quiz": 0}
LENIENCY = {"leniency_sd": 0.7}
ACCURACY = {"skill_sd": 0.35, "spammers": 0.15}
DIFFICULTY = {"difficulty_sd": 1.0}
POSTS = {"rate_sd": 1.2, "group_sd": 0.5}
BUSY = {"n_workers": 400, "activity_sd": 1.8}
MIXED = LENIENCY | ACCURACY | DIFFICULTY | POSTS
FULL = MIXED | BUSY
LAYOUTS = {"fixed": False, "reshuffled": True}
SIGNS = {"none": 0, "polarised": -1, "quota": 1}
FOUND = ["polarised", "quota"]

CID = {"answer": "verify_relationship", "positive": "yes_direct"}
JOBS = {
    "CID 755704": ("crowd/cid/job_755704_full_with_untrusted.csv", CID),
    "CID 771159": ("crowd/cid/job_771159_full_with_untrusted.csv", CID),
    "Snow RTE": ("crowd/snow/rte.standardized.tsv", {}),
    "Toloka arguments": (
        "crowd/toloka/assignments_from_pool_42774131__05-02-2024.tsv",
        {"positive": ["2", "3"]},
    ),
    "MTurk adjectives": ("exports/mturk_adjectives_16_per_hit.csv", {"positive": "Yes"}),
    "MTurk topics": ("exports/mturk_topics_3_per_hit.csv", {"answer": "fit", "positive": "high"}),
    "CrowdFlower poems": ("exports/crowdflower_poems_reordered_columns.csv", {"positive": "Poem 1"}),
    "MTurk relations": ("exports/mturk_relex_1_per_hit.csv", {"answer": "Q1", "positive": "per:founded_org"}),
    "MTurk passages": (
        "exports/mturk_cast_taskanswers_json.csv",
        {"answer": "answer_confidence", "positive": "high"},
    ),
    "Label Studio sentiment": ("exports/labelstudio_sentiment.json", {"positive": "Positive"}),
}


@cache
def _deal(n_items, k, n_batches):
    items = pd.DataFrame({"item": np.arange(n_items), "group": np.arange(n_items) // max(20, k)})
    return items, random_batches(items, k=k, n_batches=n_batches)


def simulated_job(seed, *, n_batches=1000, k=5, votes=6, redealt=False, rate_sd=0, with_gold=False, **crowd):
    """Simulated judgments on posts of 20 items, 30% positive. `redealt` gives each vote a new page."""
    rng = np.random.default_rng([seed, 1])
    items, batches = _deal(n_batches * k, k, n_batches * votes if redealt else n_batches)
    rate = expit(logit(0.3) + rng.normal(0, rate_sd, len(items)))[items["group"]]
    items = items.assign(gold=(rng.random(len(items)) < rate).astype(int))
    crowd = SimulatedCrowd(items, votes=1 if redealt else votes, seed=seed, **(IDENTICAL | crowd))
    judgments = crowd(batches, rng)
    return (
        judgments.assign(gold=items["gold"].to_numpy()[judgments["item"].astype(int)])
        if with_gold
        else judgments
    )


def answered_again(judgments, seed, *, strength=0.0, size_effect=0.0):
    """Simulated answers on given pages, from workers of mixed leniency and accuracy. Positive is quota."""
    table, rng = as_judgments(judgments.drop(columns="gold", errors="ignore")), np.random.default_rng(seed)
    item, worker, sizes = codes(table, "item"), codes(table, "worker"), page_sizes(table)
    n_items, n_workers, size = item.max() + 1, worker.max() + 1, np.repeat(sizes, sizes)
    evidence = np.where(rng.random(n_items) < 0.3, 2, -2) + rng.normal(size=n_items)
    spammer = rng.random(n_workers) < 0.15
    skill = rng.lognormal(0, 0.35, n_workers) * ~spammer
    lean = rng.normal(0, 0.7, n_workers) + spammer * rng.normal(size=n_workers)
    logits = lean[worker] + skill[worker] * evidence[item] + size_effect * (size - size.mean())
    label = np.empty(len(table), dtype=int)
    for k in np.unique(sizes):
        rows = np.flatnonzero(size == k).reshape(-1, k)
        label[rows] = counts.sample(counts.binary(logits[rows]), strength * counts.bias_shape(k), rng)
    return table.assign(label=label)


def mixed_pages(seed, *, n_items=1500, votes=6, sizes=(2, 3, 5, 8), n_workers=60):
    """A layout in which each vote on an item comes from a page of another size."""
    rng = np.random.default_rng([seed, 2])
    item = np.concatenate([rng.permutation(n_items) for _ in range(votes)])
    page = np.repeat(np.arange(len(item)), rng.choice(sizes, len(item)))[: len(item)]
    worker = rng.integers(n_workers, size=len(item))[page]
    return pd.DataFrame({"batch": page, "worker": worker, "item": item, "label": 0}).drop_duplicates()


def quick(judgments):
    return page_test(judgments, sensitivity=False)


def percent(flags):
    return 100 * float(np.mean(list(flags)))


def alarms(seeds):
    """False alarms, % of runs, on the simulated full mixture, by itself and with a confound added"""
    confounds = {"none": {}, "drift": {"drift_sd": 0.5}, "group taste": {"taste_sd": 0.5}}
    rows = []
    for name, crowd in confounds.items():
        for seed in seeds:
            # Runs take fixed and reshuffled pages in turn.
            job = simulated_job(seed, redealt=seed % 2, **FULL, **crowd)
            for recorded, judgments in {"yes": job, "no": job.drop(columns=["time", "group"])}.items():
                test = quick(judgments)
                is_alarm = test.verdict in FOUND
                rows.append((name, recorded, is_alarm, is_alarm and name not in test.not_ruled_out))
    keys = ["confound", "`time` and `group` recorded"]
    table = pd.DataFrame(rows, columns=[*keys, "false alarms", "that do not name the confound"])
    print(markdown(100 * table.groupby(keys, sort=False).mean(), 0))


def power(seeds):
    """Power and the adjusted β on the simulated full mixture; the truth is ±(0.4, 0.6, 0.6, 0.4) or 0"""
    rows = []
    for bias, sign in SIGNS.items():
        truth = sign * counts.bias_shape(5)[1:-1]
        for layout, redealt in LAYOUTS.items():
            verdicts, fits = [], []
            for seed in seeds:
                job = simulated_job(seed, redealt=redealt, bias=bias, **FULL)
                verdicts += [quick(job).verdict] if sign else []
                fits.append(adjusted_beta(job)[["beta", "low", "high"]].to_numpy()[1:-1].T)
            beta, low, high = np.stack(fits, axis=1)
            rows.append(
                {
                    "bias": bias,
                    "pages": layout,
                    "power %": f"{percent(v == bias for v in verdicts):.1f}" if sign else "",
                    "mean β₁ to β₄": ", ".join(f"{value:.2f}" for value in beta.mean(axis=0)),
                    "largest sd": beta.std(axis=0).max(),
                    "coverage %": f"{percent((low <= truth) & (truth <= high)):.0f}",
                }
            )
    print(markdown(pd.DataFrame(rows)))


def positions(seeds):
    """The position test on the simulated full mixture, reshuffled, % of runs"""
    rows = []
    for n_batches, k, effect in [(20, 5, 0), (200, 5, 0), (50, 20, 0), (200, 5, 0.5)]:
        layout = {"n_batches": n_batches, "k": k, "redealt": True, "position_effect": effect}
        fits = [position_effects(simulated_job(seed, **FULL, **layout)) for seed in seeds]
        holds_zero = percent(((fit["low"] <= 0) & (fit["high"] >= 0)).mean() for fit in fits if len(fit))
        rows.append(
            {
                "items": n_batches * k,
                "page size": k,
                "log-odds, last less first": float(effect),
                "p < 0.05": percent(fit.attrs["p_value"] < 0.05 for fit in fits),
                "intervals that hold 0": holds_zero,
            }
        )
    print(markdown(pd.DataFrame(rows), 1))


def constants(seeds):
    """What MISFIT and OPTIMISM stand for, measured on simulated crowds"""
    rows = []
    for name, crowd in {"accuracy, posts": ACCURACY | POSTS, "full mixture": FULL}.items():
        for layout, redealt in LAYOUTS.items():
            misfits, ours, theirs = [], [], []
            for seed in seeds[: len(seeds) // 4]:
                unbiased = screened(
                    read_yes_no(
                        simulated_job(seed, n_batches=4000, redealt=redealt, **crowd), None, gold=False
                    )
                )
                left = Residuals.of(unbiased)
                unit = likeness(unbiased) * pair_sum(left.answers.page, np.sqrt(left.working_weight))
                misfits.append(left.same_page()[0].value / unit)
                rng = np.random.default_rng(seed)
                plain = screened(read_yes_no(simulated_job(seed, redealt=redealt, **crowd), None, gold=False))
                logits = plausible_logits(plain, rng)
                for bias in FOUND:
                    ours.append(
                        abs(statistic(screened(simulate(plain, logits, SIGNS[bias], rng)), rough=True).z)
                    )
                    theirs.append(abs(quick(simulated_job(seed, redealt=redealt, bias=bias, **crowd)).z))
            misfit = f"{np.mean(misfits):.3f} ± {np.std(misfits) / len(misfits) ** 0.5:.3f}"
            rows.append((name, layout, misfit, np.mean(ours) / np.mean(theirs)))
    print(markdown(pd.DataFrame(rows, columns=["crowd", "pages", "misfit", "optimism"])))


def read_jobs():
    return {name: read_judgments(SHARED / path, **options) for name, (path, options) in JOBS.items()}


def _strength(value):
    return f"over {STRONGEST:g}" if np.isinf(value) else f"{value:g}"


def real(seeds):
    """Verdicts on real crowd jobs"""
    if not SHARED.is_dir():
        print(NO_SHARED + "\n")
        return
    jobs = read_jobs()
    tests = {name: page_test(judgments) for name, judgments in jobs.items()}
    rows = []
    for name, test in tests.items():
        sizes = page_sizes(as_judgments(jobs[name]))
        row = {
            "job": name,
            "pages × size": f"{len(sizes):,} × {np.median(sizes):.0f}",
            "verdict": test.verdict,
        }
        if test.verdict != "not testable":
            row |= {
                "z": test.z,
                "z, all workers": test.z_unscreened,
                "workers set aside": f"{test.screen['set_aside'].sum()} of {len(test.screen)}",
                **{f"detectable {kind}": _strength(v) for kind, v in test.detectable_by_kind.items()},
                "more pages": f"{test.pages_needed:,}" if test.pages_needed else "",
            }
        rows.append(row)
    print(markdown(pd.DataFrame(rows).astype(object).fillna("")))


if __name__ == "__main__":
    run_parts(__doc__, [alarms, power, positions, constants, real])
