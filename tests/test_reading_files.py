"""However a table is saved, it reads the same; however it is damaged, only `DataError` is raised."""

import csv
import gzip
import io
import random
import re
import zipfile
from contextlib import suppress

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bbias_helpers import DataError
from bbias_helpers.reading import (
    containers,
    input_files,
    read_features,
    read_items,
    read_judgments,
)
from bbias_helpers.reading.values import respelt as respelt_ids
from bbias_helpers.reading.values import times

from .helpers.made_up_votes import read_table, said
from .helpers.small_tables import DATA, notes


def sample(name):
    """A sample's first and last rows, read without the code under test."""
    rows = pd.read_csv(
        DATA / name, sep="\t" if name.endswith("tsv") else ",", dtype=str, keep_default_na=False
    )
    return pd.concat([rows.head(30), rows.tail(5)], ignore_index=True)


def read(name, source):
    if name == "items.csv":
        return read_items(source)
    if name == "gold.csv":
        return read_judgments(sample("judgments.csv"), gold=source)
    return read_judgments(source, keep="all")


def text(rows, **options):
    return rows.to_csv(index=False, **{"lineterminator": "\n"} | options)


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name.replace("_", ".")), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def workbook(**sheets):
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        for name, rows in sheets.items():
            rows.to_excel(writer, sheet_name=name, index=False, startrow=1, startcol=1)
    return buffer.getvalue()


def respelt(rows):
    bits = {"1": ["Yes", "TRUE", "1.0"], "0": ["no", "FALSE", "0.0"], "true": ["TRUE"], "false": ["FALSE"]}
    columns = [column for column in ("label", "gold", "_tainted", "_golden") if column in rows]
    return rows.assign(**{c: [bits[v][i % len(bits[v])] for i, v in enumerate(rows[c])] for c in columns})


def redated(rows):
    columns = [column for column in ("time", "_started_at", "ASSIGNMENT:started") if column in rows]
    return rows.assign(**{c: pd.to_datetime(rows[c]).dt.strftime("%d.%m.%Y %H:%M:%S") for c in columns})


CONTAINERS = {
    "csv": text,
    "tsv": lambda rows: text(rows, sep="\t"),
    "json": lambda rows: rows.to_json(orient="records"),
    "json columns": lambda rows: rows.reset_index(drop=True).to_json(),
    "json split": lambda rows: rows.to_json(orient="split"),
    "json lines": lambda rows: rows.to_json(orient="records", lines=True),
    "xlsx": lambda rows: workbook(data=rows),
    "parquet": lambda rows: rows.to_parquet(index=False),
    "gzip": lambda rows: gzip.compress(text(rows).encode(), mtime=0),
    "zip": lambda rows: zipped(a_csv=text(rows), README_txt="About this export"),
}
FORMS = CONTAINERS | {
    "semicolons": lambda rows: text(rows, sep=";"),
    "bom": lambda rows: text(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: text(rows, sep="\t").encode("utf-16"),
    "utf-16 unmarked": lambda rows: text(rows).encode("utf-16-le"),
    "windows-1252": lambda rows: text(rows).encode("cp1252"),
    "crlf": lambda rows: text(rows, lineterminator="\r\n", quoting=csv.QUOTE_ALL),
    "header": lambda rows: text(rows.rename(columns=lambda name: f"{name.upper()} ")),
    "empty rows": lambda rows: text(rows).replace("\n", "\n\n,,\n", 3),
    "title rows": lambda rows: "Spam job\nExported,14 March\n\n" + text(rows),
    "totals": lambda rows: text(rows) + "Total" + "," * (rows.shape[1] - 1) + f"{len(rows)}\n",
    "joined files": lambda rows: text(rows[:10]) + text(rows[10:]),
    "yes and no": lambda rows: text(respelt(rows)),
    "dates": lambda rows: text(redated(rows)),
}


def save(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("name", ["judgments.csv", "items.csv", "gold.csv", "crowdflower.csv", "toloka.tsv"])
def test_every_form_reads_like_the_clean_table(name, tmp_path):
    clean = read(name, rows := sample(name))
    for form, write in FORMS.items():
        pd.testing.assert_frame_equal(read(name, save(tmp_path / "export", write(rows))), clean, obj=form)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["judgments.csv", "crowdflower.csv", "toloka.tsv", "mturk_one_hot.csv", "snow.tsv"]
)
@settings(max_examples=6, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**31), container=st.sampled_from(list(CONTAINERS)))
def test_row_order_column_order_and_container_change_nothing(name, tmp_path_factory, seed, container):
    rows = pd.concat([sample(name), sample(name)[:2]], ignore_index=True)
    mixed = rows.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    path = save(tmp_path_factory.getbasetemp() / "mixed", CONTAINERS[container](mixed))
    found = read(name, path)
    expected = read(name, rows)
    # Rows come back in the file's order, so both are sorted.
    pd.testing.assert_frame_equal(
        found.sort_values(list(expected), ignore_index=True),
        expected.sort_values(list(expected), ignore_index=True),
    )


