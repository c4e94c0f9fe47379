"""Real exports give the counts that are published with them."""

import pytest

from bbias_helpers import DataError
from bbias_helpers.reading import read_items, read_judgments

CID = {"answer": "verify_relationship", "positive": "yes_direct"}
# file, arguments, (judgments, items, workers, pages, positive), rows set aside
FILES = [
    ("crowd/cid/job_755704_full*", CID, (1480, 186, 75, 297, 781), {"tainted": 295}),
    ("crowd/cid/job_771159_full*", CID, (4630, 1144, 91, 775, 2100), {"tainted": 456}),
    ("crowd/snow/rte.standardized.tsv", {}, (8000, 800, 164, 400, 4581), {}),
    ("crowd/toloka", {"positive": "2,3"}, (6854, 1729, 306, 1371, 4543), {"expired": 445}),
    ("exports/mturk_adj*", {"positive": "Yes"}, (2400, 787, 52, 150, 701), {"blank": 18}),
    ("exports/mturk_topics*", {"answer": "fit", "positive": "high"}, (450, 149, 56, 150, 238), {"blank": 4}),
    ("exports/mturk_topics*", {"answer": "fit.high"}, (450, 149, 56, 150, 238), {}),
    (
        "exports/mturk_relex*",
        {"answer": "Answer.Q1", "positive": "per:founded_org"},
        (150, 10, 21, 150, 110),
        {},
    ),
    ("exports/crowdflower_poems*", {"positive": "Poem 1"}, (148, 16, 36, 37, 72), {}),
    ("exports/labelstudio*", {"positive": "Positive"}, (20, 20, 1, 20, 10), {}),
]


def counts(rows):
    pages = rows.groupby(["batch", "worker"]).ngroups
    return len(rows), rows["item"].nunique(), rows["worker"].nunique(), pages, rows["label"].sum()


@pytest.mark.parametrize(("file", "arguments", "expected", "aside"), FILES, ids=[row[0] for row in FILES])
def test_counts(shared, file, arguments, expected, aside):
    rows = read_judgments(shared / file, keep="all", **arguments)
    assert counts(rows) == expected
    assert rows["status"].value_counts().to_dict() == {"kept": expected[0] - sum(aside.values()), **aside}


@pytest.mark.parametrize(
    ("job", "expected", "tests", "positives"),
    [
        (755704, (1185, 186, 33, 238, 638), (597, 23), 91),
        (771159, (4174, 1105, 46, 699, 1870), (1230, 495), 424),
    ],
)
def test_cid_with_its_gold_file(shared, job, expected, tests, positives):
    report, gold = (
        shared / f"crowd/cid/job_{job}_full_with_untrusted.csv",
        shared / f"crowd/cid/job_{job}_gold.csv",
    )
    usable = read_judgments(report, gold=gold, columns="text=form_sentence", **CID)
    assert counts(usable) == expected
    assert usable["gold"].notna().all()
    assert usable["text"].str.contains("<span").all()
    assert (
        read_judgments(report, gold=gold, keep="all", **CID).groupby("item")["gold"].first().sum()
        == positives
    )
    assert counts(read_judgments(report, keep="all", **CID).dropna(subset="gold"))[:2] == tests


def test_toloka_control_tasks_and_snow_batches(shared):
    toloka = read_judgments(shared / "crowd/toloka", positive=[2, 3], keep="all")
    assert counts(toloka.dropna(subset="gold"))[:2] == (1371, 20)
    assert counts(toloka[toloka["status"] == "kept"]) == (6409, 1729, 282, 1282, 4543)
    snow = read_judgments(shared / "crowd/snow/rte.standardized.tsv", gold=shared / "crowd/snow/rte1.tsv")
    assert snow["batch"].nunique() == 40
    assert snow.groupby("item")["gold"].first().sum() == 400


def test_the_span_export_says_that_it_has_no_class_labels(shared):
    with pytest.raises(DataError, match="relevant-text-spans"):
        read_judgments(shared / "exports/mturk_cast*", answer="relevant-text-spans-single-passage-annotation")
    rows = read_judgments(shared / "exports/mturk_cast*", answer="answer_confidence")
    assert counts(rows)[:4] == (90, 30, 4, 90)


def test_comments(shared):
    scams = read_items(shared / "comments/scamspot", positive="scam", columns="group=media,gold=type")
    assert (len(scams), scams["group"].nunique(), scams["gold"].sum(), scams["gold"].count()) == (
        4972,
        558,
        1150,
        3444,
    )
    videos = read_items(shared / "comments/youtube", columns="group=file")
    assert videos.groupby("group").size().tolist() == [350, 350, 438, 446, 369]
    assert "3 repeated rows" in " ".join(videos.attrs["notes"])
    pairs = read_items(shared / "crowd/snow/rte1.tsv", columns="gold=value")
    assert (len(pairs), pairs["gold"].sum()) == (800, 400)
