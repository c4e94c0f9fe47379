"""A real model: a prompt past its context, and notebook 08 on restaurant sentences (Kotzias et al., 2015).

BBIAS_MODEL_URL is any OpenAI-compatible server's address, and BBIAS_MODEL a model there. If it needs a key,
BBIAS_MODEL_KEY_ENV names the variable. The notebook's replies go to the usual store, so a rerun is free.
"""

import csv
import os
from pathlib import Path

import pandas as pd
import pytest

import bbias_helpers as bb

pytestmark = pytest.mark.live

EXAMPLES = """text,label
The soup was cold and the waiter was rude.,negative
A lovely meal and friendly staff.,positive
Best pizza in town.,positive
I will not be coming back.,negative
"""


@pytest.fixture
def served():
    address, model = map(os.environ.get, ["BBIAS_MODEL_URL", "BBIAS_MODEL"])
    if not (address and model):
        pytest.skip("Set BBIAS_MODEL_URL and BBIAS_MODEL.")
    return {"model": model, "base_url": address, "api_key_env": os.environ.get("BBIAS_MODEL_KEY_ENV", "")}


@pytest.mark.parametrize(
    "sentence", ["The soup of table {} was cold. ", "第{}桌的汤是凉的。"], ids=["English", "Chinese"]
)
def test_a_prompt_past_the_context_gives_no_label_and_the_others_do(served, tmp_path, sentence):
    """The long text has over 10,000 tokens, and the server's context must be shorter."""
    texts = ["".join(map(sentence.format, range(n))) for n in (1, 1200, 3, 8, 20)]
    items = pd.DataFrame({"item": range(5), "batch": range(5), "text": texts})
    options = served | {"question": "Is this a complaint?", "cache_dir": tmp_path, "concurrency": 1}
    model = bb.LanguageModel(items, **options, timeout=1800)
    assert model(items)["item"].tolist() == ["0", "2", "3", "4"]
    print(model.pages.to_string())
    assert model.pages["status"]["1"] == "too long"
    again = bb.LanguageModel(items, **options)(items.drop(1))
    assert again.attrs["notes"] == ["Stored replies reused, at no cost: 4."]


def test_a_real_model_gets_an_advised_size(run, shared, served):
    path = shared / "comments" / "yelp" / "yelp_labelled.txt"
    sentences = pd.read_csv(path, sep="\t", names=["text", "label"], quoting=csv.QUOTE_NONE)
    sentences.replace({"label": {0: "negative", 1: "positive"}}).to_csv("sentences.csv", index=False)
    Path("examples.csv").write_text(EXAMPLES)
    given = served | {"items_file": "sentences.csv", "examples_file": "examples.csv"}
    given |= {"question": "Is each restaurant review positive or negative?", "concurrency": 1}
    report = run("08", kernels=True, **given, sizes="1,5,10", trial_items=100, deals=1, accepted_loss=5)
    sizes, pages = (pd.read_csv(f"output/tables/08_{name}.csv") for name in ("sizes", "failures"))
    print(sizes.round(1).to_string(), pages.to_string(), sep="\n")
    single = sizes.query("votes == 1")
    assert single["size"].tolist() == [1, 5, 10]
    assert single["tokens"].is_monotonic_decreasing
    assert single["error"].iloc[0] < 30
    assert pages["answered"].iloc[0] >= 95
    assert " to a prompt" in report
    assert "Tokens are estimated" not in report
