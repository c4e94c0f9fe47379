"""The real comments with gold on which strategies, campaigns and classifiers are measured."""

import csv
from functools import cache

import pandas as pd

import bbias_helpers as bb

from .common import SHARED

# How many batches a group may give in a round. Youtube has only five groups, and yelp none.
PER_GROUP = {"scamspot": 1, "youtube": 10, "yelp": 1, "CID": 1, "example": 1}
REAL = ("scamspot", "youtube", "yelp")


@cache
def items_of(name):
    if name == "example":
        return bb.example_items()
    if name == "CID":
        stem = SHARED / "crowd" / "cid" / "job_771159"
        options = {"answer": "verify_relationship", "positive": "yes_direct", "columns": "text=form_sentence"}
        judgments = bb.read_judgments(f"{stem}_full_with_untrusted.csv", gold=f"{stem}_gold.csv", **options)
        return judgments.drop_duplicates("item")[["item", "text", "gold"]]
    folder = SHARED / "comments" / name
    if name == "scamspot":
        path = folder / "comments_extracted.json"
        return bb.read_items(path, positive="scam", columns="group=media,gold=type")
    if name == "youtube":
        return bb.read_items(folder, columns="group=file")
    rows = pd.read_csv(folder / "yelp_labelled.txt", sep="\t", names=["text", "gold"], quoting=csv.QUOTE_NONE)
    return rows.assign(item=[f"s{number:04d}" for number in rows.index])


@cache
def features_of(name, embedding=None):
    return bb.text_features(items_of(name), embedding=embedding, fit_on=items_of(name))