@pytest.mark.slow
@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    spelling=st.sampled_from(
        ["{}", "00{}", "{}.0", "1e{}", "{}" + "0" * 20, "é {},x", 'N"{}', "-{}", "a\n{}"]
    ),
    container=st.sampled_from(list(CONTAINERS)),
)
def test_id_spelling_changes_nothing(tmp_path_factory, spelling, container):
    rows = sample("crowdflower.csv")
    names = {
        old: spelling.format(n) for n, old in enumerate(sorted({*rows["_unit_id"], *rows["_worker_id"]}))
    }
    renamed = rows.assign(_unit_id=rows["_unit_id"].map(names), _worker_id=rows["_worker_id"].map(names))
    found = read_judgments(
        save(tmp_path_factory.getbasetemp() / "ids", CONTAINERS[container](renamed)), keep="all"
    )
    expected = read_judgments(rows, keep="all").replace({"item": names, "worker": names})
    found, expected = (t.sort_values(["time", "item"], ignore_index=True) for t in (found, expected))
    pd.testing.assert_frame_equal(found.drop(columns="batch"), expected.drop(columns="batch"))
    assert found["batch"].factorize()[0].tolist() == expected["batch"].factorize()[0].tolist()


def damage(data, rng):
    at, size = rng.randrange(len(data)), rng.choice([1, 1, 5, 200])
    junk = rng.choice([b"", b'"', b",", b"\n", b"\0", b"[", b"null", rng.randbytes(size)])
    return rng.choice(
        [data[:at], data[at:], data[:at] + junk + data[at + size :], data[:at] + junk + data[at:]]
    )


def outcomes(whole, path, seed, n=25):
    """The judgments of the damaged copies that are read. Some must be refused, and by `DataError` alone."""
    rng, read = random.Random(seed), []
    for _ in range(n):
        with suppress(DataError):
            read.append(read_judgments(save(path, damage(whole, rng))))
    assert len(read) < n
    return read


@pytest.mark.parametrize("container", ["xlsx", "gzip", "zip"])
def test_damage_under_a_checksum_never_changes_the_result(container, tmp_path):
    rows = sample("crowdflower.csv")
    clean, whole = read_judgments(rows), CONTAINERS[container](rows)
    # Each container ignores its own time stamp, so a change there must be read.
    stamp = 4 if container == "gzip" else 10
    restamped = whole[:stamp] + bytes([whole[stamp] ^ 1]) + whole[stamp + 1 :]
    for found in [
        read_judgments(save(tmp_path / "restamped", restamped)),
        *outcomes(whole, tmp_path / "x", 0, n=10),
    ]:
        pd.testing.assert_frame_equal(found, clean)


def assert_one_spot_is_lost(whole, path, seed):
    """Without a checksum a changed cell is simply another file, whose other rows must come through."""
    key = ["worker", "item", "label"]
    clean, read = read_judgments(save(path, whole))[key].astype(str), outcomes(whole, path, seed)
    assert read
    for found in read:
        intact = found[key].astype(str).merge(clean.drop_duplicates())
        assert 0 < len(found) <= len(clean)
        assert len(intact) >= len(found) - 5


@pytest.mark.slow
@pytest.mark.parametrize("container", [name for name in CONTAINERS if name not in ("xlsx", "gzip", "zip")])
def test_a_damaged_table_is_refused_or_read_around_the_damage(container, tmp_path):
    whole = save(tmp_path / "whole", CONTAINERS[container](sample("crowdflower.csv"))).read_bytes()
    assert_one_spot_is_lost(whole, tmp_path / "damaged", 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["toloka.tsv", "mturk_task_answers.csv", "label_studio.json"])
