"""One made-up set of votes, which the reading tests lay out in every way that teams keep them."""

import numpy as np
import pandas as pd

from bbias_helpers.reading import NeedsSettings, read_judgments
from bbias_helpers.reading.containers import FileOptions
from bbias_helpers.reading.sources import load

CLASSES = ["bug", "idea", "thanks"]
PEOPLE = ["Imke", "Joao", "Kenji"]


def votes(n_items=20, people=PEOPLE, classes=CLASSES, seed=0, done=0.9):
    """A row for each answer, with `worker`, `item`, `text` and `label`. Workers mostly agree."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(len(classes), size=n_items)
    rows = [
        (who, f"m{n:02d}", f"Message {n} is about the app.", classes[label])
        for n in range(n_items)
        for place, who in enumerate(people)
        if place == n % len(people) or rng.random() < done
        for label in [truth[n] if rng.random() < 0.75 else rng.integers(len(classes))]
    ]
    return pd.DataFrame(rows, columns=["worker", "item", "text", "label"])


def spread(rows, name="{}"):
    """A row for each item, with a column for each worker. `name` takes the worker, and `n` its number."""
    wide = rows.pivot(index=["item", "text"], columns="worker", values="label")
    return wide.set_axis([name.format(who, n=n) for n, who in enumerate(wide, 1)], axis=1).reset_index()


def said(rows, *columns):
    """What was answered, in a form that can be compared."""
    return sorted(map(tuple, rows[list(columns or ["worker", "item", "label"])].astype(str).to_numpy()))


def save_each(rows, folder, name="{}.csv", change=lambda own, who: own):
    """A file for each worker, with no column of workers."""
    for who, own in rows.groupby("worker"):
        (path := folder / name.format(who)).parent.mkdir(parents=True, exist_ok=True)
        change(own.drop(columns="worker"), who).to_csv(path, index=False)
    return folder


def as_suggested(source, **settings):
    """The judgments under some settings or, if those are refused, under the ones that we suggest."""
    try:
        return read_judgments(source, **settings)
    except NeedsSettings as refusal:
        return read_judgments(source, **refusal.settings)


def _respondents(rows):
    return rows.pivot(index="worker", columns="item", values="label").reset_index()


def _pages(rows):
    number = rows["item"].str[1:].astype(int)
    slots = rows.assign(screen=number // 4, slot=number % 4 + 1).rename(
        columns={"item": "id", "label": "kind"}
    )
    wide = slots.pivot(index=["worker", "screen"], columns="slot", values=["id", "kind"])
    return wide.set_axis([f"{name}_{slot}" for name, slot in wide], axis=1).reset_index()


def _files(rows):
    return {who: own.drop(columns="worker") for who, own in rows.groupby("worker")}


def _nested(rows):
    work = {item: own[["worker", "label"]].to_dict("records") for item, own in rows.groupby("item")}
    return pd.DataFrame({"id": list(work), "work": list(work.values())})


# How to lay the votes out, and the settings that read them back.
LAID_OUT = {
    "long": (lambda rows: rows, {}),
    "long with other names": (
        lambda rows: rows.rename(columns={"worker": "user", "item": "post_id", "label": "score"}),
        {"answer": "score", "columns": "worker=user,item=post_id,group="},
    ),
    "wide": (spread, {"layout": "wide"}),
    "wide by list": (lambda rows: spread(rows).assign(notes="hm"), {"answer": "Imke,Joao,Kenji"}),
    "respondents": (_respondents, {"layout": "respondents"}),
    "pages": (_pages, {"layout": "pages", "answer": "kind", "columns": "item=id"}),
    "files": (_files, {"layout": "files"}),
    "nested": (_nested, {"answer": "work[*].label", "columns": "worker=work[*].worker"}),
}


def read_table(path):
    """A file's cells as text, exactly as written."""
    return load(path, FileOptions())[0].cells.reset_index(drop=True)
