"""A small simulated job for campaigns, its answers, and a snapshot of a folder."""

import numpy as np
import pandas as pd


def world(n=60, known=6, classes=(0, 1)):
    """Items with gold on the first few, features that tell the classes apart, and the truth."""
    ids, code = pd.Index([f"{i:03d}" for i in range(n)], name="item"), np.arange(n) % len(classes)
    truth = pd.Series(np.array(classes)[code], ids)
    noise = np.random.default_rng(0).normal(0, 0.15, (n, len(classes)))
    items = pd.DataFrame({"item": ids, "text": [f"simulated text {i}" for i in ids]})
    items["gold"] = truth[:known].astype(str).reindex(ids).array
    return items, pd.DataFrame(np.eye(len(classes))[code] + noise, ids), truth


ITEMS, FEATURES, TRUTH = world()
SMALL = {"k": 3, "n_batches": 4, "votes": 2}


def answered(batches, workers=("w1", "w2"), truth=TRUTH):
    """Each worker's right answer to every item of the batches."""
    rows = batches[["batch", "item"]].merge(pd.DataFrame({"worker": workers}), how="cross")
    return rows.assign(label=rows["item"].map(truth))


def contents(path):
    """The bytes of each file in a folder, by its name there."""
    files = [file for file in path.rglob("*") if file.is_file() and file.name != ".lock"]
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in files}


def annotation(worker, labels, minute=0, edited=None, cancelled=False):
    """As Label Studio exports one."""
    result = [{"from_name": f"label_{i}", "value": {"choices": [v]}} for i, v in enumerate(labels, 1)]
    made, changed = (f"2025-01-01T10:{m:02d}:00.123456Z" for m in (minute, edited or minute))
    return {
        "completed_by": worker,
        "result": result,
        "was_cancelled": cancelled,
        "created_at": made,
        "updated_at": changed,
    }