def test_a_damaged_export_is_refused_or_read_around_the_damage(name, tmp_path):
    assert_one_spot_is_lost((DATA / name).read_bytes(), tmp_path / name, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"item,text\n", "no rows"),
        (b'item,text\na,"never closed\nb,x\n', "line 3"),
        (b"item,text\na,x\nb,one, two\n", "Row 3 "),
        (b"item,text,gold\na,x,1\nb,cut sh", "Row 3 "),
        (b"item,text,gold\na,line\nbreak,1\nb,x,0\n", "Row 2 "),
        (b'{"a": {"text": "x"}, "a": {"text": "y"}}', "'a'"),
        (b"[[1, 2]]", "records"),
        (b"[" * 100_000, "100 levels"),
        (b"\xd0\xcf\x11\xe0 an old workbook", "xlsx"),
        (zipped(photo_png="x"), "CSV"),
        (zipped(inner_zip=zipped(a_csv="item\na\n")), "archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(content, message, tmp_path):
    with pytest.raises(DataError, match=f"broken.*{message}"):
        read_items(save(tmp_path / "broken", content))


def test_size_limits(monkeypatch, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(containers.MAX_BYTES + 1)
    with pytest.raises(DataError, match=r"huge\.csv: .*1,024 MB"):
        read_table(tmp_path / "huge.csv")
    monkeypatch.setattr(containers, "MAX_BYTES", 2**20)
    for packed in (gzip.compress(b"a" * 2**21), zipped(a_csv="a" * 2**21)):
        with pytest.raises(DataError, match=r"packed: .* 1 MB"):
            read_table(save(tmp_path / "packed", packed))
    with pytest.raises(DataError, match="20,000 columns"):
        read_table(save(tmp_path / "wide.csv", ("a," * 20_001 + "\n") * 2))


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('item\ttext\na\t"opens\nb\tcloses"\n', ['"opens', 'closes"']),
        ('item\ttext\na\t"two\nlines"\nb\tx\n', ["two\nlines", "x"]),
        ('item, text\na, "x, y"\nb, z\n', ["x, y", "z"]),
        ("item,text\na," + "x" * 200_000, ["x" * 200_000]),
        ('[{"item": "a", "text": "cut \\ud83d"}]', ["cut \ufffd"]),
        (
            "item,text\na,Это очень хороший пример обычного текста\n".encode("cp1251"),
            ["Это очень хороший пример обычного текста"],
        ),
    ],
    ids=range(6),
)
def test_awkward_texts(content, texts, tmp_path):
    assert read_items(save(tmp_path / "items", content))["text"].tolist() == texts


def test_a_sheet_with_none_of_our_names_is_left_out_with_a_note(tmp_path):
    rows = sample("items.csv")
    about = pd.DataFrame({"About": ["Made up"]})
    items = read_items(save(tmp_path / "a.xlsx", workbook(about=about, one=rows[:9], two=rows[9:])))
    assert items.equals(read_items(rows))
    assert "'about'" in notes(items)


def test_sheets_with_different_columns_are_read_only_by_name(tmp_path):
    titles = ["one", "Two, old", "three", "3"]
    sheets = {t: pd.DataFrame({"item": [item], t: 1}) for t, item in zip(titles, "abcd", strict=True)}
    path = save(tmp_path / "a.xlsx", workbook(**sheets))
    for unclear in (None, "four"):
        with pytest.raises(DataError) as refusal:
            read_items(path, sheet=unclear)
        assert refusal.value.choices == titles
    for sheet, items in [
        ("one", "a"),
        ("TWO, old", "b"),
        ("t*", "bc"),
        (["one", 3], "ad"),
        ("one,three", "ac"),
    ]:
        assert read_items(path, sheet=sheet)["item"].tolist() == list(items), sheet


def test_without_a_header_columns_go_by_number_and_no_row_is_lost(tmp_path):
    rows = pd.DataFrame([["a", "first"], ["b", "second"]])
    rows.to_csv(tmp_path / "a.csv", header=False, index=False)
    rows.to_excel(tmp_path / "a.xlsx", header=False, index=False)
    for source in (tmp_path / "a.csv", tmp_path / "a.xlsx", rows):
        items = read_items(source, header=False, columns="item=1,text=2")
        assert items.to_numpy().tolist() == rows.to_numpy().tolist()


