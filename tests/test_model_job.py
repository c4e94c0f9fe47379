"""A model's job is its stored replies: any run goes on from the last, and a finished job makes no call."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bbias_helpers import PageSizeTrial
from benchmarks.common import ROOT

from .helpers.model_job import (
    ITEMS,
    NOWHERE,
    assert_right,
    job_pages,
    label_everything,
    model,
    on_page_of,
    thinking,
)
from .helpers.stand_in import completion, refusal, texts_of

pytestmark = pytest.mark.slow

FIXTURES = ROOT / "tests" / "fixtures"
JOB = {"items_file": "texts.csv", "question": "Is it spam?", "model": "m", "label_all": "yes"}


@pytest.fixture
def texts(tmp_path):
    ITEMS[["item", "text"]].to_csv(tmp_path / "texts.csv", index=False)


def only_small_pages(error):
    """The page with i03 gets this answer until it is down to two items."""
    return on_page_of("i03", lambda request: (error if len(texts_of(request)) > 2 else completion)(request))


def test_pending_halves_are_in_the_estimate_and_its_cap(server):
    def answer(request):
        size = len(texts_of(request))
        return completion(request, "Sure!") if size == 20 else refusal(402)

    server.answer = answer
    with pytest.raises(ValueError, match="out of credit"):
        label_everything(model(), ITEMS, 20)
    server.answer = completion
    plan = (asked := model()).estimate(job_pages(ITEMS, 20), halving=True)
    before = sum(server.billed)
    assert plan["calls"] == 6
    assert plan["stored_tokens"] == before
    assert_right(label_everything(asked, ITEMS, 20)[0])
    assert plan["tokens"] == pytest.approx(sum(server.billed) - before, rel=0.2)


@pytest.mark.parametrize(
    "error",
    [
        lambda _: refusal(503),
        lambda _: refusal(403),
        lambda request: completion(request, "Sure!"),
        lambda request: completion(request, finish_reason="length"),
    ],
    ids=["503", "403", "malformed", "cut short"],
)
def test_a_page_that_was_labelled_in_halves_is_never_bought_whole(server, error):
    server.answer = only_small_pages(error)
    judgments, _ = label_everything(model(), ITEMS, 20)
    assert_right(judgments)
    assert (judgments["position"] == judgments.groupby("batch").cumcount() + 1).all()
    server.answer = completion
    calls = len(server.requests)
    for change in ({}, {"max_tokens_total": 1}, {"retry_failed": True}, {"thinking_tokens": 500}):
        assert label_everything(model(**change), ITEMS, 20)[0].equals(judgments)
    assert len(server.requests) == calls


def test_halves_in_a_folder_with_no_decisions_are_found(tmp_path):
    folder = shutil.copytree(FIXTURES / "replies_v2_halved", tmp_path / "replies")
    asked = model(base_url=NOWHERE, cache_dir=folder)
    for _ in range(2):
        assert_right(judgments := label_everything(asked, ITEMS[:16], 8)[0], 16)
        assert sorted(judgments["batch"].value_counts()) == [2, 2, 4, 8]


def test_stored_decisions_are_read(tmp_path):
    """They say that the trial is skipped, and that a page and one of its halves met an error."""
    folder = shutil.copytree(FIXTURES / "decisions_v2", tmp_path / "replies")
    asked = model(base_url=NOWHERE, cache_dir=folder)
    plan = asked.estimate(job_pages(ITEMS[:16], 8), halving=True)
    assert plan[["pages", "calls"]].tolist() == [6, 4]
    PageSizeTrial(asked, ITEMS[:16]).run()
    (path,) = folder.glob("decisions/*")
    assert path.read_bytes() == (FIXTURES / "decisions_v2" / "decisions" / path.name).read_bytes()


@pytest.mark.parametrize("decisions", ["kept", "none"])
@pytest.mark.parametrize("first", [None, (0.4, 1.6), (1, 8)])
def test_a_finished_job_makes_no_call_at_any_price(server, tmp_path, first, decisions):
    items = pd.DataFrame({"item": [*map(str, range(250))], "text": [f"text {n}" for n in range(250)]})
    design = {"sizes": [1, 5], "deals": 2, "accepted_loss": 5}

    def labels(prices):
        return PageSizeTrial(model(items), items, prices=prices, **design).run().label_all().judgments

    others = [None, (0.4, 1.6), (1, 8)]
    assert len({len(PageSizeTrial(model(items), items, prices=one, **design).sample) for one in others}) == 3
    finished = labels(first)
    calls = len(server.requests)
    for prices in others:
        if decisions == "none":
            shutil.rmtree(tmp_path / "cache" / "replies" / "decisions")
        assert labels(prices).equals(finished)
        assert len(server.requests) == calls


def test_a_trial_with_a_few_errors_is_over_for_good_unless_they_are_retried(server):
    def trial(**options):
        return PageSizeTrial(model(**options), ITEMS, sizes=[1, 5], deals=1, trial_items=60)

    server.answer = on_page_of("i03", lambda _: refusal(503))
    first = trial().run()
    server.answer = completion
    calls = len(server.requests)
    assert trial().is_over
    assert trial().result.table.equals(first.result.table)
    assert first.result.n_items == 59
    assert_right(label_everything(model(), ITEMS, 1)[0])
    assert trial().result.n_items == 59
    assert len(server.requests) == calls + 1
    assert trial(retry_failed=True).run().result.n_items == trial().result.n_items == 60


def test_texts_that_were_cut_to_one_length_beforehand_keep_their_labels(server):
    rng = np.random.default_rng(0)
    lengths = rng.permutation([512] * 33 + list(rng.integers(100, 500, 17)))
    # A word is a token, and some documents have longer words than others.
    texts = [" ".join("x" + "ab" * n for n in rng.poisson(rng.uniform(1.3, 2), length)) for length in lengths]
    items = pd.DataFrame({"item": range(50), "batch": range(50), "text": texts})
    server.answer = lambda request: completion(
        request, prompt_tokens=70 + len(texts_of(request)["1"].split())
    )
    assert len(model(items)(items)) == 50


def test_the_quote_says_what_stored_replies_take_from_the_cap(run, server, texts):
    run("08", **JOB, max_tokens_total=3000)
    stored = sum(server.billed)
    report = run("08", **JOB, max_tokens_total=4000, dry_run="yes")
    assert re.search(rf"4,000 tokens.* {stored:,} .* {4000 - stored:,}\b", report)
    assert "may stop early" in report
    assert "may stop early" not in run("08", **JOB, max_tokens_total=40_000, dry_run="yes")


@pytest.mark.parametrize(
    "given", [{"model": "gpt-5-mini"}, {"model": "openai/o3"}, {"reasoning_effort": "high"}]
)
def test_a_reasoning_model_is_quoted_with_its_thinking(run, server, texts, given):
    server.answer = thinking(600)
    run("08", **JOB | given, price=0.25, reply_price=2)
    quote = pd.read_csv("output/tables/08_estimate.csv").iloc[-1]
    assert 0.5 * quote["tokens"] < sum(server.billed) < quote["tokens"]
    assert len(server.requests) == 60


def test_thinking_that_nobody_foresaw_stops_the_run_near_three_times_the_quoted_cost(run, server, texts):
    def cost():
        sent = sum(completion(request)[1]["usage"]["prompt_tokens"] for request in server.requests)
        return (0.25 * sent + 2 * (sum(server.billed) - sent)) / 1e6

    def quoted():
        quote = pd.read_csv("output/tables/08_estimate.csv").iloc[-1]
        return (0.25 * quote["prompt_tokens"] + 2 * quote["reply_tokens"]) / 1e6

    server.answer = thinking(200)
    given = JOB | {"price": 0.25, "reply_price": 2, "concurrency": 1}
    run("08", **given)
    assert pd.read_csv("output/tables/08_labels.csv")["label"].isna().any()
    first = cost()
    assert 3 * quoted() < first < 3.3 * quoted()
    run("08", **given)
    assert pd.read_csv("output/tables/08_labels.csv")["label"].count() == 60
    assert cost() - first == pytest.approx(quoted(), rel=0.02)


def test_our_labels_file_gives_as_gold_only_the_users_own_answers_to_the_same_question(run, server):
    def own_labels(**given):
        report = run("08", **JOB | {"items_file": "back.csv"} | given)
        labels = pd.read_csv("output/tables/08_labels.csv")
        return int((labels.get("labelled_by") == "you").sum()) if "labelled_by" in labels else 0, report

    ITEMS.assign(gold=ITEMS["gold"][:5]).to_csv("back.csv", index=False)
    assert own_labels()[0] == 5
    shutil.copy("output/tables/08_labels.csv", "back.csv")
    assert own_labels()[0] == 5
    assert len(server.requests) == 60
    server.answer = lambda request: completion(request, '{"1": "prose"}')
    n, report = own_labels(question="What is it?", classes="prose,verse")
    assert n == 0
    assert "gold=label" in report
    assert set(pd.read_csv("output/tables/08_labels.csv")["label"]) == {"prose"}
    assert own_labels(item_columns="gold=label")[0] == 60


def test_ctrl_c_of_the_command_says_what_was_spent_and_the_next_run_goes_on(run, server, texts):
    stalled = threading.Event()
    released = threading.Event()

    def stall_at_the_tenth(request):
        if len(server.requests) < 10:
            return completion(request)
        stalled.set()
        released.wait(60)
        return 0, ""

    server.answer = stall_at_the_tenth
    code = "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); "
    code += "from bbias_helpers.cli import main; sys.exit(main())"
    flags = [word for name, value in JOB.items() for word in ("-p", name, value)]
    command = [sys.executable, "-c", code, "run", "08", *flags, "-p", "concurrency", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        reached = stalled.wait(90)
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=60)[1]
    released.set()
    assert reached
    assert process.returncode == 130
    assert "Traceback" not in said
    assert re.search(rf"spent {sum(server.billed):,} tokens.* 1 call under way.* 9 in all", said)
    server.answer = completion
    assert "60 of 60 items" in run("08", **JOB)
    assert len(server.billed) == 60
    assert Path("output/tables/08_labels.csv").exists()


@pytest.mark.skipif(os.name != "posix", reason="It sends a signal.")
def test_a_model_that_is_still_waiting_its_turn_at_ctrl_c_is_never_called(server, tmp_path):
    start = "import signal, sys; signal.signal(2, signal.default_int_handler); "
    code = start + "from bbias_helpers.cli import main; sys.exit(main())"
    given = {name: ROOT / "data" / f"{name[:-5]}.csv" for name in ("judgments_file", "items_file")}
    given |= {"model": "m", "question": "Spam?", "label_all": "yes", "n_jobs": 1}
    flags = [word for name, value in given.items() for word in ("-p", name, str(value))]
    with subprocess.Popen([sys.executable, "-c", code, "run", "06", "08", *flags], cwd=tmp_path) as running:
        while running.poll() is None and not list(tmp_path.glob("output/.unfinished/notebooks/06*")):
            time.sleep(0.02)
        running.send_signal(signal.SIGINT)
    assert running.returncode == 130
    assert not server.requests
