"""The audit on jobs as people run them, and what it may say of what it could not measure."""

import re

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers.simulation import fitted_crowd
from benchmarks import designs
from benchmarks.crowds import Crowd, World
from benchmarks.effects import blind
from benchmarks.verdicts import JOBS, MIXED, simulated_job

from .helpers.audited import audit, job

SELECTING = [designs.close_calls, designs.verified_flags, designs.tie_breaks, designs.until_two_ahead]


def first_number(text):
    return float(re.search(r"\d[\d.]*", text)[0])


def has_rounds(found):
    return found._answers.has_rounds


@pytest.mark.slow
@pytest.mark.parametrize("seed", [8, 11, 13, 14])  # with and without gold and time, on fixed and new pages
@pytest.mark.parametrize("design", SELECTING)
def test_votes_bought_for_earlier_answers_are_noticed_and_are_no_finding(design, seed):
    found = bb.page_effects(design(designs.Run(seed)))
    assert found.verdict != "found"
    assert has_rounds(found)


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
    assert not has_rounds(found)


def test_a_contrast_is_still_found_after_a_second_round():
    found = bb.page_effects(designs.close_calls(designs.Run(2, World("context", -0.7))))
    assert (found.verdict, found.leading) == ("found", ["context"])
    assert found.effects["effect"].iloc[0] < 0


@pytest.mark.parametrize(
    ("design", "confound"),
    [
        (designs.two_vendors, "workers"),
        (designs.larger_pages_later, "time"),
        (designs.quiz, "quiz"),
    ],
)
def test_a_page_size_that_goes_with_something_else_is_suspected_and_that_is_named(design, confound):
    size = bb.page_effects(design(designs.Run(5))).effects.loc["size"]
    assert size["status"] == "suspected"
    assert confound in size["note"]


# Both seeds give new pages for each vote. Seed 4 has gold, and seed 6 has none.
@pytest.mark.parametrize(("k", "chance", "seed"), [(2, 0.5, 4), (6, 0.3, 6), (6, 1.0, 4), (10, 0.1, 6)])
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
    assert found.untested["coupling"] in found.explanation
    assert found.trial is None


def test_a_strong_quota_is_not_taken_for_a_rule():
    found = bb.page_effects(job(World("coupling", -4.0)))
    assert found.leading[0] == "coupling"
    assert found.page_tests()["yes"].verdict == "quota"


@pytest.mark.parametrize("own_batch_ids", [False, True])
def test_incomplete_pages_move_no_item_and_are_no_smaller_pages(own_batch_ids):
    judgments = designs.incomplete_pages(designs.Run(7))
    if own_batch_ids:
        judgments["batch"] = judgments["batch"] * 100 + judgments["worker"]
    assert {"position", "previous", "size"} <= bb.page_effects(judgments).untested.keys()


@pytest.mark.parametrize(("k", "slot"), [(5, 2), (25, 17)])
def test_the_slot_that_stands_out_is_named(k, slot):
    table = blind(job(World(layout="reshuffled", k=k)))
    table["label"] |= (table["position"] == slot) & (np.random.default_rng(0).random(len(table)) < 0.5)
    found = bb.page_effects(table)
    assert found.leading[0] == "position"
    assert set(found.shifts("position").query("shift > 0")["position"]) == {slot}
    assert f" {slot} " in found.findings[0]


def test_on_fixed_pages_without_gold_only_a_large_difference_between_slots_is_suspected():
    lifted, plain = (bb.page_effects(blind(job(World("last slot", s))).drop(columns="dealt")) for s in (3, 0))
    assert (lifted.verdict, lifted.leading) == ("suspected", ["position"])
    assert "position" in plain.untested


@pytest.mark.parametrize(
    ("bias", "kind"), [("polarised", "coupling"), ("quota", "coupling"), ("assimilation", "context")]
)
def test_the_effect_that_explains_the_other_leads_and_the_page_test_is_a_view_of_it(bias, kind):
    judgments = simulated_job(1, n_batches=200, redealt=True, bias=bias, bias_strength=3, **MIXED)
    found, test = bb.page_effects(judgments), bb.page_test(judgments, sensitivity=False)
    assert found.leading[0] == kind
    assert test.status == found.effects.loc["coupling", "status"]
    assert ("page composition" in test.not_ruled_out) == (kind == "context")
    assert repr(found.page_tests()["yes"]) == repr(test)
    assert test.p_value == pytest.approx(found.effects.loc["coupling", "p_value"], rel=1e-4)


def test_nothing_is_cleared_or_bounded_where_effects_could_not_be_tested():
    found = bb.page_effects(job(World(votes=1, k=10, n_items=3000, style="model")))
    assert found.verdict == "not found"
    assert found.harm is None
    assert found.cost == ""
    assert list(found.untested) == ["size", "coupling"]
    assert f"{found.trial.votes:,}" in found.advice[0]
    assert len(found.advice) == 1
    assert len(found.plot().axes[0].get_yticks()) == 3


