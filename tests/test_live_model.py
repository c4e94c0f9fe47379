"""Notebook 08 with a real model, on real restaurant sentences (Kotzias et al., 2015).

BBIAS_MODEL_URL is any OpenAI-compatible server's address, and BBIAS_MODEL a model there. Replies go to the
usual store, so a rerun is free. With BBIAS_FIGURE set to a file name, the figure is saved there.
"""

import csv
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.live

EXAMPLES = """text,label
The soup was cold and the waiter was rude.,negative
A lovely meal and friendly staff.,positive
Best pizza in town.,positive
I will not be coming back.,negative
"""


def test_a_real_model_gets_an_advised_size(run, shared):
    address, model, figure = map(os.environ.get, ["BBIAS_MODEL_URL", "BBIAS_MODEL", "BBIAS_FIGURE"])
    if not (address and model):
        pytest.skip("Set BBIAS_MODEL_URL and BBIAS_MODEL.")
    path = shared / "comments" / "yelp" / "yelp_labelled.txt"
    sentences = pd.read_csv(path, sep="\t", names=["text", "label"], quoting=csv.QUOTE_NONE)
    sentences.replace({"label": {0: "negative", 1: "positive"}}).to_csv("sentences.csv", index=False)
    Path("examples.csv").write_text(EXAMPLES)
    given = {
        "items_file": "sentences.csv",
        "examples_file": "examples.csv",
        "model": model,
        "base_url": address,
    }
    given |= {"question": "Is each restaurant review positive or negative?", "concurrency": 1}
    report = run("08", kernels=True, **given, sizes="1,5,10", trial_items=100, deals=1, accepted_loss=5)
    if figure:
        shutil.copy("output/figures/08_sizes.png", figure)
    sizes, pages = (pd.read_csv(f"output/tables/08_{name}.csv") for name in ("sizes", "failures"))
    print(sizes.round(1).to_string(), pages.to_string(), sep="\n")
    single = sizes.query("votes == 1")
    assert single["size"].tolist() == [1, 5, 10] and single["tokens"].is_monotonic_decreasing
    assert single["error"].iloc[0] < 30 and pages["answered"].iloc[0] >= 95
    assert " to a prompt" in report and "Tokens are estimated" not in report