@pytest.mark.parametrize("names", ["who what mark", "who,what,mark"])
def test_a_header_with_another_separator_is_not_skipped_as_a_title(names, tmp_path):
    with pytest.raises(DataError, match=names):
        read_table(save(tmp_path / "a.csv", f"{names}\n" + "".join(f"w\t{n}\t3\n" for n in range(5))))


@pytest.mark.parametrize(
    "header", ["id,Ann,,Bo,\n,tone,topic,tone,topic", ",Ann,,Bo,\nid,tone,topic,tone,topic"]
)
def test_merged_cells_above_the_names_are_joined_to_them(header, tmp_path):
    cells = read_table(save(tmp_path / "a.csv", f"{header}\n1,a,b,a,b\n2,a,b,b,b\n"))
    assert list(cells) == ["id", "Ann tone", "Ann topic", "Bo tone", "Bo topic"]
    assert len(cells) == 2


def test_items_and_features_keep_the_files_order():
    rows = pd.DataFrame({"item": ["2", "10", "1", "2"], "x": [1, 2, 3, 1]})
    assert read_items(rows)["item"].tolist() == ["2", "10", "1"]
    assert read_features(rows).index.tolist() == ["2", "10", "1"]


def test_a_comment_is_the_text_unless_another_column_is():
    rows = pd.DataFrame({"worker": "w", "item": ["a", "b"], "label": [0, 1], "Comment": ["x", "y"]})
    assert read_judgments(rows)["text"].tolist() == ["x", "y"]
    assert read_judgments(rows.assign(sentence=["s", "t"]))["text"].tolist() == ["s", "t"]


def test_ids_that_passed_through_floats_are_spelt_as_the_known_ones():
    own = pd.Series(["101.0", "102", "1.0", "1", "9.0"])
    known = pd.Series(["101", "102.0", "1.0", "1"])
    assert respelt_ids(own, known).tolist() == ["101", "102.0", "1.0", "1", "9.0"]


@pytest.mark.parametrize(
    ("written", "utc"),
    [
        ("1:05 PM GMT+5:30", "07:35"),
        ("1:05:00 PM GMT-7", "20:05"),
        ("13:05 UTC+02:00", "11:05"),
        ("13:05:00 GMT+0530 (India Standard Time)", "07:35"),
        ("13:05 GMT", "13:05"),
    ],
)
def test_a_zone_ahead_of_gmt_gives_an_earlier_time(written, utc):
    assert times(pd.Series([f"2024/03/14 {written}"]))[0] == pd.Timestamp(f"2024-03-14 {utc}")


def test_several_files(tmp_path):
    a, b = save(tmp_path / "a, [1].csv", "item,text\n1,x\n"), save(tmp_path / "b.json", '[{"ID": 2}]')
    save(tmp_path / "README.txt", "About")
    for source in (tmp_path, [a, str(b), a], f"{a},{b}", tmp_path / "[ab]*"):
        assert input_files(source) == [a, b]
        assert read_items(source, columns="group=file")["group"].tolist() == ["a, [1]", "b"]
    assert input_files(str(a)) == [a]
    assert input_files(pd.DataFrame()) == []
    with pytest.raises(DataError, match=r"c\.csv: "):
        input_files(f"{b},{tmp_path}/c.csv")


def test_files_that_reuse_batch_ids_are_pointed_out(tmp_path):
    for name in "ab":
        save(tmp_path / f"{name}.csv", f"batch,worker,item,label\n1,w,{name},1\n")
    with pytest.raises(DataError, match=r"batch=file\+batch"):
        read_judgments(tmp_path)
    assert read_judgments(tmp_path, columns="batch=file+batch")["batch"].tolist() == ["a|1", "b|1"]


