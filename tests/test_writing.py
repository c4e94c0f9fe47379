import csv
import io

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bbias_helpers.reading import read_items, read_judgments
from bbias_helpers.reading.writing import csv_text, write_csv

from .helpers.made_up_votes import read_table

AWKWARD = ["007", "7", "7.0", "NA", "null", "=1+1", "'=1+1", "''-x", "'tis", "+1", "-1", "@a", "\tx", "\rx"]
AWKWARD += ["a\nb", "a\r\nb", 'say "hi"', "a,b;c|d", "<script>$x$</script>", "é😂", "1e3"]


def cells(frame):
    return list(csv.reader(io.StringIO(csv_text(frame), newline="")))


def test_formula_signs_are_guarded_and_numbers_are_not():
    frame = pd.DataFrame(
        {"=t": ["=1", "+1", "-1", "@a", "\ta", "\ra", "a=1"], "n": -1.5, "mixed": [-2] * 6 + ["-2"]}
    )
    header, *rows = cells(frame)
    assert header == ["'=t", "n", "mixed"]
    assert [row[0] for row in rows] == ["'=1", "'+1", "'-1", "'@a", "'\ta", "'\ra", "a=1"]
    assert {row[1] for row in rows} == {"-1.5"}
    assert [row[2] for row in rows] == ["-2"] * 6 + ["'-2"]


def test_a_formula_cannot_hide_behind_another_separator():
    assert csv_text(pd.DataFrame({"a": ["x;=1"], "b": pd.Categorical(["=2"])})) == '"a","b"\n"x;=1","\'=2"\n'


def test_only_a_named_index_is_written_and_missing_values_are_blank():
    frame = pd.DataFrame({"gold": pd.array([1, None], dtype="Int64"), "p": [1 / 3, None]}, index=["a", "b"])
    assert csv_text(frame) == "gold,p\n1,0.3333333333333333\n,\n"
    assert cells(frame.rename_axis("item"))[2] == ["b", "", ""]
    assert csv_text(frame.iloc[:0]) == "gold,p\n"


def test_ids_and_texts_come_back_from_the_readers(tmp_path):
    items = pd.DataFrame({"item": AWKWARD, "text": AWKWARD[::-1], "group": AWKWARD})
    write_csv(items, tmp_path / "new" / "items.csv")
    pd.testing.assert_frame_equal(read_items(tmp_path / "new"), items)
    judgments = items.assign(batch=AWKWARD, worker=AWKWARD, label=1, extra="x")
    write_csv(judgments, tmp_path / "judgments.csv")
    back = read_judgments(tmp_path / "judgments.csv")
    columns = ["batch", "worker", "item", "label", "group", "text"]
    pd.testing.assert_frame_equal(back, judgments[columns])


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text("'\"=+-@\t\r\n ,;|a0é\0\u2028"), min_size=1, max_size=6))
@example([" padded ", ""])
def test_any_text_survives(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "any_text.csv"
    write_csv(pd.DataFrame({"item": range(len(texts)), "text": texts}), path)
    assert read_table(path)["text"].tolist() == texts
