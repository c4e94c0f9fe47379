"""The trial of page sizes: its numbers, its size, when it ends, and its advice."""

import re

import numpy as np
import pytest
from statsmodels.stats.weightstats import DescrStatsW

import bbias_helpers as bb
from bbias_helpers import PageSizeTrial
from bbias_helpers.llm.trial_advice import advice_in_words
from bbias_helpers.llm.trial_pages import shuffled_pages, trial_sample
from bbias_helpers.llm.trial_result import TrialResult, sequential_z
from benchmarks.batch_size import model_of, texts, trial_of

from .helpers.model_job import job_pages


def trial_with(function, items, sizes=(1, 5, 10), gold=True):
    model = bb.LanguageModel(items, question="Is it?", model=function, progress=False)
    batches = shuffled_pages(items, sizes, 3)
    judgments = model(batches)
    return TrialResult(judgments.merge(items) if gold else judgments, batches, model.pages), judgments


def answering(items, wrong):
    """A model that is right, except in the slots and on the page sizes for which `wrong` holds."""
    truth = dict(zip(items["text"], items["gold"], strict=True))
    return lambda page: [truth[text] ^ wrong(slot, len(page)) for slot, text in enumerate(page)]


@pytest.mark.slow
@pytest.mark.parametrize("gold", [True, False])
def test_a_planted_loss_is_measured_exactly_and_the_size_below_it_advised(gold):
    items = texts(200, 0)
    trial, _ = trial_with(answering(items, lambda slot, size: slot == 9), items, gold=gold)
    assert trial.table["loss"].xs(1, level="votes").tolist() == pytest.approx([0, 0, 10])
    assert trial.advice(2)[0] == (5, 1)
    assert trial.advice(15)[0] == (10, 1)
    # Wrong in two deals of three, each with a chance of a tenth.
    assert trial.table.loc[(10, 3), "loss_low"] < 2.8 < trial.table.loc[(10, 3), "loss_high"]
    assert trial.measure == ("errors" if gold else "disagreement")


def test_the_interval_is_a_paired_t_interval_where_pages_add_nothing():
    items, rng = texts(300, 1), np.random.default_rng(0)
    trial, judgments = trial_with(answering(items, lambda _, size: rng.random() < 0.1 + size / 50), items)
    rows = judgments.merge(items).assign(wrong=lambda t: 100.0 * (t["label"] != t["gold"]))
    by_item = rows.pivot_table("wrong", "item", "size")
    paired, found = DescrStatsW(by_item[5] - by_item[1]), trial.table.loc[5, 1]
    assert found["loss"] == pytest.approx(paired.mean)
    assert found["error"] == pytest.approx(by_item[5].mean())
    assert found[["loss_low", "loss_high"]].tolist() == pytest.approx(paired.tconfint_mean(), abs=0.4)


def test_the_answers_that_change_between_two_askings_of_one_item_are_counted():
    items, seen = texts(40, 0), set()

    def changes_its_mind_on_seven(page):
        again = page[0] in seen
        seen.update(page if len(page) == 1 else [])
        return [again and text in set(items["text"][:7]) for text in page]

    model = bb.LanguageModel(items, question="Is it?", model=changes_its_mind_on_seven, progress=False)
    trial = PageSizeTrial(model, items, sizes=[1, 20], deals=2, trial_items=40).run()
    assert "7 of 40" in str(trial.about_pages())


def test_pages_that_go_wrong_as_a_whole_widen_the_interval():
    items, rng = texts(300, 1), np.random.default_rng(0)
    right = answering(items, lambda *_: False)
    apart, _ = trial_with(answering(items, lambda _, size: size > 1 and rng.random() < 0.2), items)
    whole, _ = trial_with(lambda page: np.array(right(page)) ^ (len(page) > 1 and rng.random() < 0.2), items)
    narrow, wide = (np.ptp(one.table.loc[(10, 1), ["loss_low", "loss_high"]]) for one in (apart, whole))
    assert wide / narrow == pytest.approx(10**0.5, rel=0.25)


def test_failed_pages_make_a_size_dear_and_a_size_with_no_usable_reply_is_named():
    items, rng = texts(200, 0), np.random.default_rng(0)
    right = answering(items, lambda *_: False)

    def flaky(page):
        return right(page)[len(page) == 20 or (len(page) == 10 and rng.random() < 0.5) :]

    trial, _ = trial_with(flaky, items, (1, 5, 10, 20))
    assert trial.failures().loc[20, "wrong count"] == 30
    assert trial.advice(2)[0] == (5, 1)
    assert "Pages of 20" in str(advice_in_words(trial, 2, 200, None))


