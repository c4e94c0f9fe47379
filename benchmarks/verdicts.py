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
from bbias_helpers.tables import DataError, as_judgments, codes, page_sizes

from .common import NO_SHARED, SHARED, markdown, run_parts

IDENTICAL = {"leniency_sd": 0, "skill_sd": 0, "spammers": 0, "difficulty_sd": 0, "group_sd": 0, "quiz": 0}
LENIENCY = {"leniency_sd": 0.7}
ACCURACY = {"skill_sd": 0.35, "spammers": 0.15}
DIFFICULTY = {"difficulty_sd": 1.0}
POSTS = {"rate_sd": 1.2, "group_sd": 0.5}
BUSY = {"n_workers": 400, "activity_sd": 1.8}
MIXED = LENIENCY | ACCURACY | DIFFICULTY | POSTS
FULL = MIXED | BUSY
UNBIASED = {
    "identical workers": {},
    "leniency": LENIENCY,
    "accuracy": ACCURACY,
    "difficulty": DIFFICULTY,
    "posts": POSTS,
    "busy workers, leniency": BUSY | LENIENCY,
    "accuracy, posts": ACCURACY | POSTS,
    "all but busy workers": MIXED,
    "full mixture": FULL,
}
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
    """Simulated judgments on posts of 20 items, 30% positive. Re-dealing gives each vote new page-mates."""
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
    """False alarms, % of runs, on simulated crowds with no page effect"""
    rates = {
        layout: {
            kind: percent(
                quick(simulated_job(s + 10_000 * n, redealt=redealt, **crowd)).verdict in FOUND for s in seeds
            )
            for n, (kind, crowd) in enumerate(UNBIASED.items())
        }
        for layout, redealt in LAYOUTS.items()
    }
    table = pd.DataFrame(rates).rename_axis("crowd")
    table.loc["mean"] = table.mean()
    print(markdown(table, 1))


def confounds(seeds):
    """False alarms, % of runs, on the simulated full mixture with a confound added"""
    rows = []
    for name, column, knob in [("drift", "time", "drift_sd"), ("group taste", "group", "taste_sd")]:
        for layout, redealt in LAYOUTS.items():
            results = []
            for seed in seeds:
                job = simulated_job(seed, redealt=redealt, **FULL, **{knob: 0.5})
                results.append((quick(job), quick(job.drop(columns=column))))
            for known, tests in zip((True, False), zip(*results, strict=True), strict=True):
                rows.append(
                    {
                        "confound": name,
                        "pages": layout,
                        "column": f"`{column}` " + ("known" if known else "withheld"),
                        "false alarms": percent(t.verdict in FOUND for t in tests),
                        "that do not name it": percent(
                            t.verdict in FOUND and name not in t.not_ruled_out for t in tests
                        ),
                    }
                )
    print(markdown(pd.DataFrame(rows), 1))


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
                    "largest error of the mean": np.abs(beta.mean(axis=0) - truth).max(),
                    "largest sd": beta.std(axis=0).max(),
                    "coverage %": f"{percent((low <= truth) & (truth <= high)):.0f}",
                }
            )
    print(markdown(pd.DataFrame(rows)))


def _on_layout(make, seeds):
    """False alarms, and the adjusted β's size and coverage, on the judgments of `make(seed, strength)`."""
    tests = [quick(make(seed, 0)) for seed in seeds]
    row = {
        "testable %": f"{percent(t.verdict != 'not testable' for t in tests):.0f}",
        "false alarms %": f"{percent(t.verdict in FOUND for t in tests):.1f}",
    }
    covered = []
    for name, strength in {"polarised": -1, "quota": 1}.items():
        found = []
        for seed in seeds[: len(seeds) // 4]:
            try:
                fit = adjusted_beta(make(seed, strength))
            except DataError:
                continue
            shape = np.concatenate([counts.bias_shape(k) for k in fit["size"].unique()])
            found.append(strength * (fit["beta"] * shape).sum() / (shape**2).sum())
            covered.append(
                ((fit["low"] <= strength * shape) & (strength * shape <= fit["high"]))[shape > 0].mean()
            )
        row[f"{name} β ÷ truth"] = (
            f"{np.mean(found):.2f} ± {np.std(found) / len(found) ** 0.5:.2f}" if found else ""
        )
    return row | {"coverage %": f"{percent(covered):.0f}" if covered else ""}


def layouts(seeds):
    """Other layouts, all with simulated answers; β is from a quarter as many runs in each direction"""

    def job(**options):
        bias = {sign: name for name, sign in SIGNS.items()}
        return lambda seed, sign: simulated_job(seed, bias=bias[sign], **(FULL | options))

    def shuffled(seed, sign):
        return job(n_batches=400, redealt=True, position_effect=2.0)(seed, sign)

    cases = {
        "32 batches, 15 workers": job(n_batches=32, n_workers=15),
        "200 batches": job(n_batches=200),
        "600 batches, 2 votes": job(n_batches=600, votes=2),
        "600 batches, 3 votes": job(n_batches=600, votes=3),
        "150 batches of 20": job(n_batches=150, k=20),
        "60 batches of 50": job(n_batches=60, k=50),
        "400 batches reshuffled, position effect 2": shuffled,
        "sizes 2 to 8, 0.25 log-odds an item": lambda seed, sign: answered_again(
            mixed_pages(seed), seed, strength=sign, size_effect=0.25
        ),
    }
    for name, pages in read_jobs().items() if SHARED.is_dir() else ():
        if quick(pages).verdict != "not testable":
            cases[f"pages of {name}"] = lambda seed, sign, pages=pages: answered_again(
                pages, seed, strength=sign
            )
    print(
        markdown(pd.DataFrame([{"layout": name} | _on_layout(make, seeds) for name, make in cases.items()]))
    )


def reach(seeds):
    """How often a simulated bias of the strength called detectable is then found, % of runs"""
    rows = []
    for name, layout in {
        "200 batches": {"n_batches": 200},
        "200 batches reshuffled": {"n_batches": 200, "redealt": True},
        "1,000 batches": {},
        "100 batches of 20": {"n_batches": 100, "k": 20},
    }.items():
        claims = [page_test(simulated_job(seed, **FULL, **layout)).detectable_by_kind for seed in seeds[:9]]
        row = {"layout": name}
        for bias in FOUND:
            strength = float(np.median([claim[bias] for claim in claims if claim]))
            jobs = (simulated_job(s, bias=bias, bias_strength=strength, **FULL, **layout) for s in seeds[::2])
            row[f"{bias}: strength"] = f"{strength:.2f}"
            row[f"{bias}: found"] = percent(quick(job).verdict == bias for job in jobs)
        rows.append(row)
    print(markdown(pd.DataFrame(rows), 0))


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
    print("\n".join(f"- {name}: {test.explanation}" for name, test in tests.items()) + "\n")


if __name__ == "__main__":
    run_parts(__doc__, [alarms, confounds, power, layouts, reach, positions, constants, real])