def test_without_gold_there_is_no_harm_and_no_number_in_a_remedy():
    found = audit(World("context", -0.7), False)
    assert found.verdict == "found"
    assert found.harm is None
    assert found.remedies["gain"].isna().all()
    assert found.remedies.loc["reshuffle", "advised"]
    assert "nan" not in repr(found)


def test_ratings_have_a_cost_in_their_own_units():
    table, rng = job(World(votes=3)), np.random.default_rng(0)
    table["label"] = (
        3 + 4 * table["gold"] + 2 * (table["position"] == 5) + rng.normal(size=len(table))
    ).round(1)
    found = bb.page_effects(table.assign(gold=3 + 4 * table["gold"]), scale="rating")
    assert first_number(found.cost) == pytest.approx(2 / 5, abs=0.05)
    assert found.harm is None


@pytest.mark.parametrize("group_sd", [0, 1])
def test_a_contrast_on_fixed_pages_costs_what_it_moved_the_ratings(group_sd):
    rng = np.random.default_rng(0)
    quality = (rng.normal(size=2000) + group_sd * rng.normal(size=100).repeat(20)).reshape(-1, 5)
    shift = -0.4 * (quality.sum(axis=1, keepdims=True) - quality) / 4
    item = np.tile(np.arange(2000), 3)
    rating = 10 + (quality + shift).ravel()[item] + rng.normal(size=len(item))
    table = pd.DataFrame(
        {"item": item, "batch": item // 5, "group": group_sd * (item // 20), "label": rating}
    )
    table["worker"] = (7 * table["batch"] + table.index // 2000) % 20
    found = bb.page_effects(table, scale="rating", dealt="random")
    assert first_number(found.cost) == pytest.approx(abs(shift).mean(), rel=0.3)


@pytest.mark.parametrize(
    ("layout", "k", "n_items"),
    [("fixed", 2, 2000), ("fixed", 20, 2000), ("fixed", 5, 1000), ("reshuffled", 5, 1000)],
)
def test_a_contrast_has_one_size_with_gold_and_without(layout, k, n_items):
    world = World("context", -0.7, layout=layout, k=k, n_items=n_items)
    seen, unseen = (audit(world, gold).effects.loc["context"] for gold in (True, False))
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
@pytest.mark.parametrize(
    ("n_items", "bias"), [(300, "none"), (700, "none"), (700, "contrast"), (700, "size"), (2000, "none")]
)
def test_a_filled_in_trial_advises_no_trial_and_too_few_items_are_told_how_many(n_items, bias):
    crowd = Crowd(World(n_items=n_items, votes=3), 1)
    table = blind(crowd.judgments()).drop(columns=["dealt", "position"])
    found = bb.page_effects(table)
    sheet = found.trial_sheet()
    if n_items == 300:
        assert sheet.empty
        assert f"{found.trial.items:,}" in found.advice[0]
        return
    workers = bb.SimulatedCrowd(
        pd.DataFrame({"item": range(n_items), "gold": crowd.gold}), bias=bias, votes=1
    )
    after = bb.page_effects(workers(sheet.drop(columns=["worker", "label"]), np.random.default_rng(0)))
    assert not after.untested
    assert not after.too_small
    assert after.trial_sheet().empty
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
    ("name", "verdict", "leading"),
    [
        ("close_calls_again", "not found", []),
        ("flags_verified", "not found", []),
        ("two_vendors", "suspected", ["size"]),
        ("left_after_a_yes", "not found", []),
        ("polarised", "found", ["coupling"]),
        ("middle_slot", "found", ["position"]),
        ("last_slot_fixed", "suspected", ["position"]),
        ("one_vote_log", "not found", []),
    ],
)
def test_the_cases(shared, name, verdict, leading):
    path = shared.parent / "cases" / "audit" / f"{name}.csv"
    if not path.exists():
        pytest.skip("The folder of cases is not beside the real data.")
    found = bb.page_effects(bb.read_judgments(path))
    assert (found.verdict, found.leading) == (verdict, leading)
    assert has_rounds(found) == (name in ("close_calls_again", "flags_verified"))
    if not leading:  # and so nothing may be ruled out
        assert found.untested
        assert found.harm is None


def test_real_jobs_with_awkward_shapes(shared):
    def real(name, **options):
        return bb.page_effects(bb.read_judgments(shared / "effects" / f"{name}.csv"), **options)

    assert "position" in real("tweets_hate").untested
    shapes = real("shapes_relativity", scale="rating")
    assert shapes.leading[0] == "context"
    assert shapes.effects.loc["context", "high"] < 0
    size = real("applicants_5_or_20", scale="rating").effects.loc["size"]
    assert size["status"] == "suspected"
    assert size["low"] < 0.84 - 1.14 < size["high"]
    adjectives, poems = (
        bb.page_effects(bb.read_judgments(shared / JOBS[name][0], **JOBS[name][1]))
        for name in ("MTurk adjectives", "CrowdFlower poems")
    )
    assert adjectives.effects[["low", "high"]].abs().max(axis=None) < 50
    assert not poems.trial.enough
    assert f"{poems.trial.items:,}" in poems.advice[0]
