"""Stored replies: paid for once, kept through a crash, and never passed off as another model's."""

import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

import bbias_helpers as bb
from bbias_helpers.llm.replies import Reply, ReplyStore

from .helpers.model_job import BATCHES, ITEMS, NOWHERE, assert_right, model, on_page_of
from .helpers.stand_in import completion, refusal, with_body

FIXTURES = Path(__file__).parent / "fixtures"


def said(judgments):
    return " ".join(judgments.attrs["notes"])


@pytest.mark.slow
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_killed_or_interrupted_run_ends_during_a_call_and_resumes_with_no_call_repeated(
    server, tmp_path, how
):
    stalled, released = threading.Event(), threading.Event()

    def stall(_):
        stalled.set()
        released.wait(60)
        return refusal(500)

    server.answer = on_page_of("i21", stall)
    ITEMS.assign(batch=BATCHES["batch"]).to_csv(path := tmp_path / "items.csv")
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    code += "import sys, pandas, bbias_helpers as bb; items = pandas.read_csv(sys.argv[1]); "
    code += "bb.LanguageModel(items, question='Is it spam?', model='m', concurrency=1)(items)"
    with subprocess.Popen([sys.executable, "-c", code, path], stderr=subprocess.DEVNULL) as process:
        reached = stalled.wait(60)
        process.send_signal(getattr(signal, how))
        process.wait(30)  # while the server still holds the call
    released.set()
    assert reached
    assert len(server.requests) == 8
    answered, server.answer = server.requests[:7], completion
    assert_right(model()(BATCHES))
    assert len(server.requests) == 8 + 13
    assert not any(one in answered for one in server.requests[8:])


@pytest.mark.slow
def test_a_reply_that_comes_after_an_interrupt_is_kept_and_counted(server):
    def interrupting(request):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait(30)
        return completion(request)

    server.answer, released, asked = on_page_of("i03", interrupting), threading.Event(), model(concurrency=1)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            asked(BATCHES[:9])
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert len(server.billed) == 1
    released.set()
    assert_right(asked(BATCHES[:9]), 9)
    assert len(server.requests) == 3
    assert asked.budget.used == sum(server.billed)


def test_two_runs_at_once_pay_once(server):
    with ThreadPoolExecutor(2) as pool:
        for judgments in pool.map(lambda asked: asked(BATCHES), [model(), model()]):
            assert_right(judgments)
    assert len(server.requests) == 20


def test_nothing_is_bought_that_could_not_be_stored(server, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(bb.DataError, match=r"cannot be stored .* `cache_dir`"):
        model(cache_dir=tmp_path / "file")(BATCHES)
    assert not server.requests


def test_a_function_fits_the_same_slot_and_is_stored_only_on_request(server, tmp_path):
    calls = []

    def mine(texts):
        calls.append(texts)
        return None if "i03" in texts[0] else ["spam" in text for text in texts]

    for folder in (None, None, tmp_path / "kept", tmp_path / "kept"):
        assert_right(judgments := model(model=mine, cache_dir=folder)(BATCHES[:9]), 6)
    assert len(calls) == 9
    assert set(judgments["worker"]) == {"mine"}
    assert not server.requests
    assert "refused" in judgments.attrs["notes"][0]


@pytest.mark.parametrize(
    ("version", "more"), [(1, {}), (2, {"served": "m-2026", "marks": {"listed": "0123456789ab"}})]
)
def test_replies_stored_in_each_version_are_still_found_and_read(server, tmp_path, version, more):
    """The file's name holds the prompt's wording too, so a change to that would make users pay again."""
    folder = shutil.copytree(FIXTURES / f"replies_v{version}", tmp_path / "replies")
    asked = model(base_url=NOWHERE, cache_dir=folder)
    assert asked.estimate(BATCHES[:3])["stored"] == 1
    assert_right(judgments := asked(BATCHES[:3]), 3)
    assert "`cache_dir`" in said(judgments)  # since only the model's name is known to match
    (path,) = folder.glob("*.json")
    reply = Reply('{"1": "yes", "2": "no", "3": "no"}', "stop", 120, 17, 75, **more)
    assert ReplyStore(folder, [], dict).get(path.stem) == reply
    for text, error in (('{"format_version": 3}', "Upgrade"), ('{"format', "damaged")):
        path.write_text(text)
        with pytest.raises(bb.DataError, match=f"{path.name}.*{error}"):
            model(base_url=NOWHERE, cache_dir=folder)(BATCHES[:3])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"id": "small.gguf", "created": 1}, {"id": "large.gguf"}),
        ({"id": "m", "meta": {"n_params": 1}, "created": 1}, {"meta": {"n_params": 2}}),
        ({"id": "m", "root": "base", "created": 1}, {"root": "tuned"}),
        ({"id": "m:latest", "owned_by": "library", "created": 1}, {"created": 2}),
    ],
    ids=["llama.cpp", "llama.cpp with an alias", "vLLM", "Ollama"],
)
def test_another_model_under_the_same_name_is_told_by_the_servers_list(server, first, second):
    server.models = [first]
    model()(BATCHES[:6])
    server.models = [first | second]
    assert "another model" in said(model()(BATCHES[:6]))
    assert len(server.requests) == 4
    server.models = [first | ({} if "owned_by" in first else {"created": 99})]
    (note,) = model()(BATCHES[:6]).attrs["notes"]
    assert "reused" in note
    assert len(server.requests) == 4


def test_a_router_that_names_another_model_in_each_reply_is_paid_once_and_the_models_are_named(server):
    server.answer = lambda request: with_body(model=f"m-{len(server.requests) % 3}")(request)
    for end in (6, 15, 60, 60):
        assert_right(judgments := model()(BATCHES[:end]), end)
        assert len(server.requests) == end // 3
    assert "'m-0', 'm-1', 'm-2'" in said(judgments)


def finding(word, calls):
    def mine(texts):
        calls.append(texts)
        return [word in text for text in texts]

    return mine


class Finder:
    def __init__(self, word):
        self.options, self.calls = {"word": word}, 0

    def __call__(self, texts):
        self.calls += 1
        return [self.options["word"] in text for text in texts]


def has_word(texts, word):
    return [word in text for text in texts]


@pytest.mark.parametrize(
    "make",
    [
        lambda word: (
            (lambda texts: ["spam" in t for t in texts])
            if word == "spam"
            else (lambda texts: ["fine" in t for t in texts])
        ),
        partial(finding, calls=[]),
        Finder,
        lambda word: Finder(word).__call__,
        lambda word: partial(has_word, word=word),
    ],
    ids=["code", "closure", "object", "method", "partial"],
)
def test_another_function_of_the_same_name_gets_none_of_the_first_ones_replies(tmp_path, make):
    def asked(word):
        return model(model=make(word), cache_dir=tmp_path)(BATCHES[:6])

    spam, fine = asked("spam"), asked("fine")
    assert (spam["label"] != fine["label"]).all()
    assert "reused" not in said(fine)
    again = asked("spam")
    (note,) = again.attrs["notes"]
    assert "reused" in note
    assert "2" in note
    assert again.equals(spam)
