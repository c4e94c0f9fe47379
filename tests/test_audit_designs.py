"""The audit on jobs as people run them, and what it may say of what it could not measure."""

import re

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers.audit import page_tests, trial_sheet
from bbias_helpers.simulation import fitted_crowd
from benchmarks import designs
from benchmarks.crowds import Crowd, World
from benchmarks.effects import blind
from benchmarks.verdicts import FULL, JOBS, simulated_job

SELECTING = [designs.close_calls, designs.verified_flags, designs.tie_breaks, designs.until_two_ahead]


def job(world, seed=1):
    return Crowd(world, seed).judgments()


@pytest.mark.slow
@pytest.mark.parametrize("seed", [8, 11, 13, 14])  # with and without gold and time, on fixed and new pages
@pytest.mark.parametrize("design", SELECTING)
def test_votes_bought_for_earlier_answers_are_noticed_and_are_no_finding(design, seed):
    found = bb.page_effects(design(designs.Run(seed)))
    assert found.verdict != "found"
    assert "only within a round" in found.explanation


def test_flags_that_were_verified_fool_neither_the_audit_nor_the_page_test():
    judgments = designs.verified_flags(designs.Run(11))
    assert bb.page_effects(judgments).effects.loc["context", "status"] == "not found"
    assert abs(bb.page_test(judgments, sensitivity=False).z) < 2.5


@pytest.mark.slow
def test_a_sorted_second_pass_is_no_finding_and_a_random_one_is_still_compared_with_the_first():
    assert bb.page_effects(designs.sorted_second_pass(designs.Run(11))).verdict != "found"
    run = designs.Run(11, World("context", -0.7))
    run.ask(run.items, 3)
    run.ask(run.rng.permutation(run.items)[:1000], 2)
    found = bb.page_effects(run.judgments())
    assert (found.verdict, found.leading) == ("found", ["context"])
    assert "round" not in found.explanation


def test_a_contrast_is_still_found_after_a_second_round():
    found = bb.page_effects(designs.close_calls(designs.Run(2, World("context", -0.7))))
    assert (found.verdict, found.leading) == ("found", ["context"])
    assert found.effects["effect"].iloc[0] < 0


@pytest.mark.parametrize(
    ("design", "confound"),
    [
        (designs.two_vendors, "pool of workers"),
        (designs.larger_pages_later, "later in time"),
        (designs.quiz, "quiz"),
    ],
)
def test_a_page_size_that_goes_with_something_else_is_suspected_and_that_is_named(design, confound):
    size = bb.page_effects(design(designs.Run(5))).effects.loc["size"]
    assert size["status"] == "suspected"
    assert confound in size["note"]


@pytest.mark.parametrize("seed", [4, 6])  # on new pages for each vote, with gold and without
@pytest.mark.parametrize(("k", "chance"), [(2, 0.5), (6, 0.3), (6, 1.0), (10, 0.1)])
def test_workers_who_leave_after_a_yes_are_no_finding(k, chance, seed):
    judgments = designs.left_after_a_yes(designs.Run(seed), k, chance)
    assert bb.page_effects(judgments).verdict == "not found"


def test_workers_who_leave_after_a_yes_tilt_no_table_of_slots():
    table = bb.position_effects(designs.left_after_a_yes(designs.Run(6)))
    assert table.attrs["p_value"] > 0.05


def test_a_last_slot_effect_is_measured_though_workers_leave():
    judgments = designs.left_after_a_yes(designs.Run(6, World("last slot", 2.0)))
    whole = designs.left_after_a_yes(designs.Run(6, World("last slot", 2.0)), chance=0)
    found, expected = (bb.page_effects(one).effects.loc["position"] for one in (judgments, whole))
    assert found["status"] == "found"
    assert found["effect"] == pytest.approx(expected["effect"], abs=4)


def ranked(layout):
    """Workers rank the items of each page by how they look, and one page in thirty has a tie."""
    table = blind(job(World(k=4, n_items=400, layout=layout))).drop(columns="dealt")
    rng = np.random.default_rng(0)
    looks = table["label"] + rng.random(len(table))
    ranks = looks.groupby([table["batch"], table["worker"]]).rank().astype(int)
    return table.assign(label=ranks.mask((table["batch"] % 30 == 0) & (ranks == 2), 1))


@pytest.mark.parametrize("layout", ["fixed", "reshuffled"])
@pytest.mark.parametrize("options", [{}, {"scale": "rating"}])
def test_a_ranking_is_the_tasks_rule_and_no_quota(layout, options):
    found = bb.page_effects(ranked(layout), **options)
    assert found.untested.keys() >= {"context", "previous", "coupling"}
    assert "the task's rule" in found.explanation
    assert found.trial is None


def test_a_strong_quota_is_not_taken_for_a_rule():
    found = bb.page_effects(job(World("coupling", -4.0)))
    assert "Workers keep to a quota" in found.headline


