"""Notebooks 08 and 07 with a model: what they ask before they pay, what they say, and the files they keep."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import bbias_helpers as bb
from bbias_helpers import cli
from bbias_helpers.llm.budget import money
from bbias_helpers.workbook import ModelSetup, asking, read_settings
from benchmarks.common import ROOT

from .helpers import in_process
from .helpers.notebook_steps import data_of
from .helpers.stand_in import KEY, completion, refusal, right_answer, texts_of


@pytest.fixture
def comments(tmp_path):
    kinds = ["spam" if n % 4 == 0 else "ham" for n in range(160)]
    table = pd.DataFrame({"id": range(160), "text": [f"<b>{kind}</b> {n}" for n, kind in enumerate(kinds)]})
    table.assign(label=kinds).to_csv(tmp_path / "comments.csv", index=False)
    table[["text"]].to_csv(tmp_path / "texts.csv", index=False)
    return {"items_file": "comments.csv", "question": "Is it spam?", "model": "m", "sizes": "1,4,8"}


def labelled_at():
    """The page size at which notebook 08 labelled the file."""
    return pd.read_csv("output/tables/08_judgments.csv").groupby("batch").size().max()


def blind_past_four(request):
    answers = {key: label if int(key) <= 4 else "no" for key, label in right_answer(request).items()}
    return completion(request, json.dumps(answers))


def test_one_command_goes_from_texts_to_a_size_and_labels_that_the_other_notebooks_open(
    run, server, comments, capfd
):
    server.answer, given = blind_past_four, comments | {"item_positive": "spam", "trial_items": 120}
    report = run("08", kernels=True, **given, label_all="yes")
    assert labelled_at() == 4
    assert "4 items" in report
    assert "simulated data" not in report.lower()
    assert "518 calls" in capfd.readouterr().err
    assert "<b>spam" not in report
    labels = pd.read_csv("output/tables/08_labels.csv")
    assert len(labels) == 160
    assert (labels["model_label"] == labels["text"].str.contains("spam")).all()
    assert f"spent {sum(server.billed):,} tokens" in report
    assert not any(KEY.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())
    Path("output/tables").rename("kept")
    assert "Verdict: found" in run("01 02 06", judgments_file="kept/08_trial_judgments.csv")
    assert "160 labels" in run("01 02 06", judgments_file="kept/08_judgments.csv")
    assert len(server.requests) == 314 + 35 + 40  # two blocks, the second without size 8; labels


def test_a_file_of_texts_alone_with_worked_examples_and_a_cap(run, server, comments):
    Path("examples.csv").write_text("text,label\nbuy now,yes\nhello,no\n")
    given = comments | {
        "items_file": "texts.csv",
        "examples_file": "examples.csv",
        "max_tokens_total": 12_000,
    }
    report = run("08", **given, label_all="yes")
    assert not Path("output/tables/08_trial_judgments.csv").exists()
    assert "max_tokens_total</code> (12,000)" in report
    assert sum(server.billed) <= 12_000
    labels = pd.read_csv("output/tables/08_labels.csv")
    assert f"{labels['label'].count()} of 160 items" in report
    assert labels["label"].isna().any()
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
    data = data_of(given, "08")
    if gold is None:
        with pytest.raises(bb.DataError, match="Use the same names"):
            ModelSetup(data)
    else:
        assert ModelSetup(data).items.set_index("item")["gold"][["0", "1"]].tolist() == gold


def test_a_notebook_that_asks_no_model_keeps_its_own_variables_of_these_names():
    namespace = {"model": object(), "sizes": [5], "price": "high"}
    assert not read_settings("03", namespace).given.keys() & namespace.keys()


def test_each_run_of_a_campaign_with_a_model_answers_one_round(run, server, comments):
    given = {"items_file": "texts.csv", "question": "Is it spam?", "k": 4, "n_batches": 3, "votes": 1}
    assert "m gave 12 answers" in run("07", campaign_dir="c", model="m", **given)
    assert "Nothing was sent" in run("07", campaign_dir="c", model="m", dry_run="yes")
    assert len(server.requests) == 3
    assert "Round 3 is ready" in run("07", campaign_dir="c", model="m")
    assert len(server.requests) == 6
    assert all(len(texts_of(request)) == 4 for request in server.requests)


def test_a_dry_run_sends_nothing_and_its_quote_holds_for_the_real_run(run, server, comments):
    given = comments | {
        "item_positive": "spam",
        "trial_items": 60,
        "label_all": "yes",
        "price": 2,
        "reply_price": 10,
    }
    report = run("08", **given, dry_run="yes")
    assert "Nothing was sent" in report
    assert not server.headers
    assert not Path("output/tables/08_labels.csv").exists()
    quote = pd.read_csv("output/tables/08_estimate.csv")
    assert quote["calls"].tolist() == [120 + 45 + 24, 160, 20]
    assert quote["in this run"].tolist() == [
        True,
        True,
        False,
    ]
    assert quote["cost"].tolist() == pytest.approx(
        (2 * quote["prompt_tokens"] + 10 * quote["reply_tokens"]) / 1e6, abs=1e-4
    )
    assert f"{3 * quote['tokens'][:2].sum():,} tokens" in report
    report = run("08", **given)
    sent = sum(completion(request)[1]["usage"]["prompt_tokens"] for request in server.requests)
    assert len(server.requests) <= quote["calls"][:2].sum()
    assert f"cost {money((2 * sent + 10 * (sum(server.billed) - sent)) / 1e6)}." in report
    calls, report = len(server.requests), run("08", **given)
    assert "spent 0 tokens" in report
    assert re.search(rf"reused\D+{calls}\b", report)
    assert len(server.requests) == calls
    run("08", **given | {"question": "Is it junk?"}, dry_run="yes")
    assert len(pd.read_csv("output/tables/08_labels.csv")) == 160


@pytest.mark.slow
@pytest.mark.parametrize("typed", ["", "no", " Yes"])
def test_in_jupyterlab_nothing_is_sent_before_a_yes(server, comments, tmp_path, monkeypatch, typed):
    def ask(question):
        assert not server.headers
        assert re.search(r"160 calls.* [\d,]+ tokens.* 0\.\d+", question)
        return typed

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(asking, "_someone_can_answer", lambda: True)
    monkeypatch.setattr("builtins.input", ask)
    given = comments | {"items_file": "texts.csv", "label_all": True, "price": 1}
    _, variables = in_process.run_all(ROOT / "notebooks" / "08_batch_size.ipynb", given)
    assert len(server.requests) == (160 if typed == " Yes" else 0)
    if not server.requests:  # as if a later cell were run by itself
        assert variables["trial"].label_all().judgments.empty
        assert not server.requests


def test_a_trial_that_was_cut_short_gives_no_advice_and_labels_nothing(run, server, comments):
    given = comments | {"item_positive": "spam", "trial_items": 160, "label_all": "yes"}
    report = run("08", **given, max_tokens_total=30_000)
    assert "max_tokens_total" in report
    assert not re.search(r"[Uu]se \w+ items? to a prompt", report)
    assert sum(server.billed) <= 30_000
    assert not Path("output/tables/08_labels.csv").exists()
    run("08", **given)
    assert labelled_at() == 8


def test_labels_record_what_was_asked_and_replace_neither_earlier_labels_nor_the_users(run, server, comments):
    texts = pd.read_csv("texts.csv")[:30]
    texts.assign(label=["no", "yes", *[None] * 28]).to_csv("mine.csv", index=False)
    given, path = (
        comments | {"items_file": "mine.csv", "label_all": "yes"},
        Path("output/tables/08_labels.csv"),
    )
    server.answer = lambda request: (
        refusal(403, "Flagged") if "> 29" in str(texts_of(request)) else completion(request)
    )
    report = run("08", **given)
    assert " 0 of 2" in report
    assert "29 of 30 items" in report
    assert "Flagged" in report
    server.answer = completion
    run("08", **given)
    assert not path.with_stem("08_labels_earlier_1").exists()
    labels, first = pd.read_csv(path), path.read_bytes()
    assert labels["label"][:5].tolist() == [0, 1, 0, 0, 1]
    assert labels["model_label"][:2].tolist() == [1, 0]
    assert labels["labelled_by"][:3].tolist() == ["you", "you", "m"]
    assert set(labels["question"]) == {"Is it spam?"}
    assert set(labels["model"]) == {"m"}
    changes = [{"question": "Is it junk?"}, {"model": "other"}, {"instructions": "Ads count."}]
    for number, change in enumerate(changes, 1):
        assert f"08_labels_earlier_{number}.csv" in run("08", **given | change)
    assert path.with_stem("08_labels_earlier_1").read_bytes() == first
    pd.read_csv(path).assign(label=1).to_csv(path, index=False)
    run("08", **given | changes[-1])
    labels = pd.read_csv(path)
    assert (labels["label"] == 1).all()
    assert not path.with_stem("08_labels_earlier_4").exists()
    assert (labels["labelled_by"] == "you").equals((labels["model_label"] == 0) | (labels.index < 2))


def test_checks_and_corrections_outlive_a_rewording_and_two_prompts_are_compared_without_them(
    run, server, comments
):
    given = comments | {"items_file": "texts.csv", "label_all": "yes", "sizes": "8,16"}
    server.answer = blind_past_four
    run("08", **given, n_checks=80)
    sheet = pd.read_csv(sheet_path := "output/tables/08_check_sample.csv")
    sheet.assign(gold=np.where(sheet["text"].str.contains("spam"), "yes", "no")).to_csv(
        sheet_path, index=False
    )
    labels = pd.read_csv(path := "output/tables/08_labels.csv")
    truth = labels["text"].str.contains("spam").astype(int)
    wrong = labels["label"] != truth
    labels.assign(label=truth).to_csv(path, index=False)
    report = run("08", **given)
    assert "80 random checks" in report
    assert pd.read_csv(path)["label"].equals(truth)
    assert wrong.any()
    server.answer = completion
    given["question"] = "Is it junk?"  # whose answers follow the old ones closely
    report = run("08", **given)
    assert "random checks" not in report
    assert "labelled_by" not in pd.read_csv(path)
    assert "another job, &#x27;texts.csv: Is it spam?&#x27;" in report
    assert "80 random checks" in run(
        "08", **given, job_name="texts.csv: Is it spam?", instructions="Ads too."
    )
    assert (pd.read_csv(path)["labelled_by"] == "you").equals(wrong)
    run("09", labels_file=path, against="output/tables/08_labels_earlier_1.csv")
    gain = pd.read_csv("output/tables/09_estimates.csv").set_index("quantity").loc["accuracy_gain"]
    assert gain["estimate"] == pytest.approx(wrong.mean())


def test_a_judge_that_is_within_a_point_is_reported_so(run, server):
    rng = np.random.default_rng(0)
    gold = rng.integers(3, 16, 200) / 3
    alone = np.clip((gold + rng.normal(0.2, 0.5, 200)).round(), 1, 5).astype(int)
    rows = pd.DataFrame(
        {"id": range(200), "Question": [f"q{n}" for n in range(200)], "Answer": "so", "gold": gold}
    )
    rows.to_csv("answers.csv", index=False)

    def judge(request):
        page = texts_of(request)
        scores = {key: alone[int(one["question"][1:])] for key, one in page.items()}
        return completion(
            request, json.dumps({key: str(max(s - 2 * (int(key) > 5), 1)) for key, s in scores.items()})
        )

    server.answer = judge
    given = {"items_file": "answers.csv", "fields": "question,answer", "question": "How good?", "model": "m"}
    report = run("08", **given, sizes="1,5,10", trial_items=200, label_all="yes")
    sizes = pd.read_csv("output/tables/08_sizes.csv").set_index(["size", "votes"])
    tried = np.sort(pd.read_csv("output/tables/08_trial_judgments.csv")["item"].unique())
    off = (alone - gold)[tried]
    expected = [
        np.abs(off).mean(),
        spearmanr(alone[tried], gold[tried])[0],
        off.mean(),
        100 * np.mean(np.abs(off) < 1.001),
    ]
    assert sizes.loc[
        (5, 1), ["error", "rank_correlation", "mean_bias", "within_one"]
    ].tolist() == pytest.approx(expected)
    assert labelled_at() == 5
    assert f"{expected[3]:.0f}%" in report
    assert "in 100 are wrong" not in report
    assert f"{sizes.loc[(10, 1), 'loss']:.2f} more points" in report
    effects = pd.read_csv("output/tables/08_effects.csv").set_index("kind")
    assert effects.loc["position", "status"] == "found"
    assert abs(effects.loc["position", "effect"]) < 4
    assert pd.read_csv("output/tables/08_labels.csv")["model_label"].tolist() == alone.tolist()
    assert cli.main(["run", "08", "-p", "api_key_env", "sk-made-up"]) == 2


@pytest.mark.slow
def test_the_manuals_audit_of_a_log_finds_a_planted_effect(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng, calls = (
        np.random.default_rng(0),
        [{"call": "short", "model": "m", "ids": ["000", "001"], "labels": ["no"]}],
    )
    for number, ids in enumerate(np.vstack([rng.permutation(400).reshape(-1, 5) for _ in range(3)])):
        yes = (ids % 2 == 0) | ((np.arange(5) == 4) & (rng.random(5) < 0.6))
        labels = np.where(yes, "yes", "no").tolist()
        calls.append({"call": f"c{number}", "model": "m", "ids": [f"{n:03d}" for n in ids], "labels": labels})
    Path("calls.jsonl").write_text("\n".join(map(json.dumps, calls)))
    manual = (ROOT / "docs" / "language-models.md").read_text(encoding="utf-8").partition("## Auditing")[2]
    exec(re.search(r"```python\n(.*?)```", manual, flags=re.DOTALL)[1], names := {})
    assert capsys.readouterr().out.startswith("1 replies")
    assert "007" in set(names["judgments"]["item"])
    assert names["found"].effects.loc["position", "status"] == "found"


def test_two_runs_are_two_workers_and_are_compared_on_one_check_sample(run, server, comments):
    given = comments | {"items_file": "texts.csv", "label_all": "yes"}
    server.answer = lambda request: completion(request, '{"1": "no"}')
    run("08", **given | {"question": "Is it a poem?"})
    server.answer = completion
    run("08", **given)
    both = "output/tables/08_judgments.csv,output/tables/08_judgments_earlier_1.csv"
    workers = bb.read_judgments(both).groupby("worker")["label"].agg(["size", "sum"]).sort_values("sum")
    assert workers.to_numpy().tolist() == [[160, 0], [160, 40]]
    files = {"labels_file": "output/tables/08_labels.csv", "against": "output/tables/08_labels_earlier_1.csv"}
    sheet = pd.read_csv(path := "output/tables/08_check_sample.csv")
    sheet.assign(gold=sheet["text"].str.contains("spam").astype(int)).to_csv(path, index=False)
    for inputs in (files, {"judgments_file": both, "against": workers.index[0]}):
        if "Quality is not yet measured" in run("09", **inputs):
            sheet = pd.read_csv(path := "output/tables/09_check_sample.csv")
            sheet.assign(gold=sheet["text"].str.contains("spam").astype(int)).to_csv(path, index=False)
            run("09", **inputs)
        estimates = pd.read_csv("output/tables/09_estimates.csv").set_index("quantity")
        assert estimates.loc["accuracy_gain", "estimate"] == pytest.approx(0.25)


def test_a_free_model_under_a_cap_too_low_for_one_call_keeps_the_users_labels(run, server, comments):
    report = run("08", **comments, price=0, max_tokens_total=10, label_all="yes")
    assert not Path("output/tables/08_trial_judgments.csv").exists()
    assert "160 of 160 pages" in report
    assert not server.requests
    labels = pd.read_csv("output/tables/08_labels.csv")
    assert labels["label"][:2].tolist() == ["spam", "ham"]
    assert labels["model_label"].isna().all()


def test_a_campaign_prints_its_quote_in_a_dry_run_and_what_it_spent(run, server, capsys):
    items = pd.DataFrame({"item": range(40), "text": [f"text {n}" for n in range(40)]})
    bb.Campaign("c", items, question="Is it spam?", n_batches=3, votes=1)
    given = {"campaign_dir": "c", "model": "m", "price": 1}
    run("07", **given, dry_run=True)
    assert re.search(r"Nothing was sent.*3 calls to m.*which cost about", capsys.readouterr().out)
    run("07", **given)
    assert f"spent {sum(server.billed):,} tokens" in capsys.readouterr().out


def test_checks_are_asked_for_only_if_they_would_measure_the_finished_work_of_the_model(
    run, server, comments
):
    given = comments | {"items_file": "texts.csv", "label_all": "yes"}
    report = run("08", **given, max_tokens_total=3000)
    sheet = Path("output/tables/08_check_sample.csv")
    assert "finish the labelling" in report
    assert not sheet.exists()
    assert sheet.name in run("08", **given)
    report = run("08", **comments, item_positive="spam", label_all="yes", trial_items=40)
    assert "160 of 160" in report
    assert "to measure the labels" not in report


def test_the_first_import_of_the_last_releases_notebook_says_how_to_upgrade():
    with pytest.raises(bb.DataError, match="bbias init"):
        from bbias_helpers.llm import Prices  # noqa: F401
