"""`page_effects`: its numbers by other routes, its verdicts on planted and real effects, and its advice."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import bbias_helpers as bb
from bbias_helpers.audit import effects as page_contents
from bbias_helpers.audit.design import read_design
from bbias_helpers.tables import as_judgments
from benchmarks.crowds import Crowd, World
from benchmarks.effects import blind
from benchmarks.verdicts import FULL, simulated_job

from .helpers.audited import audit, crowd_of, job

CONTRAST = World("context", -0.7)
REDEALT = CONTRAST.but(layout="reshuffled")
LAST_SLOT = World("last slot", 2.0, layout="shuffled")


def statuses(found):
    return found.effects["status"].to_dict()


def mates_gold(table):
    page = table.groupby(["batch", "worker"])["gold"]
    return (page.transform("sum") - table["gold"]) / (page.transform("size") - 1)


def test_the_slopes_are_those_of_a_regression_with_a_term_for_each_item_worker_and_slot():
    table = job(REDEALT.but(n_items=200, groups=False)).assign(worker=lambda t: t["worker"] % 6)
    gold = table.groupby("batch")["gold"]
    table = table.assign(mates=mates_gold(table), before=gold.shift(1), after=gold.shift(-1)).fillna(0)
    effects, terms = bb.page_effects(table).effects, "C(item) + C(worker)"
    model = smf.ols(f"label ~ mates + C(position) + {terms}", table)
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": table["item"], "use_correction": False})
    span = 4 * table["mates"].std(ddof=0)
    assert 0.8 < span < 1
    assert effects.loc["context", "effect"] == pytest.approx(100 * span * fit.params["mates"], abs=1e-4)
    width = effects.loc["context", "high"] - effects.loc["context", "low"]
    assert 1 <= width / (392 * span * fit.bse["mates"]) < 1.2
    order = smf.ols(f"label ~ before + after + C(position) + {terms}", table).fit().params
    assert effects.loc["previous", "effect"] == pytest.approx(
        100 * (order["before"] - order["after"]), abs=1e-4
    )


@pytest.mark.parametrize("at_once", [50, 10**6])
def test_a_page_mates_content_comes_only_from_pages_without_the_item(at_once, monkeypatch):
    monkeypatch.setattr(page_contents, "PAIRS_AT_ONCE", at_once)
    (one,) = read_design(as_judgments(blind(job(REDEALT.but(n_items=40)))))
    known, item, page = page_contents.Content(one), one.item, one.page

    def guess(row, mate):
        apart = (item == item[mate]) & ~np.isin(page, page[item == item[row]])
        return known.prior[mate] + known.residual[apart].sum() / (apart.sum() + known.shrinkage)

    mates = [
        [guess(row, mate) for mate in np.flatnonzero(page == page[row]) if mate != row] for row in range(200)
    ]
    assert np.isfinite(known.shrinkage)
    assert known.of_others == pytest.approx(np.mean(mates, axis=1))


@pytest.mark.parametrize("gold", [True, False])
@pytest.mark.parametrize(
    ("world", "kind", "sign"),
    [
        (CONTRAST, "context", -1),
        (REDEALT, "context", -1),
        (REDEALT.but(strength=0.7), "context", 1),
        (REDEALT.but(style="model", groups=False), "context", -1),
        (World("previous", -0.4, layout="shuffled"), "previous", -1),
        (LAST_SLOT, "position", 1),
        (World("fatigue", 0.5, layout="reshuffled"), "position", 1),
        (World("size", 0.3, layout="sizes", k=10, votes=6), "size", 1),
    ],
)
def test_a_planted_effect_is_found_and_leads(world, kind, sign, gold):
    found = audit(world, gold)
    effect = found.effects.loc[kind]
    assert (found.verdict, found.leading[0]) == ("found", kind)
    assert "coupling" not in found.leading
    assert np.sign(effect["effect"]) == sign
    assert f"{effect['effect']:+.0f}" in found.findings[0]
    on_errors = "errors" if gold else "disagreement"
    assert found.estimates[kind].measure == (on_errors if world.kind in ("fatigue", "size") else "yeses")
    if gold:
        truth = crowd_of(world).true_effect() * found.estimates[kind].span
        assert effect["effect"] == pytest.approx(truth, abs=0.8 * (effect["high"] - effect["low"]))
    rate = found.profile(kind)["rate"]
    assert np.sign(rate.iloc[-1] - rate.iloc[0]) == sign


def test_an_effect_of_the_last_slot_shifts_only_the_answers_there():
    shifted = audit(LAST_SLOT, True).shifts("position").query("shift != 0")
    assert set(shifted["position"]) == {5}


@pytest.mark.parametrize("bias", ["contrast", "assimilation", "previous", "position", "size"])
def test_the_packages_crowds_have_the_effect_that_they_name(bias):
    items = pd.DataFrame({"item": range(600), "gold": np.arange(600) % 3 == 0})
    crowd = bb.SimulatedCrowd(items, bias=bias, bias_strength=1.5, votes=1)
    found = bb.page_effects(crowd(bb.trial_batches(items, sizes=(1, 5), deals=4), np.random.default_rng(0)))
    kind = bias if bias in found.effects.index else "context"
    assert statuses(found)[kind] == "found"
    assert (found.effects.loc[kind, "effect"] < 0) == (bias in ("contrast", "previous"))


@pytest.mark.slow
def test_drift_and_taste_are_never_found_and_a_polarised_crowd_is_at_least_suspected():
    for seed, confound in enumerate([{"drift_sd": 0.8}, {"taste_sd": 0.8}]):
        drifting = simulated_job(seed, n_batches=400, redealt=True, **FULL, **confound)
        found = bb.page_effects(drifting.drop(columns=["time", "group"]))
        assert (found.verdict, found.leading) == (
            "suspected",
            ["coupling"],
        )
        assert "`time`" in found.explanation
        assert "`group`" in found.explanation
    crowd = Crowd(World("coupling", 2.0, n_items=3000), 1)
    assert bb.page_effects(crowd.judgments()).effects.loc["coupling", "status"] == "found"
    coupling = bb.page_effects(crowd.judgments().drop(columns="dealt")).effects.loc["coupling"]
    assert coupling["status"] == "suspected"
    assert coupling["low"] < crowd.true_effect() < coupling["high"]


def test_the_page_test_names_composition_only_where_items_meet_different_page_mates():
    assert (
        "page composition" in bb.page_test(job(REDEALT.but(strength=-1.5)), sensitivity=False).not_ruled_out
    )
    fixed = bb.page_test(job(World("coupling", 3.0)), sensitivity=False)
    assert fixed.verdict == "polarised"
    assert "page composition" not in fixed.not_ruled_out


@pytest.mark.slow
@pytest.mark.parametrize("gold", [True, False])
def test_fixed_pages_need_the_word_that_they_were_dealt_at_random(gold):
    table = (job(CONTRAST) if gold else blind(job(CONTRAST))).drop(columns="dealt")
    unsure = bb.page_effects(table)
    assert unsure.verdict == "suspected"
    assert "`dealt`" in unsure.explanation
    assert f"{unsure.trial.items:,}" in unsure.advice[0]
    assert bb.page_effects(table, dealt="random").verdict == "found"
    recorded = table.assign(dealt="random within groups")
    assert bb.page_effects(recorded).verdict == "found"
    assert bb.page_effects(recorded.drop(columns="group")).verdict != "found"


def test_one_vote_with_gold_and_one_page_a_worker_both_work():
    single = job(CONTRAST.but(votes=1, n_items=3000))
    assert statuses(bb.page_effects(single))["context"] == "found"
    context = bb.page_effects(blind(single)).effects.loc["context"]
    assert context["status"] == "not testable"
    assert context[["effect", "low", "high"]].isna().all()
    strangers = blind(job(REDEALT)).assign(worker=lambda table: table["batch"])
    assert bb.page_effects(strangers).leading == ["context"]


def test_a_check_on_every_page_or_a_team_of_lenient_workers_is_no_finding():
    table = blind(job(World(n_items=2000)))
    check = table.drop_duplicates("batch").assign(item=-1, position=6, label=1, group=None)
    assert bb.page_effects(pd.concat([table, check])).verdict == "not found"
    team = table["batch"] % 2
    lenient = (team == 1) & (np.random.default_rng(0).random(len(table)) < 0.3)
    teams = table.assign(worker=2 * (table["batch"] // 2000) + team, label=table["label"] | lenient)
    assert statuses(bb.page_effects(teams))["context"] == "not found"


@pytest.mark.slow
def test_few_votes_from_many_workers_do_not_look_like_assimilation():
    world = World(layout="reshuffled", votes=2, n_workers=400, n_items=6000)
    estimates = [
        bb.page_effects(blind(Crowd(world, seed).judgments())).estimates["context"] for seed in range(6)
    ]
    assert abs(np.mean([one.slope / one.error for one in estimates])) < 1


def test_each_class_is_taken_against_the_rest():
    items = pd.DataFrame({"item": range(300), "gold": list("abc") * 100})
    crowd = bb.SimulatedCrowd(items, bias="contrast", bias_strength=1.5, votes=1, quiz=0)
    table = crowd(bb.trial_batches(items, sizes=[4], deals=4), np.random.default_rng(0))
    found = bb.page_effects(table)
    assert found.leading == ["context"]
    assert found.effects.loc["context", "effect"] < 0
    assert re.search("'[abc]'", found.findings[0])
    assert found.page_tests().keys() == set("abc")
    assert found.harm is None
    harm = bb.page_effects(table.astype({"item": int}).merge(items)).harm
    assert harm.high > harm.estimate > 0


def test_an_effect_on_ratings_is_in_their_own_units():
    table, rng = job(World(layout="reshuffled")), np.random.default_rng(0)
    table["label"] = (
        3 + 4 * table["gold"] + 1.5 * (table["position"] == 5) + rng.normal(0, 1, len(table))
    ).round(1)
    rated = bb.page_effects(blind(table), scale="rating")
    assert rated.leading[0] == "position"
    assert rated.harm is None
    assert "+1.5" in rated.findings[0]
    assert rated.effects.loc["position", "low"] < 1.5 < rated.effects.loc["position", "high"]


def test_pages_of_200_have_a_short_profile():
    long = bb.page_effects(blind(job(World("fatigue", 0.6, layout="reshuffled", k=200, n_items=1000))))
    assert long.leading == ["position"]
    assert len(long.profile("position")) == 12


def test_sizes_that_each_had_one_worker_are_found_only_if_the_loss_grows_steadily():
    items, rng = pd.DataFrame({"item": range(400), "gold": np.arange(400) % 2}), np.random.default_rng(0)
    table = bb.trial_batches(items, sizes=(1, 2, 5, 10, 20, 50), deals=1).astype({"item": int}).merge(items)
    for wrong, status in [
        (0.05 + 0.09 * np.log(table["size"]), "found"),
        (0.05 + 0.3 * (table["size"] == 50), "suspected"),
    ]:
        answered = table.assign(worker=table["size"], label=table["gold"] ^ (rng.random(len(table)) < wrong))
        assert statuses(bb.page_effects(answered))["size"] == status


@pytest.mark.slow
@pytest.mark.parametrize("world", [CONTRAST.but(strength=-1.0), World("fatigue", 0.6, layout="reshuffled")])
def test_the_harm_is_near_the_difference_from_the_same_crowd_without_the_effect(world):
    crowd = Crowd(world.but(n_items=3000), 1)
    harm, truth = (
        bb.page_effects(crowd.judgments()).harm,
        crowd.wrong() - crowd.wrong(crowd.world.but(kind="none")),
    )
    assert truth / 3 < harm.low < truth < harm.high < 3 * truth


@pytest.mark.slow
def test_a_small_job_says_so_and_only_a_large_one_that_tests_all_five_advises_no_change():
    small, large = (
        bb.page_effects(job(World(n_items=n, layout="sizes", k=10, votes=6))) for n in (100, 5000)
    )
    assert small.verdict == large.verdict == "not found"
    assert small.harm.high > 2 * large.harm.high > 0
    assert small.too_small
    assert not small.trial.enough
    assert f"{small.trial.items:,}" in small.advice[0]
    assert not large.too_small
    assert large.trial is None
    assert len(large.advice) == 1


@pytest.mark.slow
def test_advice_pays_about_what_it_promises():
    crowd = Crowd(World("last slot", 4.0, n_items=4000), 1)
    found = bb.page_effects(crowd.judgments())
    gained = crowd.expected_wrong(crowd.world, 2) - crowd.expected_wrong(
        crowd.world.but(layout="shuffled"), 2
    )
    assert found.remedies.loc["shuffle", "advised"]
    assert "simulated" in found.advice[0]
    assert found.remedies.loc["shuffle", "gain"] == pytest.approx(gained, rel=0.4)


def test_row_order_and_the_spelling_of_ids_change_nothing():
    table = blind(job(REDEALT.but(n_items=300)))
    respelt = table.sample(frac=1, random_state=0).assign(
        **{c: 9999 - table[c] for c in ("item", "worker", "batch")}
    )
    one, other = bb.page_effects(table), bb.page_effects(respelt)
    pd.testing.assert_frame_equal(one.effects, other.effects, atol=1e-4)
    assert repr(one) == repr(other)


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.assign(label=1),
        lambda t: t.assign(label=t["gold"]),
        lambda t: t.assign(label="same", gold=None),
        lambda t: t.drop(columns="batch"),
        lambda t: t[:1],
        lambda t: t[:10],
        lambda t: t.assign(position=1),
        lambda t: t.assign(gold=1),
        lambda t: t.assign(gold=t["gold"].where(t["item"] < 3)),
        lambda t: t.assign(group=t["item"]),
    ],
)
def test_jobs_with_nothing_to_show_say_so_in_clean_words(change):
    found = bb.page_effects(change(job(World(n_items=200, layout="reshuffled"))))
    assert found.verdict in ("not found", "not testable")
    assert found.advice
    assert not re.search(r"\b(nan|inf)\b|-0\b", " ".join([repr(found), *found.effects["note"]]))
    assert all(found.profile(kind).notna().all(axis=None) for kind in found.estimates)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dealt": "yes"}, "`dealt`"),
        ({"scale": "rating"}, "`scale`"),
        ({"scale": "rating", "positive": "a"}, "`positive`"),
    ],
)
def test_a_mistaken_option_is_named(options, message):
    with pytest.raises(bb.DataError, match=message):
        bb.page_effects(pd.DataFrame({"worker": 1, "item": [1, 2], "label": ["a", "b"]}), **options)


def test_a_trial_shows_every_item_once_at_each_size_and_deal():
    items = pd.DataFrame({"item": range(47), "group": np.arange(47) // 25})
    trial = bb.trial_batches(items, sizes=(1, 5, 20), deals=2)
    assert trial.groupby(["size", "deal"])["item"].apply(sorted).tolist() == [sorted(map(str, range(47)))] * 6
    pages = trial.groupby("batch").agg(
        n=("item", "size"), size=("size", "first"), groups=("group", "nunique")
    )
    assert (pages["n"] <= pages["size"]).all()
    assert (pages["n"] < pages["size"]).sum() == 6
    assert (pages["groups"] == 1).all()
    assert not pages["size"].is_monotonic_increasing
    for sizes, message in [((1, 30), "25"), ((0,), "`sizes`"), ((), "`sizes`")]:
        with pytest.raises(bb.DataError, match=message):
            bb.trial_batches(items, sizes=sizes)


@pytest.mark.slow
@pytest.mark.parametrize(("n_items", "votes", "is_dearer"), [(1500, 1, True), (4000, 5, False)])
def test_a_trial_that_costs_more_than_the_job_says_so(n_items, votes, is_dearer):
    table = blind(Crowd(World(n_items=n_items, votes=votes), 1).judgments()).drop(columns="dealt")
    found = bb.page_effects(table)
    (sentence,) = [one for one in found.advice if f"{found.trial.votes:,} votes" in one]
    assert (found.trial.votes > len(table)) == is_dearer
    assert (f"{len(table):,} votes" in sentence) == is_dearer


def test_the_advised_trial_filled_in_makes_every_kind_testable(tmp_path):
    crowd = Crowd(CONTRAST.but(n_items=2000, votes=3), 1)
    table = blind(crowd.judgments()).drop(columns=["dealt", "position"])
    found = bb.page_effects(table)
    sheet = found.trial_sheet()
    assert len(sheet) == found.trial.votes
    assert f"{len(sheet):,} votes" in found.advice[0]
    workers = bb.SimulatedCrowd(
        pd.DataFrame({"item": range(2000), "gold": crowd.gold}), bias="contrast", votes=1
    )
    workers(sheet.drop(columns=["worker", "label"]), np.random.default_rng(0)).to_csv(
        tmp_path / "t.csv", index=False
    )
    read = bb.read_judgments(tmp_path / "t.csv")
    after = bb.page_effects(read)
    assert after.leading[0] == "context"
    assert "not testable" not in statuses(after).values()
    assert set(read["dealt"]) == {"random within groups"}


def test_no_team_and_no_simulated_worker_meets_a_focal_item_twice():
    items = pd.DataFrame({"item": range(400), "gold": np.arange(400) % 3 == 0})
    batches = bb.paired_batches(items, n_pairs=10)
    answers = bb.SimulatedCrowd(items, votes=3, quiz=0)(batches, np.random.default_rng(0))
    for table, who in [(batches, "team"), (answers, "worker")]:
        meetings = table.groupby([who, "item"])["focal"].agg(["size", "any"])
        assert meetings.loc[meetings["any"], "size"].max() == 1


@pytest.mark.parametrize(("world", "cause"), [(REDEALT, "mates"), (LAST_SLOT, "last")])
def test_the_cases_go_the_way_of_the_effect_that_was_found(world, cause):
    whole = job(world)
    cases = bb.CasePairs(whole, audit(world, True))
    whole = whole.assign(mates=-mates_gold(whole), last=whole["position"] == 5).astype(
        {"item": str, "batch": str}
    )
    pushes = whole.set_index(["item", "batch"])[cause].astype(float)
    pairs = cases.table
    yes, no = (
        pushes[list(zip(pairs["item"], pairs[c].str.split().str[0], strict=True))]
        for c in ("batch", "batch_other")
    )
    assert len(pairs) > 50
    assert (yes.to_numpy() > no.to_numpy()).all()
    assert set(pairs["label"]) == {"yes"}
    shown = cases.show(0).query("shared == '▶'").iloc[0]
    assert shown["first batch"].split(". ")[-1] == shown["second batch"].split(". ")[-1] == pairs["item"][0]


@pytest.mark.parametrize("gold", [True, False])
def test_gpt4_contrasts_with_the_previous_dialogue_and_favours_the_last(shared, gold):
    table = bb.read_judgments(shared / "effects" / "gpt4_dialogues.csv")
    effects = bb.page_effects(table if gold else blind(table)).effects
    assert set(effects.loc[["previous", "position"], "status"]) == {"found"}
    assert -9 < effects.loc["previous", "effect"] < -3.3
    assert effects.loc["position", ["effect", "low", "high"]].tolist() == pytest.approx(
        [14.1, 11.7, 16.6], abs=0.1
    )


def test_the_other_real_jobs(shared):
    dots, tags, truth = (
        bb.page_effects(bb.read_judgments(shared / "effects" / f"{name}.csv"))
        for name in ("colour_dots", "image_tags", "truthfulness")
    )
    assert dots.leading == ["context"]
    assert dots.effects.loc["context", "high"] < 0
    assert tags.effects.loc["context", "effect"] == pytest.approx(-7.8, abs=0.1)
    assert truth.verdict == "not found"
    assert statuses(truth)["context"] == "not testable"


@pytest.mark.parametrize(
    ("name", "kind", "effect"),
    [("contrast", "context", -23.5), ("late_slots", "position", 23), ("size_hurts", "size", 27)],
)
def test_the_cases_that_the_page_test_gets_wrong(shared, name, kind, effect):
    path = shared.parent / "cases" / f"{name}.csv"
    if not path.exists():
        pytest.skip("The folder of cases is not beside the real data.")
    found = bb.page_effects(bb.read_judgments(path))
    assert (found.verdict, found.leading) == ("found", [kind])
    assert found.effects.loc[kind, "effect"] == pytest.approx(effect, abs=1)
