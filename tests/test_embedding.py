"""Sentence embeddings, from the real model. It is downloaded once, into Hugging Face's cache."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers.learning import embedding
from bbias_helpers.learning.embedding import SUGGESTED, Embedding

STORED = Path(__file__).parent / "fixtures" / embedding.STORE
TEXTS = ["The soup was delicious.", "A tasty broth!", "My train is late again, as it is every single day."]
FOOD = ["soup", "bread", "cheese", "pasta", "salad", "steak", "apple pie", "rice"]
TRAVEL = ["train", "bus", "airplane", "ferry", "taxi", "tram", "subway", "bicycle"]
ITEMS = pd.DataFrame({"item": FOOD + TRAVEL, "text": FOOD + TRAVEL, "gold": [1] * 8 + [0] * 8})


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BBIAS_CACHE", str(tmp_path))


@pytest.mark.slow
def test_vectors_are_the_masked_mean_of_a_padded_batch_and_follow_meaning():
    from onnxruntime import InferenceSession

    model = Embedding(SUGGESTED)
    vocabulary = json.loads(model.files[1].read_bytes())["model"]["vocab"]
    words = [["[CLS]", *re.findall(r"\w+|\S", text.lower()), "[SEP]"] for text in TEXTS]
    words[1][2:4] = ["ta", "##sty", "bro", "##th"]
    ids = np.array([np.pad([vocabulary[word] for word in text], (0, 20 - len(text))) for text in words])
    mask = np.sign(ids)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    sums = (InferenceSession(model.files[0]).run(None, inputs)[0] * mask[..., None]).sum(axis=1)
    vectors = model(TEXTS)
    assert vectors == pytest.approx(sums / np.linalg.norm(sums, axis=1, keepdims=True), abs=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3
    assert np.isfinite(model(["", "word " * 2000, "\0☕"])).all()


def test_a_saved_version_1_store_is_used_in_place_of_the_model(tmp_path, monkeypatch):
    """Never regenerate the fixture: every release must open it as it is."""
    model = Embedding(SUGGESTED)
    fresh = model(TEXTS)
    shutil.copy(STORED, tmp_path)
    monkeypatch.setattr(Embedding, "_computed", None)
    assert model(TEXTS) == pytest.approx(fresh, abs=1e-5)
    (tmp_path / embedding.STORE).write_text("damaged " * 50)
    with pytest.raises(bb.DataError, match=embedding.STORE):
        model(TEXTS)


@pytest.mark.slow
def test_a_classifier_knows_words_that_it_never_met_and_refuses_another_model(tmp_path):
    new = pd.DataFrame({"item": list("abcd"), "text": ["pizza", "noodles", "helicopter", "truck"]})
    file = tmp_path / "food.json"
    bb.Classifier(embedding=SUGGESTED).fit(ITEMS).save(file)
    assert bb.Classifier.load(file).predict(new)["label"].tolist() == [1, 1, 0, 0]
    folder = tmp_path / "moved"
    folder.mkdir()
    for path in Embedding(SUGGESTED).files:
        shutil.copy(path, folder / path.name)
    assert bb.Classifier.load(file, embedding=folder).predict(new)["label"].tolist() == [1, 1, 0, 0]
    with (folder / "tokenizer.json").open("a") as tokenizer:
        tokenizer.write(" ")
    with pytest.raises(bb.DataError, match=rf"{folder.name}.*`embedding`"):
        bb.Classifier.load(file, embedding=folder).predict(new)
    with pytest.raises(bb.DataError, match=r"No such file.*model\.onnx"):
        bb.text_features(ITEMS, embedding=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        (
            "model.onnx",
            lambda data: data.replace(b"token_type_ids", b"token_kind_ids"),
            "token_kind_ids",
        ),
        ("model.onnx", lambda data: data[:1000], "Protobuf"),
        ("tokenizer.json", lambda data: data.replace(b'"soup": ', b'"soup": 9'), "out of data bounds"),
        ("tokenizer.json", lambda data: data.replace(b'"[UNK]": 100', b'"[GONE]": 100'), "UNK"),
        ("tokenizer.json", lambda data: b"{}", "odel"),
    ],
    ids=["another input", "cut short", "another vocabulary", "no unknown token", "no tokenizer"],
)
def test_a_model_that_cannot_be_used_is_refused_in_one_line(file, change, cause, tmp_path, capfd):
    for path in Embedding(SUGGESTED).files:
        (tmp_path / path.name).write_bytes(
            change(path.read_bytes()) if path.name == file else path.read_bytes()
        )
    capfd.readouterr()
    with pytest.raises(bb.DataError, match=rf"^.*{cause}.*`embedding`.*$"):
        Embedding(tmp_path)(["soup ☕"])
    assert capfd.readouterr().err == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("output", "cause"), [(np.ones(1), "not a vector"), (np.zeros((1, 3, 4)), "zero or not finite")]
)
def test_an_output_that_is_no_embedding_is_refused(output, cause, monkeypatch):
    monkeypatch.setattr("onnxruntime.InferenceSession.run", lambda *_: [output])
    with pytest.raises(bb.DataError, match=cause):
        Embedding(SUGGESTED)(["soup"])


@pytest.mark.slow
def test_both_blocks_weigh_the_same_and_a_campaign_records_its_embedding(tmp_path):
    variance = bb.text_features(ITEMS, embedding=SUGGESTED, fit_on=ITEMS).var()
    assert variance.filter(like="text").sum() == pytest.approx(variance.filter(like="emb").sum(), rel=0.05)
    items = ITEMS.assign(gold=ITEMS["gold"].where(ITEMS.index % 2 == 0))
    bb.Campaign(tmp_path / "c", items, k=2, embedding=SUGGESTED)
    labels = bb.Campaign(tmp_path / "c").advance()
    assert labels["label"][ITEMS["item"]].tolist() == ITEMS["gold"].tolist()
    stored = json.loads((tmp_path / "c" / "classifier.json").read_bytes())
    assert stored["embedding"]["name"] == SUGGESTED
