"""Made-up files after the layouts of public ones give their known counts. They lie beside the real data."""

import json

import pytest

from bbias_helpers import DataError

from .helpers.made_up_votes import as_suggested


def counts(rows):
    found = {"judgments": len(rows), "items": rows["item"].nunique(), "workers": rows["worker"].nunique()}
    found["label_counts"] = rows["label"].astype(str).value_counts().to_dict()
    found["largest_position"] = rows["position"].max() if "position" in rows else None
    found["largest_page"] = rows.groupby(["batch", "worker"]).size().max()
    return found


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["meaning", "reading"])
def test_counts_with_a_cases_settings_or_with_the_suggested_ones(shared, kind):
    folder = shared.parent / "cases" / kind
    if not folder.is_dir():
        pytest.skip("The made-up files are not beside the real data.")
    for case in json.loads((folder / "expected.json").read_text(encoding="utf-8")):
        for settings in (case["options"], case.get("never_misread_with", case["options"])):
            try:
                found = counts(as_suggested(folder / case["file"], **settings))
            except DataError:
                assert case.get("may_be_refused"), case["file"]
            else:
                assert found == {name: case.get(name, found[name]) for name in found}, case["file"]