def test_a_small_trial_cannot_tell_and_prices_the_job_at_the_smallest_size():
    trial = trial_of("gentle", 1, 40)
    plan, in_doubt = trial.advice(2)
    said = advice_in_words(trial, 2, 40, (250_000, 250_000))
    assert plan == (1, 1)
    assert in_doubt
    assert "too small" in said.lead
    assert "`trial_items`" in str(said)
    assert f"{10 * trial.table.loc[(1, 1), 'tokens']:,.2f}." in str(said)


def test_a_page_that_loses_a_rare_class_is_not_advised():
    items = texts(400, 0).assign(gold=lambda table: (table.index < 8).astype(int))
    right = answering(items, lambda *_: False)
    trial, _ = trial_with(lambda page: right(page) if len(page) < 10 else [0] * len(page), items)
    assert trial.table["loss"][10, 1] == pytest.approx(2)
    assert trial.advice(4)[0] == (5, 1)
    assert trial.class_losses((10, 1)).idxmax() == 1
    assert re.search(r"Pages of 10 .* yes", str(advice_in_words(trial, 4, 400, None)))


def test_a_model_no_better_than_a_guess_is_called_so():
    items = texts(40, 0)
    trial, _ = trial_with(answering(items, lambda *_: True), items)
    assert trial.reference.error_of_a_constant() <= 50
    assert "gold" in advice_in_words(trial, 2, 40, None).lead


def test_a_size_at_which_no_item_got_all_its_votes_has_no_plan_of_votes():
    items, calls = texts(40, 0), iter(range(99))
    right = answering(items, lambda *_: False)
    trial, _ = trial_with(lambda page: right(page)[len(page) == 20 and next(calls) > 0 :], items, (1, 20))
    assert trial.table.index.tolist() == [(1, 1), (20, 1)]
    assert trial.same_cost().empty


def test_a_trial_that_could_not_answer_is_refused_before_it_starts():
    items = texts(60, 0)
    model = model_of("none", items, 0)
    with pytest.raises(bb.DataError, match="`deals`"):  # gold of one class is not used
        PageSizeTrial(model, items.assign(gold=1), deals=1, trial_items=60)
    with pytest.raises(bb.DataError, match="has 15"):
        PageSizeTrial(model, items[:15], trial_items=60)
    assert model.budget.used == 0


def test_a_larger_trial_keeps_the_sample_and_the_pages_of_a_smaller_one():
    items = texts(300, 0)
    assert trial_sample(items, 200)[:100].equals(trial_sample(items, 100))
    few, more = (
        set(shuffled_pages(items, *design).groupby("batch")["item"].agg(tuple))
        for design in (([1, 10], 2), ([1, 5, 10], 3))
    )
    assert few < more


@pytest.mark.slow
def test_a_clear_answer_ends_the_trial_after_one_block_and_a_lost_size_drops_out():
    steep = PageSizeTrial(model_of("steep", items := texts(9000, 0), 0), items).run()
    assert len(steep.sample) == 1200
    assert steep.result.n_items == 100
    assert steep.plan() == (1, 1)
    model = bb.LanguageModel(
        items, question="Is it?", model=answering(items, lambda slot, _: slot > 7), progress=False
    )
    staged = PageSizeTrial(model, items).run()
    asked = staged.batches.groupby("size")["item"].nunique()
    assert staged.plan() == (5, 1)
    assert asked[10] == asked[20] == 100 < asked[5] == asked[1] < 1200


@pytest.mark.slow
@pytest.mark.parametrize("n", [300, 1500, 4000])
def test_a_trial_costs_no_more_than_it_could_save_or_is_skipped(n):
    model = model_of("none", items := texts(n, 0), 0)
    alone, paged = (model.estimate(job_pages(items, size))["tokens"] for size in (1, 20))
    staged = PageSizeTrial(model, items)
    assert staged.skipped == (n == 300)
    # The first block's single items go twice.
    cost = staged.quote().table["tokens"].iloc[0] - 100 * alone / n
    assert cost <= 1.02 * (alone - paged)
    assert staged.skipped or cost >= 0.85 * (alone - paged)
    assert not PageSizeTrial(model, items, trial_items=50).skipped


def test_the_bound_of_several_looks_is_crossed_one_time_in_ten():
    share = np.array([100, 200, 400, 600, 800, 1000, 1200]) / 1200
    steps = np.random.default_rng(0).normal(size=(40_000, 7)) * np.sqrt(np.diff(share, prepend=0))
    crossed = steps.cumsum(axis=1) / np.sqrt(share) > [sequential_z(one, 7) for one in share]
    assert crossed.any(axis=1).mean() == pytest.approx(0.1, abs=0.01)
