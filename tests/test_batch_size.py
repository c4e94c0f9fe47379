"""The trial of page sizes: its numbers, its advice, and notebook 08."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.weightstats import DescrStatsW

import bbias_helpers as bb
from bbias_helpers import cli
from bbias_helpers.llm.sending import trial_pages, trial_sample
from bbias_helpers.llm.size_trial import SizeTrial
from bbias_helpers.workbook import asking, page_sizes, read_settings
from bbias_helpers.workbook.inputs import Inputs

from .benchmarks.batch_size import texts, trial_of
from .stand_in import KEY, completion, right_answer, texts_of


def trial_with(function, items, sizes=(1, 5, 10), gold=True):
    model = bb.LanguageModel(items, question="Is it?", model=function, progress=False)
    judgments = model(batches := trial_pages(items, sizes, 3))
    return SizeTrial(judgments.merge(items) if gold else judgments, batches, model.pages), judgments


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
    assert trial.advice(2)[:2] == (5, 1) and trial.advice(15)[:2] == (10, 1)
    # Wrong in two deals of three, each with a chance of a tenth.
    assert trial.table.loc[(10, 3), "loss_low"] < 2.8 < trial.table.loc[(10, 3), "loss_high"]
    assert trial.measure == ("errors" if gold else "disagreement")


def test_the_interval_is_a_paired_t_interval_where_pages_add_nothing():
    items, rng = texts(300, 1), np.random.default_rng(0)
    trial, judgments = trial_with(answering(items, lambda _, size: rng.random() < 0.1 + size / 50), items)
    rows = judgments.merge(items).assign(wrong=lambda t: 100.0 * (t["label"] != t["gold"]))
    by_item = rows.pivot_table("wrong", "item", "size")
    paired, found = DescrStatsW(by_item[5] - by_item[1]), trial.table.loc[5, 1]
    assert found["loss"] == pytest.approx(paired.mean) and found["error"] == pytest.approx(by_item[5].mean())
    assert found[["loss_low", "loss_high"]].tolist() == pytest.approx(paired.tconfint_mean(), abs=0.4)
    assert trial.changed_alone.mean() == pytest.approx(2 * 0.12 * 0.88, abs=0.06)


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
    assert trial.failures().loc[20, "wrong count"] == 30 and trial.advice(2).size == 5
    assert "Pages of 20 got too few usable replies" in str(page_sizes.size_answer(trial, 2, items, None))


def test_a_small_trial_says_that_it_cannot_tell():
    trial = trial_of("gentle", 1, 40)
    said = page_sizes.size_answer(trial, 2, texts(40, 1), 250_000)
    lead, text = said.lead, str(said)
    assert lead.startswith("The trial is too small to tell") and "more than you have with gold" in text
    assert f"{10 * trial.table.loc[(1, 1), 'tokens']:,.2f} at your price" in text


def test_a_page_that_loses_a_rare_class_is_not_advised():
    items = texts(400, 0).assign(gold=lambda table: (table.index < 8).astype(int))
    right = answering(items, lambda *_: False)
    trial, _ = trial_with(lambda page: right(page) if len(page) < 10 else [0] * len(page), items)
    said = page_sizes.size_answer(trial, 4, items, None)
    lead, text = said.lead, str(said)
    assert lead == "Use 5 items to a prompt." and "100 more wrong labels in 100 on the 'yes' items" in text


def test_a_model_no_better_than_a_guess_is_called_so():
    items = texts(40, 0)
    trial, _ = trial_with(answering(items, lambda *_: True), items)
    assert page_sizes.size_answer(trial, 2, items, None).lead.startswith("Check the question and the gold")


def test_a_size_at_which_no_item_got_all_its_votes_has_no_plan_of_votes():
    items, calls = texts(40, 0), iter(range(99))
    right = answering(items, lambda *_: False)
    trial, _ = trial_with(lambda page: right(page)[len(page) == 20 and next(calls) > 0 :], items, (1, 20))
    assert trial.table.index.tolist() == [(1, 1), (20, 1)] and trial.same_cost().empty


def test_a_trial_that_could_not_answer_is_refused_before_it_starts():
    items = texts(60, 0)
    sample = trial_sample(items.assign(gold=1), 60)
    assert "gold" not in sample
    with pytest.raises(bb.DataError, match="Set `deals` to 2"):
        trial_pages(sample, [1, 5], 1)
    with pytest.raises(bb.DataError, match="has 15"):
        trial_pages(trial_sample(items.assign(text=items["text"].mask(items.index > 14, " ")), 60), [1, 5], 3)


def test_a_larger_trial_keeps_the_sample_and_the_pages_of_a_smaller_one():
    items = texts(300, 0)
    assert trial_sample(items, 200)[:100].equals(trial_sample(items, 100))
    few, more = (
        set(trial_pages(items, *design).groupby("batch")["item"].agg(tuple))
        for design in (([1, 10], 2), ([1, 5, 10], 3))
    )
    assert few < more


@pytest.fixture
def comments(tmp_path):
    kinds = ["spam" if n % 4 == 0 else "ham" for n in range(160)]
    table = pd.DataFrame({"id": range(160), "text": [f"<b>{kind}</b> {n}" for n, kind in enumerate(kinds)]})
    table.assign(label=kinds).to_csv(tmp_path / "comments.csv", index=False)
    table[["text"]].to_csv(tmp_path / "texts.csv", index=False)
    return {"items_file": "comments.csv", "question": "Is it spam?", "model": "m", "sizes": "1,4,8"}


def blind_past_four(request):
    answers = {key: label if int(key) <= 4 else "no" for key, label in right_answer(request).items()}
    return completion(request, json.dumps(answers))


def test_one_command_goes_from_texts_to_a_size_and_labels_that_the_other_notebooks_open(
    run, server, comments, capfd
):
    server.answer, given = blind_past_four, comments | {"item_positive": "spam", "trial_items": 120}
    report = run("08", kernels=True, **given, label_all="yes")
    assert "Use 4 items to a prompt" in report and "simulated data" not in report.lower()
    assert "Asking m: 375 calls" in capfd.readouterr().err and "<b>spam" not in report
    labels = pd.read_csv("output/tables/08_labels.csv")
    assert len(labels) == 160 and (labels["label"] == labels["text"].str.contains("spam")).all()
    assert not any(KEY.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())
    Path("output/tables").rename("kept")
    assert "Verdict: found" in run("01 02 06", judgments_file="kept/08_trial_judgments.csv")
    assert "160 labels" in run("01 02 06", judgments_file="kept/08_judgments.csv")
    assert len(server.requests) == 375 + 40


def test_a_file_of_texts_alone_with_worked_examples_and_a_cap(run, server, comments):
    Path("examples.csv").write_text("text,label\nbuy now,yes\nhello,no\n")
    given = comments | {
        "items_file": "texts.csv",
        "examples_file": "examples.csv",
        "max_tokens_total": 50_000,
    }
    report = run("08", **given, label_all="yes")
    assert (
        "Without gold" in report
        and "max_tokens_total</code> (50,000)" in report
        and sum(server.billed) <= 50_000
    )
    labels = pd.read_csv("output/tables/08_labels.csv")
    assert (
        f"{labels['label'].count()} of 160 items are now labelled" in report and labels["label"].isna().any()
    )
    assert labels["text"].tolist() == pd.read_csv("texts.csv")["text"].tolist()
    assert "examples.csv" in json.loads(Path("output/run.json").read_text())["sha256"]
    assert server.requests[0]["messages"][1]["content"] == '{"1": "buy now"}'


def test_nothing_is_sent_without_a_model_or_without_items(run, server, comments):
    assert "This needs a language model" in run("08", items_file="comments.csv")
    assert "A model needs items" in run("07 08", model="m")
    assert cli.main(["run", "08", "-p", "base_url", "http://me:secret@127.0.0.1/v1"]) == 2
    assert not server.requests


@pytest.mark.parametrize(
    ("given", "gold"),
    [
        ({}, ["spam", "ham"]),
        ({"classes": "Spam,Ham,other"}, ["Spam", "Ham"]),
        ({"item_positive": "spam"}, [1, 0]),
        ({"item_positive": "spam", "classes": "spam,fine"}, ["spam", "fine"]),
        ({"item_positive": "spam", "classes": "bad,fine"}, None),
        ({"item_positive": "spam", "classes": "yes,no,unsure"}, ["yes", "no"]),
        ({"classes": "no,yes"}, None),
    ],
)
def test_gold_is_matched_to_the_classes_or_refused(server, comments, tmp_path, given, gold):
    given = (
        comments
        | given
        | {"items_file": tmp_path / "comments.csv", "base_url": None, "max_tokens_total": None}
    )
    data = Inputs(vars(read_settings("08", given)))
    if gold is None:
        with pytest.raises(bb.DataError, match="Use the same names"):
            asking.model_and_items(data)
    else:
        assert asking.model_and_items(data)[1].set_index("item")["gold"][["0", "1"]].tolist() == gold


def test_a_notebook_that_asks_no_model_keeps_its_own_variables_of_these_names():
    namespace = {"model": object(), "sizes": [5], "price": "high"}
    assert not vars(read_settings("03", namespace)).keys() & namespace.keys()


def test_each_run_of_a_campaign_with_a_model_answers_one_round(run, server, comments):
    given = {"items_file": "texts.csv", "question": "Is it spam?", "k": 4, "n_batches": 3, "votes": 1}
    assert "m gave 12 answers" in run("07", campaign_dir="c", model="m", **given)
    assert "Round 3 is ready" in run("07", campaign_dir="c", model="m")
    assert len(server.requests) == 6 and all(len(texts_of(request)) == 4 for request in server.requests)
