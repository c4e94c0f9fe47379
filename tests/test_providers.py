"""How real services answer, each played by the stand-in server: keys, errors, limits and formats."""

import json
import shutil
import ssl
import subprocess
import threading
import time
import traceback
from email.utils import formatdate
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import requests

import bbias_helpers as bb
from bbias_helpers import cli
from bbias_helpers.campaign.label_studio import LabelStudio
from bbias_helpers.llm import calls
from bbias_helpers.llm.address import Address, proxies_for
from bbias_helpers.llm.cut_prompts import composition, were_cut

from .helpers import stand_in
from .helpers.model_job import BATCHES, ITEMS, assert_right, label_everything, model, on_page_of
from .helpers.stand_in import KEY, completion, refusal, right_answer, texts_of, with_body

HUNDRED = pd.DataFrame({"item": [f"i{n:02d}" for n in range(100)]}).assign(text=lambda t: t["item"] + " spam")


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that a run waited, which pass at once."""
    waited = []
    clock = SimpleNamespace(sleep=waited.append, monotonic=lambda: time.monotonic() + sum(waited))
    monkeypatch.setattr(calls, "time", clock)
    return waited


def in_turn(*troubles):
    left = list(troubles)
    return lambda request: left.pop(0) if left else completion(request)


def test_openais_key_and_account_go_to_no_other_address(server, monkeypatch, tmp_path):
    (netrc := tmp_path / "netrc").write_text("machine 127.0.0.1 login me password mine")
    for name, value in {"OPENAI_ORG_ID": "org-1", "MY_KEY": "other-key", "NETRC": str(netrc)}.items():
        monkeypatch.setenv(name, value)
    model()(BATCHES[:3])
    assert {(h["Authorization"], h["OpenAI-Organization"]) for h in server.headers} == {
        (f"Bearer {KEY}", "org-1")
    }
    for variable, sent in ((None, None), ("MY_KEY", "Bearer other-key")):
        with stand_in.serving() as other:
            model(base_url=other.url, api_key_env=variable)(BATCHES[:3])
        assert {(h["Authorization"], h["OpenAI-Organization"]) for h in other.headers} == {(sent, None)}


@pytest.mark.parametrize(
    ("address", "gets_it"),
    [
        ("https://api.openai.com/v1/", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://gateway.example/ours/v1/", True),
        ("https://gateway.example/theirs/v1", False),
    ],
)
def test_which_addresses_count_as_openais(monkeypatch, address, gets_it):
    """The request is only prepared."""
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/ours/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    prepared = requests.Request("POST", address, auth=Address(address, None)).prepare()
    assert (KEY in str(prepared.headers)) == gets_it


def test_a_key_follows_no_redirect_and_is_never_shown(server):
    with stand_in.serving() as other:
        server.answer = lambda _: refusal(307, Location=f"{other.url}/chat/completions")
        with pytest.raises(bb.DataError, match=r"moved.*`base_url`"):
            model()(BATCHES)
        other.answer = lambda _: refusal(401)
        with pytest.raises(bb.DataError, match=r"no key.*`api_key_env`"):
            model(base_url=other.url)(BATCHES)
    assert other.keys == {None}
    for typed, said in (("gsk_" + "a1" * 12, "`api_key_env`"), ("UNSET_KEY", "UNSET_KEY")):
        with pytest.raises(bb.DataError, match=said) as caught:
            model(api_key_env=typed)(BATCHES)
        assert "gsk_" not in str(caught.value)


@pytest.mark.parametrize("ending", ["", "/chat/completions"])
def test_an_azure_address_keeps_its_version_and_gets_its_key_in_its_own_header(server, monkeypatch, ending):
    monkeypatch.setenv("AZURE_KEY", "azure-key")
    server.path = "/v1/deployments/d/chat/completions?api-version=2024-10-21"
    address = f"{server.url}/deployments/d{ending}?api-version=2024-10-21"
    assert_right(model(base_url=address, api_key_env="AZURE_KEY")(BATCHES[:6]), 6)
    assert {(h["api-key"], h["Authorization"]) for h in server.headers} == {("azure-key", None)}


def test_a_wrong_address_stops_at_once(server, pauses):
    with pytest.raises(bb.DataError, match=r"404.*`base_url`"):
        model(base_url=server.url.removesuffix("/v1"))(BATCHES)
    with stand_in.serving() as closed:
        pass
    with pytest.raises(bb.DataError, match=f"{closed.url}.*`base_url`"):
        model(base_url=closed.url)(BATCHES)
    assert not pauses
    assert len(server.requests) == 1
    for address in ("127.0.0.1:80", "http://me:secret@127.0.0.1/v1", "http://127.0.0.1/v1?key=secret"):
        with pytest.raises(bb.DataError, match="`base_url`") as caught:
            model(base_url=address)
        assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("answer", "said", "most_calls"),
    [
        (refusal(401, f"Incorrect key: {KEY[:14]}***"), "OPENAI_API_KEY.*401", 1),
        (refusal(404, "no such model"), r"'m' .*\(404\): no such model", 1),
        (refusal(429, "insufficient_quota"), "credit.*insufficient_quota", 1),
        (refusal(429, "for today", **{"Retry-After": "7200"}), "rate limit.*for today", 1),
        ((200, "<html>a home page</html>"), "API.*`base_url`", 1),
        (refusal(403, f"Not for {KEY[:14]}***"), r"5 pages in a row .*\(403\): Not for OPENAI_API_KEY", 5),
        (refusal(400, f"Bad\nschema for {KEY}"), r"\(400\): Bad schema for OPENAI_API_KEY", 15),
        (refusal(503), "5 pages in a row", 15),
    ],
)
def test_what_would_fail_every_page_stops_early_with_one_line(server, answer, said, most_calls):
    server.answer = lambda _: answer
    with pytest.raises(bb.DataError, match=said) as caught:
        model()(BATCHES)
    assert len(server.requests) <= most_calls
    assert "\n" not in str(caught.value)
    assert KEY[:14] not in "".join(traceback.format_exception(caught.value))


def test_errors_that_begin_later_stop_the_run_too_and_a_lone_page_is_no_excuse(server):
    server.answer = lambda request: completion(request) if len(server.requests) == 1 else refusal(403, "Gone")
    with pytest.raises(bb.DataError, match=r"single items too.*Gone"):
        model()(BATCHES)
    assert len(server.requests) <= 10
    with pytest.raises(bb.DataError, match="single items too"):
        model()(BATCHES[3:6])


ERRORS = {
    "moderation": refusal(403, "Your input was flagged"),
    "any wording": refusal(400, "Eingabe zu lang"),
    "unprocessable": refusal(422, "No"),
    "too large": refusal(413),
    "a crash": refusal(500, "Oops"),
    "a broken line": (0, ""),
    "inside a 200": (200, {"error": {"code": 403, "message": "flagged"}}),
    "inside a choice": (200, {"choices": [{"error": {"message": "upstream"}, "message": {"content": ""}}]}),
    "as the ending": (200, {"choices": [{"finish_reason": "error", "message": {"content": '{"1": "no"}'}}]}),
    "no choices": (200, {"choices": []}),
    "in a list": (400, [{"error": {"code": 400, "message": "blocked"}}]),
    "a limit of its own": refusal(429, "Request too large"),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ERRORS)
@pytest.mark.parametrize("first", [True, False])
def test_one_bad_text_in_100_leaves_the_other_99_labelled_and_is_asked_again_later(server, kind, first):
    def answer(request):
        bad.setdefault("text", texts_of(request)["1"] if first else "i50 spam")
        return ERRORS[kind] if bad["text"] in texts_of(request).values() else completion(request)

    server.answer, bad = answer, {}
    judgments, notes = label_everything(model(HUNDRED), HUNDRED, 10)
    assert set(HUNDRED["item"]) - set(judgments["item"]) == {bad["text"][:3]}
    assert len(judgments) == 99
    assert f"for item {bad['text'][:3]!r}" in " ".join(notes)
    server.answer = completion
    assert len(label_everything(model(HUNDRED), HUNDRED, 10)[0]) == 100


@pytest.mark.slow
def test_many_flagged_texts_side_by_side_do_not_stop_the_job(server):
    server.answer = lambda request: (
        ERRORS["moderation"] if "'i1" in str(texts_of(request)) else completion(request)
    )
    assert len(label_everything(model(HUNDRED), HUNDRED, 20)[0]) == 90
    judgments = (asked := model(HUNDRED))(HUNDRED.assign(batch=HUNDRED["item"]))
    assert len(judgments) == 90
    assert asked.pages.loc["i10", "reason"].endswith("Your input was flagged")


def test_a_prompt_past_the_context_fails_alone(server):
    server.answer = on_page_of("i03", lambda _: refusal(400, "it exceeds the available context size"))
    assert_right((asked := model())(BATCHES[:9]), 6)
    assert asked.pages["status"]["1"] == "too long"
    assert len(server.requests) == 3


def test_a_call_that_timed_out_counts_toward_the_cap_and_is_asked_on_the_next_run(server):
    released = threading.Event()
    model()(BATCHES[:3])
    server.answer, asked = on_page_of("i03", lambda _: (released.wait(30) and 0, "")), model(timeout=0.05)
    judgments = asked(BATCHES[:6])
    released.set()
    assert asked.pages["status"].tolist() == ["answered", "no reply"]
    assert sum(asked.budget.spent) > 3 * 150
    assert "no reply" in " ".join(judgments.attrs["notes"])
    server.answer = completion
    assert_right(model()(BATCHES[:6]), 6)


GEMINI = 429, [{"error": {"code": 429, "message": "Quota", "details": [{"retryDelay": "41s"}]}}]
UNTOLD = 429, {"error": {"message": "Slow down"}}


@pytest.mark.parametrize(
    ("troubles", "waits"),
    [
        (lambda: [refusal(429, **{"Retry-After": "70"})], [70]),
        (lambda: [refusal(429, **{"Retry-After": formatdate(time.time() + 50, usegmt=True)})], [50]),
        (lambda: [GEMINI], [41]),
        (lambda: [UNTOLD] * 9, [0.5, 1, 2, 4, 8, 16, 30, 30, 30]),
        (lambda: [(200, {"error": {"code": 429}}), (500, "Oops")], [0.5, 0.5]),
    ],
    ids=["seconds", "a date", "in the body", "not told", "inside a 200, then a 500"],
)
def test_a_rate_limit_is_waited_out(server, pauses, troubles, waits):
    server.answer = in_turn(*troubles())
    assert_right(model()(BATCHES[:6]), 6)
    assert pauses == pytest.approx(waits, abs=0.3, rel=0.1)


def formats(server):
    return [request.get("response_format", {}).get("type") for request in server.requests]


@pytest.mark.parametrize("takes", ["json_object", None])
def test_a_server_that_refuses_schemas_gets_the_next_best_format(server, takes):
    server.answer = lambda request: (
        completion(request) if formats(server)[-1] == takes else refusal(400, "No")
    )
    assert_right(model(concurrency=1)(BATCHES[:9]), 9)
    assert formats(server) == ["json_schema", *["json_object"] * (takes is None), takes, takes, takes]


def test_a_schema_that_is_too_large_is_dropped_for_large_pages_alone(server):
    def answer(request):
        large = len(texts_of(request)) > 20 and formats(server)[-1] == "json_schema"
        return refusal(400, "Too many properties") if large else completion(request)

    server.answer, batches = answer, BATCHES.assign(batch=np.repeat([*"abcd"], [3, 27, 27, 3]))
    assert_right(model(concurrency=1)(batches))
    assert formats(server) == ["json_schema", "json_schema", "json_object", "json_object", "json_schema"]


DRAFT = '{"1": "no", "2": "yes", "3": "yes"}'


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (f"<think>Perhaps {DRAFT} {{or not</think>\n\nRIGHT", "answered"),
        (f"Perhaps {DRAFT}</think>RIGHT", "answered"),
        ("Here {you} go:\n```json\nRIGHT\n```\nAnything else?", "answered"),
        ('You gave {"1": "a", "2": "b", "3": "c"}, so: RIGHT', "answered"),
        (f"<think>Perhaps {DRAFT}", "malformed"),
        (f"Either {DRAFT} or RIGHT", "malformed"),
    ],
)
def test_json_is_found_after_thinking_and_among_words_but_a_draft_is_no_answer(server, content, status):
    server.answer = lambda request: completion(
        request, content.replace("RIGHT", json.dumps(right_answer(request)))
    )
    assert_right((asked := model())(BATCHES[:3]), 3 * (status == "answered"))
    assert asked.pages["status"].tolist() == [status]


def test_a_reply_in_parts_is_read_without_its_thinking(server):
    parts = [{"type": "thinking", "thinking": DRAFT}, {"type": "text", "text": '{"1": "yes"}'}]
    server.answer = with_body(choices=[{"message": {"content": parts}}])
    assert_right(model()(BATCHES[:1]), 1)


def test_a_reasoning_model_is_asked_as_it_wants_and_may_run_out_of_room_with_a_400(server):
    def answer(request):
        if "max_tokens" in request:
            return refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if "temperature" in request:
            return refusal(400, "'temperature' does not support 0 with this model.")
        if request["max_completion_tokens"] < (8000 if "i57" in str(texts_of(request)) else 4000):
            return refusal(400, "Could not finish the message because max_tokens was reached.")
        return completion(request)

    server.answer, asked = answer, model(max_tokens_total=50_000)
    assert_right(asked(BATCHES), 57)
    assert len(server.requests) == 22
    assert asked.pages["status"].iloc[-1] == "cut short"
    assert asked.budget.used > sum(server.billed) + 4000
    assert model().estimate(BATCHES)["calls"] == 0
    assert_right(model(thinking_tokens=9000)(BATCHES))


def test_a_small_job_on_a_reasoning_model_fits_under_the_usual_cap(server):
    server.answer = lambda request: (
        refusal(400, "Use max_completion_tokens") if "max_tokens" in request else completion(request)
    )
    assert_right(model()(BATCHES[:9]), 9)


# Words, and the tokens that each takes. Scripts differ sevenfold in bytes to a token.
SCRIPTS = {
    "English": ("reading ", 1),
    "Chinese": ("图书馆很大", 3),
    "Hindi": ("किताबें ", 7),
    "Thai": ("ห้องสมุด", 2),
}


def cutting(context, to):
    def answer(request):
        content = request["messages"][-1]["content"]
        tokens = (
            60 + sum(n * content.count(word) for word, n in SCRIPTS.values()) + 6 * len(texts_of(request))
        )
        return completion(request, prompt_tokens=tokens if tokens <= context else to)

    return answer


def of_tokens(script, tokens):
    word, n = SCRIPTS[script]
    return word * (tokens // n)


def of_mixed_lengths(script, long):
    """15 items that fit a context of 4,096, and then some with these `long` counts of tokens."""
    texts = [of_tokens(one, n) for one in SCRIPTS for n in (20, 90, 400)]
    texts.append("-" * 9000 + of_tokens(script, 300))
    texts += [of_tokens(script, n) for n in (2100, 3900, *long)]
    return pd.DataFrame({"item": range(len(texts)), "batch": range(len(texts)), "text": texts})


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize(
    ("to", "long"), [(2050, [4200]), (4096, [4300, 4700]), (3000, [9000]), (3000, [4200, 8000, 9000])]
)
def test_a_cut_prompt_is_told_from_the_counts_of_other_pages_in_any_script(script, to, long):
    prompt = model(model=list).prompt
    prompts = [prompt.request([text]) for text in of_mixed_lengths(script, long)["text"]]
    counted = np.array([cutting(4096, to)(one)[1]["usage"]["prompt_tokens"] for one in prompts])
    texts = [" ".join(message["content"] for message in one["messages"]) for one in prompts]
    assert were_cut([*map(composition, texts)], counted).tolist() == [False] * 15 + [True] * len(long)


def test_cut_prompts_give_no_labels_and_are_asked_again_on_request(server):
    to = 3000
    long = [4200, 8000, 9000]
    items = of_mixed_lengths("Hindi", long)
    server.answer, asked = cutting(4096, to), model(items, max_tokens_total=10**6)
    asked(items)
    assert asked.pages["status"].tolist() == ["answered"] * 15 + ["too long"] * len(long)
    server.answer, asked = cutting(10**5, 0), model(items, max_tokens_total=10**6, retry_failed=True)
    assert len(asked(items)) == len(items)
    assert len(server.requests) == len(items) + len(long)


@pytest.mark.parametrize(
    ("text", "counted", "status"),
    [
        ("word " * 3000, 2051, "too long"),
        ("word " * 2000, 2048, "too long"),
        ("图书馆很大" * 3000, 2051, "too long"),
        ("word " * 1400, 2048, "answered"),
        ("किताबें " * 1000, 1500, "answered"),
    ],
    ids=["fewer tokens than words", "the context exactly", "no spaces", "by chance", "vowel signs"],
)
def test_a_cut_prompt_with_no_other_page_to_go_by(server, text, counted, status):
    items = ITEMS[:1].assign(text=text, batch=1)
    server.answer, asked = lambda request: completion(request, prompt_tokens=counted), model(items)
    asked(items)
    assert asked.pages["status"].tolist() == [status]


@pytest.mark.parametrize("trouble", [refusal(402), refusal(403), (200, {"choices": [{"message": {}}]})])
def test_a_run_that_is_stopped_midway_says_what_it_spent(server, trouble):
    server.answer = lambda request: completion(request) if len(server.requests) <= 5 else trouble
    asked = model(concurrency=1)
    with pytest.raises(bb.DataError, match=r"\d+ in all, are stored") as stop:
        asked(BATCHES)
    assert f"spent {asked.budget.used:,} tokens" in str(stop.value)
    assert asked.budget.used >= sum(server.billed)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_calls_to_this_machine_pass_no_proxy(server, monkeypatch, variable, host):
    for name in ("no_proxy", "NO_PROXY", "http_proxy", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "made-up-token")
    address = server.url.replace("127.0.0.1", host)
    with stand_in.serving() as proxy:
        monkeypatch.setenv(variable, proxy.url.removesuffix("/v1"))
        assert_right(model(base_url=address, api_key_env="OPENAI_API_KEY")(BATCHES[:6]), 6)
        with pytest.raises(bb.DataError, match="404"):
            LabelStudio(address, "c").exports()
        assert not proxy.headers
        assert server.headers[-1]["Authorization"] == "Token made-up-token"
        requests.get(address, timeout=30)  # as any other call would go
        assert len(proxy.headers) == 1


@pytest.mark.parametrize(
    ("host", "direct"),
    [
        ("[::1]", True),
        ("0.0.0.0", True),
        ("a.localhost", True),
        ("127.0.0.1.example", False),
        ("a.example", False),
    ],
)
def test_other_machines_are_still_reached_through_the_proxy(monkeypatch, host, direct):
    """Nothing is sent."""
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    url = f"http://{host}:8080/v1"
    settings = requests.Session().merge_environment_settings(url, proxies_for(url), None, None, None)
    assert ("http" in settings["proxies"]) != direct


@pytest.mark.skipif(not shutil.which("openssl"), reason="Needs openssl, to make a certificate.")
def test_a_certificate_error_is_named_and_its_remedy_works(tmp_path, monkeypatch):
    key = tmp_path / "key.pem"
    certificate = tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with stand_in.serving(tls=context) as secure:
        asked = model(base_url=secure.url, cache_dir=tmp_path)
        with pytest.raises(bb.DataError, match=r"certificate .* self.signed .* REQUESTS_CA_BUNDLE"):
            asked(BATCHES[:3])
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
        assert_right(asked(BATCHES[:3]), 3)


def test_request_fields_are_sent_and_their_replies_kept_apart(run, server):
    ITEMS[:3].drop(columns="gold").to_csv("texts.csv", index=False)
    given = {"items_file": "texts.csv", "question": "Is it spam?", "model": "m", "label_all": "yes"}
    run("08", **given)
    run("08", **given, reasoning_effort="low", request_fields='{"top_p": 0.9, "think": false}')
    assert len(server.requests) == 6
    assert "reasoning_effort" not in server.requests[0]
    assert server.requests[-1].items() >= {"reasoning_effort": "low", "top_p": 0.9, "think": False}.items()
    assert cli.main(["run", "08", "-p", "request_fields", "top_p=0.9"]) == 2
    with pytest.raises(bb.DataError, match=r"'max_tokens'.*`request_fields`"):
        model(request_fields={"max_tokens": 10**6})


def test_the_schema_can_be_turned_off_for_a_server_that_then_leaves_the_content_empty(server):
    server.answer = lambda request: completion(request, "" if "response_format" in request else None)
    with pytest.raises(bb.DataError, match=r"`json_schema` to no.*`retry_failed`"):
        model()(BATCHES)
    assert_right(model(json_schema=False, retry_failed=True)(BATCHES))


def test_a_temperature_that_was_refused_is_said_to_be_dropped(server):
    assert "temperature" not in " ".join(model()(BATCHES[:3]).attrs["notes"])
    server.answer = lambda request: (
        refusal(400, "'temperature' is not supported") if "temperature" in request else completion(request)
    )
    assert_right(judgments := model()(BATCHES[:6]), 6)
    assert "`temperature`" in " ".join(judgments.attrs["notes"])


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("/v1//", "/v1"),
        ("/v1/chat/completions/", "/v1"),
        ("/v1?", "/v1"),
        ("/v1/#docs", "/v1"),
        ("/d/chat/completions?api-version=1#x", "/d?api-version=1"),
        ("/chat/completions/v1", "/chat/completions/v1"),
    ],
)
def test_an_address_has_one_spelling_since_it_names_the_stored_replies(typed, kept):
    assert Address(f"http://127.0.0.1:1{typed}", None).url == f"http://127.0.0.1:1{kept}"
