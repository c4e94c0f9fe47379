"""Paths into nested JSON, the manual's recipes, and the limit on nesting."""

import json
import re

import pandas as pd
import pytest

from bbias_helpers import DataError, read_items, read_judgments
from bbias_helpers.reading.values import MAX_DEPTH
from benchmarks.common import ROOT

from .helpers.made_up_votes import as_suggested, said, votes
from .helpers.small_tables import notes

VOTES = votes()


def recipe(source):
    """The `answer` and `columns` that the manual gives for a source."""
    manual = (ROOT / "docs" / "data-formats.md").read_text(encoding="utf-8")
    found = re.search(rf"^\| {source}[^|]*\| `([^`]+)` \| `([^`]+)` \|", manual, flags=re.MULTILINE)
    return {"answer": found[1], "columns": found[2]}


def save_lines(path, records):
    path.write_text("\n".join(map(json.dumps, records)))
    return path


@pytest.mark.slow
def test_openai_batch_output(tmp_path):
    def line(who, item, content):
        body = {"choices": [{"message": {"role": "assistant", "content": content}}]}
        return {"id": who + item, "custom_id": item, "response": {"status_code": 200, "body": body}}

    for who, own in VOTES.groupby("worker"):
        replies = [line(who, r.item, f'```json\n{{"label": "{r.label}"}}\n```') for r in own.itertuples()]
        failed = [line(who, "x", "Sorry, I cannot."), {"id": who, "custom_id": "y", "response": None}]
        save_lines(tmp_path / f"{who}.jsonl", replies + failed)
    rows = read_judgments(tmp_path, keep="all", **recipe("OpenAI Batch"))
    assert said(rows.query("status == 'kept'")) == said(VOTES)
    assert (rows["status"] == "blank").sum() == 6
    assert said(as_suggested(tmp_path, answer="label")) == said(VOTES)
    with pytest.raises(DataError, match=r"'response\.body\.choice\.label'.*choices\[0\]"):
        read_judgments(tmp_path, answer="response.body.choice.label", layout="files")


def test_sagemaker_manifest(tmp_path):
    def work(vote):
        content = json.dumps({"category": {"label": vote.label}})
        return {"workerId": vote.worker, "annotationData": {"content": content}}

    lines = [
        {"source-ref": item, "JOB": {"annotationsFromAllWorkers": list(map(work, own.itertuples()))}}
        for item, own in VOTES.groupby("item")
    ]
    save_lines(tmp_path / "output.manifest", lines)
    assert (
        said(read_judgments(tmp_path, **recipe("SageMaker"))) == said(VOTES) == said(as_suggested(tmp_path))
    )


def test_zooniverse_tasks_are_picked_by_name_and_not_by_place():
    tasks = [
        [{"task": "T1", "value": "other"}, {"task": "T0", "value": v}][:: (-1) ** n]
        for n, v in VOTES["label"].items()
    ]
    export = VOTES[["worker", "item"]].set_axis(["user_name", "subject_ids"], axis=1)
    export = export.assign(user_id="", annotations=list(map(json.dumps, tasks)))
    assert said(read_judgments(export, **recipe("Zooniverse"))) == said(VOTES)


def test_gorilla_rows_that_are_no_response_are_left_out():
    names = ["Participant Private ID", "STIMULUS", "text", "Response"]
    responses = VOTES.set_axis(names, axis=1).assign(**{"Zone Type": "response_button_text"})
    export = pd.concat([responses.assign(**{"Zone Type": "fixation", "STIMULUS": ""}), responses])
    rows = read_judgments(export, **recipe("Gorilla"))
    assert said(rows) == said(VOTES)
    assert f"{len(VOTES)} rows" in notes(rows)
    with pytest.raises(DataError, match="'fixation', 'response_button_text'"):
        read_judgments(export, answer="Response[Zone Type=slider]")


@pytest.mark.parametrize(("ticked", "other"), [("true", ""), ("0", ""), ("TRUE", "false")])
def test_potato_has_a_column_for_each_choice(ticked, other):
    ticks = pd.get_dummies(VOTES["label"], "QUESTION", ":::").map({True: ticked, False: other}.get)
    export = VOTES.iloc[:, :3].set_axis(["user", "instance_id", "displayed_text"], axis=1).join(ticks)
    assert said(read_judgments(export, **recipe("Potato"))) == said(VOTES)
    assert said(as_suggested(export, answer="QUESTION")) == said(VOTES)


def test_a_path_reads_an_items_file_too():
    items = pd.DataFrame({"id": [1], "turns": [[{"role": "system"}, {"role": "user", "said": "Hi"}]]})
    assert read_items(items, columns="text=turns[role=user].said")["text"].tolist() == ["Hi"]


def test_json_may_nest_to_the_limit_and_no_further(tmp_path):
    def nested(levels):
        return "[" * levels + "]" * levels

    brackets = json.dumps('"\\' + "[" * 500)
    (path := tmp_path / "a.json").write_text(
        f'[{{"id": 1, "text": {brackets}, "x": {nested(MAX_DEPTH - 2)}}}]'
    )
    assert read_items(path)["text"].tolist() == [json.loads(brackets)]
    path.write_text(f'[{{"id": 1, "text": {brackets}, "x": {nested(MAX_DEPTH - 1)}}}]')
    with pytest.raises(DataError, match=r"a\.json: .*100 levels"):
        read_items(path)
    assert len(read_judgments(VOTES.assign(text="[" * 500))) == len(VOTES)
    deep = []
    for _ in range(5000):
        deep = [deep]
    for label in (nested(MAX_DEPTH + 1), deep):
        with pytest.raises(DataError, match="100 levels"):
            read_judgments(pd.DataFrame({"worker": "w", "item": "i", "label": pd.Series([label])}))