@pytest.mark.parametrize("own_batch_ids", [False, True])
def test_incomplete_pages_move_no_item_and_are_no_smaller_pages(own_batch_ids):
    judgments = designs.incomplete_pages(designs.Run(7))
    if own_batch_ids:
        judgments["batch"] = judgments["batch"] * 100 + judgments["worker"]
    assert {"position", "previous", "size"} <= bb.page_effects(judgments).untested.keys()


@pytest.mark.parametrize(("k", "slot"), [(5, 2), (5, 4), (25, 17)])
def test_the_slot_that_stands_out_is_named(k, slot):
    table = blind(job(World(layout="reshuffled", k=k)))
    table["label"] |= (table["position"] == slot) & (np.random.default_rng(0).random(len(table)) < 0.5)
    found = bb.page_effects(table)
    assert found.leading[0] == "position"
    assert re.search(rf"Yes-rate: \+.* in slot {slot} ", found.findings[0])


def test_on_fixed_pages_without_gold_only_a_large_difference_between_slots_is_suspected():
    lifted, plain = (bb.page_effects(blind(job(World("last slot", s))).drop(columns="dealt")) for s in (3, 0))
    assert (lifted.verdict, lifted.leading) == ("suspected", ["position"])
    assert "position" in plain.untested


@pytest.mark.parametrize(
    ("bias", "kind"), [("polarised", "coupling"), ("quota", "coupling"), ("assimilation", "context")]
)
def test_the_effect_that_explains_the_other_leads_and_the_page_test_is_a_view_of_it(bias, kind):
    judgments = simulated_job(1, n_batches=600, redealt=True, bias=bias, bias_strength=2, **FULL)
    found, test = bb.page_effects(judgments), bb.page_test(judgments, sensitivity=False)
    assert found.leading[0] == kind
    assert test.status == found.effects.loc["coupling", "status"]
    assert ("page composition" in test.not_ruled_out) == (kind == "context")
    assert repr(page_tests(found)["yes"]) == repr(test)
    assert test.p_value == pytest.approx(found.effects.loc["coupling", "p_value"], rel=1e-4)


def test_nothing_is_cleared_or_bounded_where_effects_could_not_be_tested():
    found = bb.page_effects(job(World(votes=1, k=10, n_items=3000, style="model")))
    assert found.verdict == "not found"
    assert found.harm is None
    assert found.cost == ""
    assert found.headline.startswith("Two of the five")
    assert found.advice[0].startswith("Run a trial")
    assert not re.search("Change nothing|at most", repr(found))
    assert found.chart().index.tolist() == [
        kind for kind in found.effects.index if kind not in found.untested
    ]


def test_without_gold_there_is_no_harm_and_no_number_in_a_remedy():
    found = bb.page_effects(blind(job(World("context", -0.7))))
    assert found.verdict == "found"
    assert found.harm is None
    assert found.remedies["gain"].isna().all()
    assert found.advice[0].startswith("Reshuffle")
    assert "in 1,000" not in repr(found)


def test_ratings_have_a_cost_in_their_own_units():
    table, rng = job(World(votes=3)), np.random.default_rng(0)
    table["label"] = (
        3 + 4 * table["gold"] + 2 * (table["position"] == 5) + rng.normal(size=len(table))
    ).round(1)
    found = bb.page_effects(table.assign(gold=3 + 4 * table["gold"]), scale="rating")
    moved = float(re.search(r"mean rating by about ([\d.]+) on the scale", found.cost)[1])
    assert moved == pytest.approx(2 / 5, abs=0.05)
    assert found.harm is None


@pytest.mark.parametrize("layout", ["fixed", "reshuffled"])
@pytest.mark.parametrize("k", [2, 5, 20])
def test_a_contrast_has_one_size_with_gold_and_without(layout, k):
    table = job(World("context", -0.7, layout=layout, k=k, n_items=2000))
    seen, unseen = (bb.page_effects(one).effects.loc["context"] for one in (table, blind(table)))
    assert unseen["effect"] == pytest.approx(seen["effect"], rel=0.2)
    assert min(seen["low"], unseen["low"]) >= -100


def test_a_ratio_on_a_handful_of_answers_is_left_out():
    pages = pd.DataFrame(
        {"batch": range(40), "worker": "w", "item": range(40), "gold": 0, "label": [0, 1] * 20}
    )
    for beside_a_positive, n_rows in [(9, 0), (10, 1)]:
        others = pages.assign(item=pages["item"] + 100, gold=pages["batch"] < beside_a_positive, focal=False)
        assert (
            len(bb.rate_ratios(pd.concat([pages.assign(focal=True), others]).astype({"gold": int}))) == n_rows
        )


