"""Each answer in a Label Studio export is found exactly once, or the export is refused."""

import random

import pytest

from bbias_helpers import DataError, read_judgments

from .helpers.label_studio_exports import made, result, saved, task

# For each control: results' values, and the labels that they must become.
CONTROLS = {
    "choices": [({"choices": ["cat"]}, "cat"), ({"choices": ["dog"]}, "dog")],
    "several": [({"choices": ["dog", "cat"]}, "cat|dog"), ({"choices": ["cat"]}, "cat")],
    "rating": [({"rating": 2}, "2"), ({"rating": 5}, "5")],
    "number": [({"number": 0}, "0"), ({"number": 7.5}, "7.5")],
    "taxonomy": [({"taxonomy": [["Pet", "cat"]]}, "cat"), ({"taxonomy": [["Wild"]]}, "Wild")],
    "pairwise": [({"selected": "left"}, "left"), ({"selected": "right"}, "right")],
}
LAYOUTS = ["single", "numbered", "per item", "repeater"]


def job(rng, control, layout):
    """Tasks with skips, gaps, repeats and shuffled results, and the (worker, text, label) that count."""
    tasks, expected = [], []
    for number in range(1, 5):
        texts = [f"text {number}.{slot}" for slot in range(1 if layout == "single" else rng.randint(2, 4))]
        data = {
            "single": {"text": texts[0]},
            "numbered": {f"text_{slot}": text for slot, text in enumerate(texts, 1)},
            "per item": {"texts": texts},
            "repeater": {"rows": [{"text": text} for text in texts]},
        }[layout]
        annotations = []
        for who, day in [(1, 1), (1, 2), (2, 1), (3, 1)]:
            results, skipped = [], who == 3 and rng.random() < 0.4
            for slot, text in enumerate(texts):
                if skipped or (who == 3 and rng.random() < 0.3):
                    continue
                value, label = rng.choice(CONTROLS[control])
                where = {
                    "single": {},
                    "numbered": {"name": f"kind_{slot + 1}", "to": f"t{slot}"},
                    "per item": {"item_index": slot},
                    "repeater": {"name": f"kind_{slot}", "to": f"t{slot}"},
                }[layout]
                results.append(result(value, **where))
                expected += [(str(who), text, label)] * ((who, day) != (1, 1))
            annotations.append(made(who, rng.sample(results, len(results)), day, was_cancelled=skipped))
        tasks.append(task(number, data, *rng.sample(annotations, 4)))
    return tasks, sorted(expected)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["JSON", "storage", "JSON-MIN", "CSV"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_answer_is_found_exactly_once_or_the_export_is_refused(layout, form, tmp_path):
    for control in CONTROLS:
        tasks, expected = job(random.Random(f"{layout}{form}{control}"), control, layout)
        path = saved(tasks, tmp_path / control, form)
        # The CSV does not say that a list is the task's data.
        answer = "kind" if form == "CSV" and layout in ("per item", "repeater") else None
        if layout == "per item" and form in ("JSON-MIN", "CSV"):
            with pytest.raises(DataError, match="JSON"):
                read_judgments(path, answer=answer)
            continue
        rows = read_judgments(path, answer=answer)
        assert sorted(map(tuple, rows[["worker", "text", "label"]].to_numpy())) == expected, control
        assert rows["item"].nunique() == rows["text"].nunique()
        pages = rows.groupby("batch")["text"].agg(lambda texts: texts.str[5].nunique())
        assert pages.tolist() == [1] * 4
        if layout != "single":
            assert (rows["position"] == rows["text"].str[-1].astype(int) + 1).all()


@pytest.fixture
def read(tmp_path):
    return lambda *tasks, form="JSON", **options: read_judgments(
        saved(tasks, tmp_path / "x", form), **options
    )


def test_a_taxonomy_keeps_namesakes_apart_and_a_branch_takes_in_its_leaves(read):
    paths = [["Pet", "Other"], ["Wild", "Other"], ["Pet"], ["Pet", "Cat"]]
    one = task(
        1, {"text": "x"}, *(made(who, [result({"taxonomy": [path]})]) for who, path in enumerate(paths, 1))
    )
    assert read(one)["label"].tolist() == ["Pet/Other", "Wild/Other", "Pet", "Cat"]
    for positive, labels in {"pet": [1, 0, 1, 1], "Cat": [0, 0, 0, 1], "Wild/Other": [0, 1, 0, 0]}.items():
        assert read(one, positive=positive)["label"].tolist() == labels


def test_tasks_that_share_a_batch_name_are_refused_until_each_is_called_a_page(read):
    answers = made(1, [result("yes", "label_1"), result("no", "label_2")])
    tasks = [task(n, {"batch": "may", "item_1": f"a{n}", "item_2": f"b{n}"}, answers) for n in (1, 2)]
    with pytest.raises(DataError, match=r"batch=task\.id"):
        read(*tasks)
    rows = read(*tasks, columns="batch=task.id")
    assert rows.groupby("batch")["item"].agg(list).tolist() == [["a1", "b1"], ["a2", "b2"]]


def test_two_questions_about_one_pair_are_no_page(read):
    pair = task(1, {"sentence1": "a", "sentence2": "b"}, made(1, [result("yes", "q1"), result("no", "q2")]))
    with pytest.raises(DataError, match="from 'q1', 'q2'"):
        read(pair)
    assert read(pair, answer="q2")["label"].tolist() == [0]
    assert len(read(pair, answer="q")) == 2


def test_a_deleted_users_answer_is_set_aside(read):
    rows = read(task(1, {"text": "x"}, made(1, [result("yes")]), made(None, [result("no")])), keep="all")
    assert sorted(rows["status"]) == ["anonymous", "kept"]


def test_overlapping_exports_count_once_and_two_servers_do_not_merge(tmp_path):
    edited = made(1, [result("dog")]) | {"updated_at": "2024-02-01T00:00:00Z"}
    late = saved([task(1, {"text": "x"}, edited)], tmp_path / "a.json")
    early = saved([task(1, {"text": "x"}, made(1, [result("cat")]))], tmp_path / "b.json")
    assert read_judgments([late, early])["label"].tolist() == ["dog"]
    saved([task(1, {"text": "y"}, made(1, [result("cat")]))], early)
    with pytest.raises(DataError, match=r"worker=file\+worker"):
        read_judgments([late, early])
    assert len(read_judgments([late, early], columns="item=file+task.id,worker=file+worker")) == 2


@pytest.mark.parametrize("workers", [[1], [1, 2]])
def test_an_uploaded_label_is_not_taken_for_the_answer(read, workers):
    answers = [made(who, [result(["no", "yes"][who - 1], "verdict")]) for who in workers]
    tasks = [task(n, {"text": f"t{n}", "label": label}, *answers) for n, label in enumerate(["yes", "no"])]
    with pytest.raises(DataError, match="from 'label', 'verdict'"):
        read(*tasks, form="CSV")
    expected = [who - 1 for who in workers] * 2
    assert read(*tasks, form="CSV", answer="verdict")["label"].tolist() == expected
    assert read(*tasks, form="JSON-MIN")["label"].tolist() == expected


def test_shapes_that_are_no_class_are_named(read):
    region = result({"start": 0, "end": 1, "choices": ["yes"]})
    for results in ([region], [result("yes"), result("no")], [result("yes", item_index=0)]):
        with pytest.raises(DataError, match="'kind"):
            read(task(1, {"text": "x"}, made(1, results)))
    with_note = task(1, {"text": "x"}, made(1, [result("yes"), result({"text": ["why"]}, "note")]))
    with pytest.raises(DataError, match="'kind', 'note'"):
        read(with_note)
    assert read(with_note, answer="kind")["label"].tolist() == [1]


@pytest.mark.parametrize("form", ["JSON-MIN", "CSV"])
@pytest.mark.parametrize("control", ["is_valid", "text_class"])
def test_a_lone_annotators_control_is_not_passed_over_for_its_name(read, form, control):
    tasks = [task(n, {"text": f"t{n}", "source": "web"}, made(1, [result("yes", control)])) for n in range(3)]
    if form == "CSV":
        with pytest.raises(DataError, match=f"from .*'{control}'"):
            read(*tasks, form=form)
    else:
        assert read(*tasks, form=form)["label"].tolist() == [1, 1, 1]


def test_another_control_of_a_flat_export_is_no_part_of_the_item(read):
    def answers(who):
        return made(who, [result(f"{name}{who}", f"{name}_{n}", f"t{n}") for name in "ab" for n in (1, 2)])

    one = task(1, {"text_1": "x", "text_2": "y"}, answers(1), answers(2))
    assert set(read(one, form="CSV", answer="a")["item"]) == {"x", "y"}


def test_an_unticked_box_is_a_blank_row_and_a_skipped_task_is_cancelled(read):
    data = {"item_1": "a", "item_2": "b", "item_3": "c"}
    work = [made(1, [result("rude", "bad_2")]), made(2, []), made(3, [], was_cancelled=True)]
    rows = read(task(1, data, *work), blank="no", positive="rude")
    assert rows.groupby("worker")["label"].agg(list).to_dict() == {"1": [0, 1, 0], "2": [0, 0, 0]}


@pytest.mark.parametrize("form", ["JSON-MIN", "CSV"])
def test_a_lone_annotators_repeater(read, form):
    one = made(1, [result("yes", "rude_0"), result("no", "rude_1", "u")])
    tasks = [task(n, {"rows": [{"text": f"a{n}"}, {"text": f"b{n}"}]}, one) for n in (1, 2)]
    rows = read(*tasks, form=form, answer="rude")
    assert rows.set_index("text")["label"].to_dict() == {"a1": 1, "b1": 0, "a2": 1, "b2": 0}


def test_per_item_answers_go_to_the_items_and_not_to_another_list(read):
    one = made(1, [result("yes", item_index=0), result("no", item_index=1)])
    tasks = [task(n, {"images": [f"a{n}", f"b{n}"], "options": ["yes", "no"]}, one) for n in (1, 2)]
    rows = read(*tasks, columns="item=images")
    assert rows["text"].tolist() == ["a1", "b1", "a2", "b2"]
    tagged = task(1, {"images": ["a", "b", "c"], "tags": ["cat", "dog"]}, one)
    with pytest.raises(DataError, match="item=NAME, from 'images', 'tags'"):
        read(tagged)
    assert read(tagged, columns="item=images")["item"].tolist() == ["a", "b"]


def test_a_table_with_label_studios_columns_keeps_its_own_position_and_time(read):
    data = [{"batch": "b", "item": f"i{n}", "position": 3 - n, "time": "2023-05-06"} for n in (1, 2)]
    rows = read(*(task(n, one, made(1, [result("yes", "label")])) for n, one in enumerate(data)), form="CSV")
    assert rows["position"].tolist() == [2, 1]
    assert set(rows["time"].dt.year) == {2023}
