"""Notebook 06's files, and what becomes of a label that the user corrects."""

from pathlib import Path

import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers import markup
from bbias_helpers.learning.targets import label_targets
from bbias_helpers.tables.corrections import corrections
from benchmarks.common import ROOT
from benchmarks.shapes import Shape, job, pasted_job


@pytest.mark.parametrize("method", ["dawid-skene", "majority"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_corrected_label_is_trained_on_and_a_blank_one_is_not(classes, method):
    labels = bb.aggregate(job(Shape(classes=classes, votes=2, items=100, gold="random"), 0)[0], method=method)
    before, names = label_targets(labels), sorted(labels["label"].unique())
    assert (before.max(axis=1) < 1).any()
    changed = [labels["doubt"].idxmax(), labels["from_gold"].idxmax()]
    edited = labels.astype({"label": object})
    edited.loc[changed, "label"] = [names[names.index(name) - 1] for name in labels["label"][changed]]
    edited.loc[blank := labels.index.drop(changed)[0], "label"] = None
    after = label_targets(edited)
    assert [after.loc[item, edited["label"][item]] for item in changed] == [1, 1]
    assert after.drop(changed).equals(before.drop([*changed, blank]))
    edited.loc[blank, "label"] = "spam"
    with pytest.raises(bb.DataError, match=f"'{blank}' is 'spam'"):
        label_targets(edited)


def test_a_changed_probability_still_counts_and_so_does_a_label_without_the_other_columns():
    labels = bb.aggregate(job(Shape(items=100), 0)[0]).sort_index()
    flipped = 1 - labels["probability"]
    assert label_targets(labels.assign(probability=flipped))[1].equals(flipped)
    assert (
        label_targets(labels[["probability"]].assign(label=1 - labels["label"]))[1] != labels["label"]
    ).all()


def test_the_file_has_the_text_and_the_users_words_and_a_change_to_either_label_is_read(run):
    source = ROOT / "data" / "crowdflower.csv"
    report = run("06", judgments_file=source, positive="spam")
    saved = pd.read_csv("output/tables/06_labels.csv", dtype=str, index_col="item")
    names = dict(zip(saved["label"], saved["class"], strict=True))
    assert names["1"] == "spam"
    assert saved["text"].notna().all()
    assert saved["doubt"].str.len().max() <= 6
    assert "Quality is not yet measured" in report
    assert "% of the labels would be wrong" not in report
    first, second = saved.index[saved["label"] == "0"][:2]
    saved.loc[first, "label"], saved.loc[second, "class"] = "1", "Spam"
    saved.to_csv("edited.csv")
    as_gold = bb.read_judgments(source, positive="spam", gold="edited.csv", columns="gold=")
    for read in (bb.read_items("edited.csv"), as_gold.drop_duplicates("item")):
        gold = read.set_index("item")["gold"]
        assert gold[[first, second]].tolist() == [1, 1]
        assert gold.sum() == (saved["label"] == "1").sum() + 1
    saved.assign(**{"class": saved["class"].mask(saved.index == second, "junk")}).to_csv("edited.csv")
    with pytest.raises(bb.DataError, match="unclear which is yes"):
        bb.read_items("edited.csv")
    with pytest.raises(bb.DataError, match="unclear which is yes"):
        label_targets(saved.assign(**{"class": "spam"}))


def test_the_methods_paragraph_says_what_was_done_and_left_out(run):
    judgments, *_ = pasted_job(0)
    rejected = judgments[:7].assign(worker=99, status="rejected")
    pd.concat([judgments, rejected]).assign(test_question=lambda t: t["item"] < 10).to_csv(
        "job.csv", index=False
    )
    report = run("06", judgments_file="job.csv", columns="status=status")
    text, saved = (
        Path("output/tables/06_methods.txt").read_text(),
        pd.read_csv("output/tables/06_agreement.csv"),
    )
    for part in ("(7 rejected)", "990 items", "10 test questions", "16 workers shared", "Dawid, A. P."):
        assert part in text
    assert f"was {saved['estimate'][0]:.2f} (95%" in text
    assert "classifier" not in text
    assert "16 workers seem to answer from one source" in report


def test_a_long_text_gets_room_in_a_table():
    shown = pd.DataFrame({"label": [1], "text": "many words " * 30})
    assert ":nth-child(2) {min-width" in markup.table_html(shown)


def test_the_summary_counts_the_ties_of_two_workers():
    answers = {"ann": [1, 1, 0, 0, 0, 0], "bo": [1, 0, 1, 1, 0, 0]}
    judgments = pd.DataFrame(answers).rename_axis("item").reset_index().melt("item", var_name="worker")
    said = repr(bb.aggregate(judgments.rename(columns={"value": "label"})).summary())
    assert said.endswith("another vote: 3.")


@pytest.mark.parametrize(("yes", "no"), [("Refund", "Other"), ("yes", "no"), ("4", "2")])
def test_a_class_name_typed_as_the_label_of_a_yes_no_file_is_a_correction(yes, no):
    table = pd.DataFrame(
        {
            "label": ["1", "1", "0", "0", "0"],
            "class": [yes, yes, no, no, no],
            "probability": ["0.9", "0.8", "0.1", "0.2", "0.3"],
        }
    )
    table["as_saved"] = table["class"]
    table.loc[[0, 2], "label"] = [no, f" {yes.upper()} "]
    label, changed = corrections(table)
    assert label.tolist() == [0, 1, 1, 0, 0]
    assert changed.tolist() == [True, False, True, False, False]
    table.loc[0, "label"] = "neither"
    with pytest.raises(bb.DataError, match="neither"):
        corrections(table)
