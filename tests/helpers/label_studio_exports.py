"""Made-up Label Studio exports in every form, built as its source builds them."""

import json

import pandas as pd


def made(who, results, day=1, **more):
    """An annotation that a user made on a day of January."""
    when = f"2024-01-{day:02d}T10:00:00Z"
    return {"completed_by": who, "result": results, "created_at": when, "updated_at": when} | more


def result(value, name="kind", to="t", **more):
    """One control's result. A string is a single choice."""
    value = {"choices": [value]} if isinstance(value, str) else value
    return {"from_name": name, "to_name": to, "value": value} | more


def task(number, data, *annotations):
    return {"id": number, "data": data, "annotations": list(annotations)}


def flattened(tasks, as_text):
    """JSON-MIN's records, or with `as_text` the CSV's. Neither keeps `item_index` or a skipped task."""
    for one in tasks:
        for annotation in [a for a in one["annotations"] if not a.get("was_cancelled")]:
            record = one["data"] | {"id": one["id"]}
            for name in {part["from_name"] for part in annotation["result"]}:
                values = [part["value"] for part in annotation["result"] if part["from_name"] == name]
                short = [v["choices"][0] if len(v.get("choices", [])) == 1 else v for v in values]
                record[name] = short[0] if len(short) == 1 and "choices" in values[0] else short
            record |= {"annotator": annotation["completed_by"], "annotation_id": id(annotation)}
            record |= {name: annotation[name] for name in ("created_at", "updated_at")}
            yield {
                k: json.dumps(v) if as_text and isinstance(v, list | dict) else v for k, v in record.items()
            }


def saved(tasks, path, form="JSON"):
    """Save tasks as JSON, JSON-MIN, CSV or a storage folder, and return the path."""
    if form == "storage":
        path.mkdir()
        stored = [a | {"task": {"id": t["id"], "data": t["data"]}} for t in tasks for a in t["annotations"]]
        for number, annotation in enumerate(stored):
            who = {"id": annotation["completed_by"], "email": "simulated@example.com"}
            (path / str(number)).write_text(json.dumps(annotation | {"id": number, "completed_by": who}))
    elif form == "CSV":
        pd.DataFrame(flattened(tasks, True)).sort_index(axis=1).to_csv(path, index=False)
    else:
        path.write_text(json.dumps(tasks if form == "JSON" else list(flattened(tasks, False))))
    return path