@pytest.mark.slow
@pytest.mark.parametrize("bias", ["none", "contrast", "size"])
@pytest.mark.parametrize("n_items", [300, 700, 2000])
def test_a_filled_in_trial_advises_no_trial_and_too_few_items_are_told_how_many(n_items, bias):
    crowd = Crowd(World(n_items=n_items, votes=3), 1)
    table = blind(crowd.judgments()).drop(columns=["dealt", "position"])
    sheet = trial_sheet(table, (found := bb.page_effects(table)).trial)
    if n_items == 300:
        assert sheet.empty
        assert f"about {found.trial.items:,} items, and this job has 300" in found.advice[0]
        return
    workers = bb.SimulatedCrowd(
        pd.DataFrame({"item": range(n_items), "gold": crowd.gold}), bias=bias, votes=1
    )
    after = bb.page_effects(workers(sheet.drop(columns=["worker", "label"]), np.random.default_rng(0)))
    assert not after.untested
    assert not after.too_small
    assert not re.search("[Rr]un a trial", repr(after))
    assert after.leading[:1] == {"none": [], "contrast": ["context"], "size": ["size"]}[bias]


def test_an_item_may_come_twice_on_a_page_and_that_is_no_coupling(tmp_path):
    table = blind(job(World(layout="reshuffled")))
    twice = pd.concat([table, table[table["position"] == 2].assign(position=6)])
    twice.to_csv(tmp_path / "twice.csv", index=False)
    read = bb.read_judgments(tmp_path / "twice.csv")
    assert len(read) == len(twice)
    assert len(bb.aggregate(read)) == 1000
    assert bb.page_test(read, sensitivity=False).z == pytest.approx(
        bb.page_test(table, sensitivity=False).z, abs=0.2
    )
    assert bb.page_effects(read).verdict == "not found"
    assert bb.page_effects(twice.drop(columns="position")).verdict == "not found"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bias", "strength"),
    [("contrast", 0.7), ("assimilation", 0.7), ("previous", 2), ("position", 1.5), ("size", 2), ("quota", 3)],
)
def test_the_fitted_crowd_has_the_effect_that_the_audit_found(bias, strength):
    items = pd.DataFrame({"item": range(1000), "gold": np.arange(1000) % 3 == 0})
    crowd = bb.SimulatedCrowd(items, bias=bias, bias_strength=strength, votes=1, quiz=0)
    pages = bb.trial_batches(items, sizes=(1, 5) if bias == "size" else 5, deals=5)

    def answered(by):
        return by(pages, np.random.default_rng(0)).astype({"item": int}).merge(items)

    fitted = fitted_crowd(items, answered(crowd), votes=1)
    found, again = (bb.page_effects(answered(by)) for by in (crowd, fitted))
    effect = found.effects.loc[found.leading[0], "effect"]
    assert fitted.bias == bias
    assert again.effects.loc[found.leading[0], "effect"] == pytest.approx(effect, rel=0.35)


def test_the_fitted_crowd_favours_the_slot_that_the_job_does():
    table = job(World("last slot", 2.0, layout="shuffled"))
    by_slot = fitted_crowd(table.drop_duplicates("item")[["item", "gold"]], table).position_effect
    assert by_slot[-1] - np.mean(by_slot[:-1]) == pytest.approx(2, rel=0.3)


@pytest.mark.parametrize(
    ("name", "verdict", "leading", "words"),
    [
        ("close_calls_again", "not found", [], "within a round"),
        ("flags_verified", "not found", [], "within a round"),
        ("two_vendors", "suspected", ["size"], "own pool of workers"),
        ("left_after_a_yes", "not found", [], "no effect of"),
        ("polarised", "found", ["coupling"], "are polarised"),
        ("middle_slot", "found", ["position"], "in slot 3"),
        ("last_slot_fixed", "suspected", ["position"], "in the last slot"),
        ("one_vote_log", "not found", [], "Four of the five page effects cannot be tested"),
    ],
)
def test_the_cases(shared, name, verdict, leading, words):
    path = shared.parent / "cases" / "audit" / f"{name}.csv"
    if not path.exists():
        pytest.skip("The folder of cases is not beside the real data.")
    found = bb.page_effects(bb.read_judgments(path))
    assert (found.verdict, found.leading) == (verdict, leading)
    assert words in found.explanation
    assert "Change nothing" not in repr(found)
    assert leading or found.harm is None


def test_real_jobs_with_awkward_shapes(shared):
    def audit(name, **options):
        return bb.page_effects(bb.read_judgments(shared / "effects" / f"{name}.csv"), **options)

    assert "position" in audit("tweets_hate").untested
    shapes = audit("shapes_relativity", scale="rating")
    assert shapes.leading[0] == "context"
    assert shapes.effects.loc["context", "high"] < 0
    size = audit("applicants_5_or_20", scale="rating").effects.loc["size"]
    assert size["status"] == "suspected"
    assert size["low"] < 0.84 - 1.14 < size["high"]
    adjectives, poems = (
        bb.page_effects(bb.read_judgments(shared / JOBS[name][0], **JOBS[name][1]))
        for name in ("MTurk adjectives", "CrowdFlower poems")
    )
    assert adjectives.effects[["low", "high"]].abs().max(axis=None) < 50
    assert not poems.trial.enough
    assert "would take about" in poems.advice[0]