@pytest.mark.parametrize(
    ("encoding", "words", "rows_with_it"),
    [
        ("cp1252", "It’s a café, and “naïve” – €5", 50),
        ("cp1252", "Schöne Grüße aus München", 5000),
        ("cp1250", "Příliš žluťoučký kůň úpěl ďábelské ódy", 5000),
        ("shift_jis", "これは普通の日本語の文章です", 5000),
        ("utf-8", "+AGE- is no UTF-7, and 😀 is late", 1),
    ],
)
def test_encodings_are_detected_or_named(encoding, words, rows_with_it, tmp_path):
    texts = ["this is a plain comment about the video"] * (5000 - rows_with_it) + [words] * rows_with_it
    rows = pd.DataFrame({"item": range(5000), "text": texts})
    path = save(tmp_path / "items.csv", text(rows).encode(encoding))
    assert words in read_items(path, encoding=encoding)["text"].tolist()
    assert words in (detected := read_items(path))["text"].tolist()
    assert ("`encoding`" in notes(detected)) == (encoding != "utf-8")
    with pytest.raises(DataError, match=r"items\.csv.*`encoding`"):
        read_items(path, encoding="ascii")


def test_a_doubtful_encoding_is_named_and_can_be_overruled(tmp_path):
    """chardet 7.8 scores this as Latvian and as Western alike, and takes the first."""
    path = save(tmp_path / "items.csv", "item,text\n1,It’s a café and “naïve”\n".encode("cp1252"))
    assert "`encoding`" in notes(read_items(path))
    assert read_items(path, encoding="cp1252")["text"].tolist() == ["It’s a café and “naïve”"]


def test_hidden_sheets_formulas_and_line_breaks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    for sheet, words in [(book.active, "one_x000D_\ntwo"), (book.create_sheet("old"), "stale")]:
        sheet.append(["item", "text"])
        sheet.append(["a", words])
    book["old"].sheet_state = "hidden"
    book.save(path)
    items = read_items(path)
    assert items["text"].tolist() == ["one\r\ntwo"]
    assert "'old'" in notes(items)
    book.active.append(["b", "=A1"])
    book.save(path)
    with pytest.raises(DataError, match="B3"):
        read_items(path)


@pytest.mark.parametrize(
    ("content", "kept"),
    [
        ("item\nMax\nMin\nMean\nSum\n", True),
        ("item,gold\nMax,1\nMin,0\nMean,0\nSum,1\n", True),
        ("item,text\nMax,a\nMin,b\nMean,c\nSum,\n", True),
        ("item,gold\nMax,1\nMin,0\nMean,1\nSum,2\n", False),
        ("item,text,gold\nMax,a,1\nMin,b,0\nMean,c,0\nSum,,1\n", False),
    ],
)
def test_a_last_row_is_a_total_only_if_it_looks_like_one(content, kept, tmp_path):
    assert ("Sum" in read_items(save(tmp_path / "items", content))["item"].tolist()) == kept


def test_sparse_answers_are_not_joined_as_a_header_of_two_rows(tmp_path):
    cells = read_table(save(tmp_path / "a.csv", "0,,,1,\n1,0,1,0,1\n0,0,1,1,0\n"))
    assert all(re.fullmatch(r"[01]( \(\d\))?", name) for name in cells)


def test_stray_cells_beside_a_sheets_table_are_an_unnamed_column(tmp_path):
    book = openpyxl.Workbook()
    for row in [["item", "text"], ["a", "x"], ["b", "y", None, "to do"]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_items(tmp_path / "a.xlsx").to_numpy().tolist() == [["a", "x"], ["b", "y"]]


def test_totals_under_negative_features_are_no_item(tmp_path):
    features = read_features(save(tmp_path / "f.csv", "item,x\na,-1.5\nb,0.5\nc,-2\nTotal,-3\n"))
    assert features.index.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ('{"a": {"kim": "x", "lee": "y"}}', {"layout": "wide"}),
        (
            '{"a": [{"by": "kim", "v": "x"}, {"by": "lee", "v": "y"}], "b": [{"by": "kim"}]}',
            {"answer": "votes[*].v", "columns": "worker=votes[*].by"},
        ),
        ('{"kim": [{"id": "a", "label": "x"}], "lee": [{"id": "a", "label": "y"}]}', {"layout": "files"}),
    ],
    ids=["votes by item", "lists by item", "lists by worker"],
)
def test_a_json_object_keyed_by_item_or_by_worker(content, settings, tmp_path):
    rows = read_judgments(save(tmp_path / "a.json", content), **settings)
    assert said(rows) == [("kim", "a", "x"), ("lee", "a", "y")]
