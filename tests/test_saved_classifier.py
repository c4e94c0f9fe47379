"""The classifier that is taken away, and `bbias predict`."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import bbias_helpers as bb
from bbias_helpers import cli
from bbias_helpers.paper import logistic

from .helpers.campaigns import FEATURES, TRUTH
from .helpers.campaigns import ITEMS as NUMBERED

VERSION_1 = Path(__file__).parent / "fixtures" / "classifier_v1.json"
COMMENTS = bb.example_items(500)[["item", "text", "gold"]]
SEEN = COMMENTS[:400]
NEW = COMMENTS[400:].drop(columns="gold")


@pytest.fixture(scope="module")
def fitted():
    return bb.Classifier().fit(SEEN)


@pytest.fixture(scope="module")
def on_one_fit():
    """The features of the seen and the new comments, both on the axes of the seen ones."""
    return bb.text_features(SEEN), bb.text_features(NEW, fit_on=SEEN)


def test_new_texts_score_as_in_scikit_learn_on_the_first_fits_axes(fitted, on_one_fit):
    seen, new = on_one_fit
    spread = np.sqrt(seen.var(ddof=0).sum())
    reference = LogisticRegression(C=1 / logistic.REGULARIZATION, tol=1e-9, max_iter=1000)
    reference.fit(seen / spread, SEEN.set_index("item")["gold"][seen.index].astype(int))
    expected = reference.predict_proba(new / spread)[:, 1]
    assert fitted.predict(NEW)["probability"].to_numpy() == pytest.approx(expected, abs=2e-3)


@pytest.mark.slow
def test_another_process_scores_the_same_in_bulk_and_so_does_one_text_at_a_time(fitted, tmp_path):
    fitted.save(tmp_path / "saved.json")
    NEW.to_csv(tmp_path / "new.csv", index=False)
    command = "import sys; from bbias_helpers.cli import main; sys.exit(main())"
    subprocess.run(
        [sys.executable, "-c", command, "predict", "saved.json", "new.csv"], cwd=tmp_path, check=True
    )
    there, here = pd.read_csv(tmp_path / "predictions.csv", index_col="item"), fitted.predict(NEW)
    assert there["probability"].tolist() == here["probability"].round(6).tolist()
    assert there["label"].tolist() == here["label"].tolist()
    assert 0 < here["label"].sum() < 50
    loaded = bb.Classifier.load(tmp_path / "saved.json")
    assert pd.concat(loaded.predict(NEW[row : row + 1]) for row in range(20)).equals(here[:20])


def test_class_names_survive_the_file(tmp_path):
    names = ["=1+1", "<b>", "007"]
    items = pd.DataFrame(
        {"item": range(9), "text": ["red fox", "blue whale", "green frog"] * 3, "gold": names * 3}
    )
    bb.Classifier().fit(items).save(tmp_path / "three.json")
    predicted = bb.Classifier.load(tmp_path / "three.json").predict(items[:3])
    assert predicted["label"].tolist() == names
    assert predicted.filter(like="p_").sum(axis=1).tolist() == pytest.approx([1] * 3)


def test_features_of_different_fits_do_not_meet_unnoticed(on_one_fit):
    seen, matching = on_one_fit
    new = bb.text_features(NEW)
    trained = bb.Classifier().fit(SEEN, features=seen)
    with pytest.raises(bb.DataError, match="fit_on"):
        trained.predict(NEW, new)
    assert len(trained.predict(NEW, matching)) == 100
    for elsewhere in (new.join(new.iloc[:, :0]), pd.read_csv(io.StringIO(new.to_csv()), index_col=0)):
        with pytest.raises(bb.DataError, match="fit_on"):
            trained.predict(NEW, elsewhere)
    with pytest.raises(bb.DataError, match="fit_on"):
        bb.Classifier().fit(pd.concat([SEEN, NEW]), features=pd.concat([seen, new]))


def test_numeric_features_are_matched_by_name():
    named = FEATURES.set_axis(["a", "b"], axis=1)
    trained = bb.Classifier().fit(NUMBERED, features=named)
    assert trained.predict(NUMBERED, named[["b", "a"]])["label"].tolist() == TRUTH.tolist()
    for features, message in [(named[["a"]], "'b'"), (None, "numeric features")]:
        with pytest.raises(bb.DataError, match=message):
            trained.predict(NUMBERED, features)


def test_a_saved_version_1_file_scores_as_it_did():
    """It was trained on made-up texts. Never regenerate it: every release must open it as it is."""
    new = pd.DataFrame({"item": ["a", "b"], "text": ["cheap pills", "see you at lunch"]})
    predicted = bb.Classifier.load(VERSION_1).predict(new)
    assert predicted["label"].tolist() == ["spam", "ham"]
    assert predicted["p_spam"].tolist() == pytest.approx([0.710479, 0.269345], abs=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"format": "other"}, "format"),
        ({"intercepts": [None]}, "weights"),
        ({"classes": ["a", "b", "c"]}, "classes"),
        ({"ngrams": {}}, "terms"),
        ({"threshold": 7}, "threshold"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_by_name(tmp_path, change, message):
    file = tmp_path / "changed.json"
    file.write_text(json.dumps(json.loads(VERSION_1.read_bytes()) | change))
    with pytest.raises(bb.DataError, match=rf"changed\.json: .*{message}"):
        bb.Classifier.load(file)


def test_the_command_takes_bare_texts_and_a_threshold_and_spares_its_inputs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("new.csv").write_text("body\ncheap pills\n=see you at lunch\n")
    command = ["predict", str(VERSION_1), "new.csv", "--columns", "text=body"]
    assert cli.main(command) == 0
    written = pd.read_csv("predictions.csv")
    assert written["label"].tolist() == ["spam", "ham"]
    assert not written["text"].str.startswith("=").any()
    assert cli.main([*command, "--threshold", "0.01"]) == 0
    assert pd.read_csv("predictions.csv")["label"].tolist() == ["spam", "spam"]
    assert cli.main([*command, "--out", "new.csv"]) == 2
    assert "--out" in capsys.readouterr().err
    assert Path("new.csv").read_text().startswith("body\n")


def test_the_command_keeps_the_files_rows_order_and_columns(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [
        "z9,007,cheap pills,old",
        "a1,-1.50,see you at lunch,",
        "z9,007,cheap pills,old",
        "a1,,cheap pills,x",
        ",-3,cheap pills,",
    ]
    Path("new.csv").write_text("\n".join(["id,price,text,label", *rows]))
    assert cli.main(["predict", str(VERSION_1), "new.csv"]) == 0
    lines = Path("predictions.csv").read_text().splitlines()
    assert lines[0] == "id,price,text,label_in_file,item,label,probability,p_ham,p_spam"
    assert all(line.startswith(row) for line, row in zip(lines[1:], rows, strict=True))
    assert pd.read_csv("predictions.csv")["label"].tolist() == ["spam", "ham", "spam", "spam", "spam"]
    assert "label_in_file" in capsys.readouterr().out


def test_the_command_matches_features_by_id_and_names_yes_and_no(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    named = FEATURES.set_axis(["a", "b"], axis=1).rename_axis("item")
    bb.Classifier().fit(NUMBERED, features=named).save("saved.json")
    named.to_csv("features.csv")
    ids = [*named.index[::-1], named.index[0]]
    pd.DataFrame({"item": ids, "note": "kept"}).to_csv("new.csv", index=False)
    assert cli.main(["predict", "saved.json", "new.csv", "--features", "features.csv"]) == 0
    written = pd.read_csv("predictions.csv", dtype={"item": str})
    assert list(written) == ["item", "note", "label", "class", "probability"]
    assert written["item"].tolist() == ids
    assert written["class"].tolist() == TRUTH[ids].map({0: "no", 1: "yes"}).tolist()
