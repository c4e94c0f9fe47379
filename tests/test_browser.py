"""The notebooks' widgets in real JupyterLab, driven by headless Chromium."""

import re

import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers.workbook.upload import LIMIT

from .helpers.browser import KERNEL_IS_READY, errors, new_page
from .helpers.chooser import team_sheet

pytestmark = pytest.mark.browser

SCROLL_TO_THE_END = "jupyterapp.shell.currentWidget.content.widgets.at(-1).node.scrollIntoView()"


def assert_moving_changes_the_result(notebook, move):
    from playwright.sync_api import expect

    assert errors(notebook).all_inner_texts() == []
    panel = notebook.locator(".bbias-panel").last
    result, image = panel.locator(".widget-html-content").last, panel.locator("img.widget-image")
    expect(result).to_contain_text(re.compile(r"\d"))
    text, picture = result.text_content(), image.is_visible() and image.get_attribute("src")
    move(panel)
    expect(result).not_to_have_text(text)
    assert re.search(r"\d", result.text_content()), result.text_content()  # a figure, and not a failure
    if picture:
        expect(image).not_to_have_attribute("src", picture)


def choosing(label, option):
    return lambda panel: panel.get_by_label(label).select_option(label=option)


def test_a_user_uploads_an_export_and_gets_its_verdict_and_labels_without_editing_a_cell(lab, home, page):
    from playwright.sync_api import expect

    first = lab("01")
    expect(first.locator(".bbias-chooser")).to_be_in_viewport()
    with page.expect_file_chooser() as dialog:
        first.get_by_role("button", name="upload a file").click()
    dialog.value.set_files(home / "data" / "crowdflower.csv")
    first.get_by_label("Answer column").select_option(label="verdict")
    first.get_by_role("checkbox", name="spam").check()
    expect(first.locator(".bbias-chooser")).to_contain_text("Label 1 is 'spam'")
    expect(lab("01").locator(".jp-OutputArea-output").last).to_contain_text("This is for crowdflower.csv")

    judgments = bb.read_judgments(home / "data" / "crowdflower.csv", positive="spam")
    second = lab("02")
    answer = second.locator(".jp-CodeCell").last
    expect(answer).to_contain_text(f"Verdict: {bb.page_effects(judgments).verdict}.")
    expect(answer).to_contain_text("This is for crowdflower.csv")
    assert_moving_changes_the_result(second, choosing("without workers", judgments["worker"].mode()[0]))

    sixth = lab("06")
    assert_moving_changes_the_result(sixth, choosing("method", "majority"))
    expect(sixth.locator(".jp-OutputArea-output").last).to_contain_text("labels/crowdflower_labels_")
    link = sixth.get_by_role("link", name="crowdflower_labels_majority")
    saved = pd.read_csv(home / "notebooks" / link.inner_text())
    page.evaluate("window.notReloaded = true")
    link.click()
    expect(page.get_by_role("tab", name="crowdflower_labels_majority")).to_be_visible()
    assert page.evaluate("window.notReloaded")
    assert saved["label"].tolist() == bb.aggregate(judgments, method="majority")["label"].tolist()


def test_annotators_files_gold_and_a_file_past_the_limit_are_each_uploaded_in_their_place(
    lab, page, tmp_path
):
    from playwright.sync_api import expect

    notebook = lab("01")
    panel = notebook.locator(".bbias-chooser")

    def upload(button, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text, newline="")
        with page.expect_file_chooser() as dialog:
            notebook.get_by_role("button", name=button).click()
        dialog.value.set_files([tmp_path / f"{name}.csv" for name in files])

    upload("upload a file", ann="item,label\na,spam\nb,ok\n", bo="item,label\na,spam\nb,spam\n")
    expect(panel).to_contain_text("2 workers labelled 2 items")
    expect(panel.get_by_role("cell", name="ann").first).to_be_in_viewport()
    notebook.get_by_role("checkbox", name="spam").check()
    expect(panel).to_contain_text("Label 1 is 'spam'")
    upload("upload gold", gold="item,gold\na,spam\n")
    expect(panel).to_contain_text("The gold given covers 1 of 2 items")
    expect(notebook.get_by_role("checkbox", name="spam")).to_be_checked()

    at_the_limit = f"item,gold,note\na,spam,\nb,ok,{'x' * LIMIT}"[:LIMIT]
    upload("upload gold", large=at_the_limit + "x")
    expect(panel).to_contain_text("Not uploaded. large.csv has 10.1 MB, and the limit is 10 MB")
    upload("upload gold", large=at_the_limit)
    expect(panel).to_contain_text("The gold given covers 2 of 2 items")


def test_a_refused_file_is_corrected_and_confirmed_in_the_panel_and_not_asked_about_again(lab, home, page):
    from playwright.sync_api import expect

    team_sheet().to_csv(home / "team.csv", index=False)
    notebook = lab("01")
    panel = notebook.locator(".bbias-chooser")
    panel.get_by_label("Crowd labels").select_option("../team.csv")
    confirm = panel.get_by_role("button", name="Confirm")
    expect(confirm).to_be_in_viewport()
    expect(panel.get_by_role("cell", name="Imke").first).to_be_in_viewport()
    expect(panel).to_contain_text("4 workers labelled 30 items")
    panel.get_by_role("checkbox", name="expert").uncheck()
    expect(panel).to_contain_text("3 workers labelled 30 items")
    for role, column in {"gold": "expert", "group": "forum"}.items():
        panel.get_by_label(f"{role.title()} column").select_option(column)
        expect(panel.get_by_role("columnheader", name=role)).to_be_visible()
    assert "Imke" not in (home / "notebooks" / "my_data.yml").read_text()
    confirm.click()
    expect(panel).to_contain_text("Saved in my_data.yml")
    expect(confirm).to_have_count(0)
    again = lab("01")
    expect(again.locator(".jp-CodeCell").last).to_contain_text("3 workers labelled 30 items")
    assert errors(again).all_inner_texts() == []


def test_a_mistake_in_the_input_is_one_line_in_view(lab):
    from playwright.sync_api import expect

    error = errors(lab("06", judgments_file="../data/crowdflower.csv", positive="maybe"))
    expect(error).to_be_in_viewport()
    (line,) = error.inner_text().strip().splitlines()
    assert "crowdflower.csv: No label is 'maybe'" in line


def choose_another(panel):
    panel.locator(".widget-dropdown select").first.select_option(index=1)


SAMPLE = {"judgments_file": "../data/judgments.csv", "gold_file": "../data/gold.csv"}
SAMPLE["features_file"] = "../data/features.csv"
BRIEF = {"rounds": 2, "n_batches": 5, "pilot_batches": 50, "n_jobs": 1, "n_seeds": 2, "study": "none"}


def test_the_models_panel(lab):
    assert_moving_changes_the_result(lab("03", **SAMPLE), choosing("features", "gold"))


def test_the_pairs_panel(lab):
    items = {"items_file": "../data/items.csv", "features_file": "../data/features.csv"}
    assert_moving_changes_the_result(lab("05", **items, **BRIEF | {"n_batches": 30}), choose_another)


CLASSES = ["ham", "spam", "<i>other</i>"]


class Person:
    """Somebody at one browser's labelling page."""

    def __init__(self, page):
        self.widget = page.locator(".bbias-labelling")
        self.texts, self.ticked = self.widget.locator("fieldset p"), self.widget.locator("input:checked")

    def is_told(self, words):
        from playwright.sync_api import expect

        expect(self.widget).to_contain_text(words)

    def types(self, name, known_as=None):
        self.widget.get_by_role("textbox").fill(name)
        self.widget.get_by_role("textbox").press("Enter")
        self.is_told(f", for {known_as or name}")

    def ticks(self, labels):
        for slot, label in enumerate(labels):
            self.widget.locator("fieldset").nth(slot).get_by_label(label, exact=True).check()
        shown = [text.split(". ", 1)[1] for text in self.texts.all_inner_texts()]
        return dict(zip(shown, labels, strict=True))

    def button(self, name):
        return self.widget.get_by_role("button", name=name, exact=True)


def test_the_threshold_panel_of_a_campaign_with_two_classes(lab):
    notebook = lab("07")
    assert_moving_changes_the_result(notebook, lambda panel: panel.locator(".noUi-handle").press("Home"))


def test_two_people_label_at_once_click_twice_and_outlast_a_kernel_restart(lab, page, tmp_path):
    items = pd.DataFrame({"item": range(18), "text": [f"<b>simulated</b> $x$ text {n}" for n in range(18)]})
    campaign = bb.Campaign(tmp_path, items.assign(gold=pd.Series(CLASSES * 2)), k=3, classes=CLASSES, votes=2)

    def stored(worker):
        return dict(campaign.judgments().query("worker == @worker")[["text", "label"]].to_numpy())

    assert errors(lab("07", campaign_dir=str(tmp_path))).all_inner_texts() == []
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    other = new_page(page.context.browser, 1200, 1000)
    other.context.add_cookies(page.context.cookies())
    path = page.evaluate("jupyterapp.shell.currentWidget.context.path")
    other.goto(f"{page.url.split('/lab')[0]}/lab/workspaces/other/tree/{path}")
    first, second = Person(page), Person(other)

    first.types("simulated one")
    by_first = first.ticks(CLASSES)
    first.types("simulated two")  # ticks stay with their name
    assert first.ticked.count() == 0
    first.types("simulated one")
    second.types("simulated two")
    assert (first.ticked.count(), second.ticked.count()) == (3, 0)
    by_second = second.ticks(CLASSES[::-1])
    first.button("Save page").dblclick()
    first.is_told("Saved. 3 pages left")
    second.button("Save page").click()
    second.is_told("Saved. 3 pages left")
    assert (stored("simulated one"), stored("simulated two")) == (by_first, by_second)

    first.button("Back").click()
    first.is_told("replaces your earlier answers")
    assert first.ticked.count() == 3
    assert first.ticks(CLASSES) == by_first
    by_first = first.ticks(["ham"] * 3)
    page.reload()  # the correction outlasts it
    first.is_told("replaces your earlier answers")
    assert [one.evaluate("tick => tick.parentNode.textContent") for one in first.ticked.all()] == ["ham"] * 3
    second.button("Skip").dblclick(delay=200)  # slow enough for the next page to come between the clicks
    second.is_told("2 pages left")
    second.types("SIMULATED One", known_as="simulated one")
    assert campaign.answers().query("status != 'kept'")["batch"].nunique() == 1
    other.context.close()

    first.button("Save page").click()
    first.is_told("Round 1, page 2 of 4")
    by_first |= first.ticks(["spam"] * 3)
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    first.is_told("nothing can be saved")
    assert first.button("Save page").is_disabled()
    page.wait_for_function(KERNEL_IS_READY, polling=200)
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
    first.is_told("3 pages left")
    first.button("Save page").click()
    first.is_told("Saved. 2 pages left")
    assert stored("simulated one") == by_first
    assert len(by_first) == 6


def test_a_round_is_labelled_from_the_keyboard_alone(lab, page, tmp_path):
    from playwright.sync_api import expect

    texts = [f"simulated text {n}" + "\nand a line" * 20 for n in range(18)]
    items = pd.DataFrame({"item": range(18), "text": texts}).assign(gold=pd.Series(CLASSES * 2))
    campaign = bb.Campaign(tmp_path, items, k=3, n_batches=2, classes=CLASSES, votes=1)
    notebook = lab("07", campaign_dir=str(tmp_path))
    cells = "jupyterapp.shell.currentWidget.content.widgets.map(cell => cell.model.sharedModel.getSource())"
    sources = page.evaluate(cells)
    person = Person(page)
    person.types("simulated one")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    expect(person.widget.locator("fieldset input").first).to_be_focused()
    press("2", "1", "Enter")
    person.is_told("item 3 needs a label")
    press("3", "Enter", "1")  # the last comes before the next page, and must not reach JupyterLab
    person.is_told("page 2 of 2")
    expect(person.widget.get_by_text("page 2 of 2")).to_be_in_viewport()
    expect(person.widget.locator("fieldset input:focus")).to_have_count(1)
    press("ArrowUp", "1", "ArrowRight", "ArrowRight", "ArrowDown", "3", "ArrowLeft", "ArrowUp", "ArrowRight")
    press("Enter")
    person.is_told("the classifier and the labels do not have this round")
    assert campaign.judgments()["label"].tolist() == [CLASSES[n] for n in (1, 0, 2, 0, 2, 1)]
    assert page.evaluate(cells) == sources
    assert errors(notebook).all_inner_texts() == []


def test_the_page_sizes_panel(lab):
    notebook = lab("08", trial_items=100, sizes="1,10")
    assert_moving_changes_the_result(notebook, lambda panel: panel.locator(".noUi-handle").press("End"))


def test_run_all_shows_a_models_cost_and_sends_nothing_before_a_yes(lab, page, home, server):
    from playwright.sync_api import expect

    pd.DataFrame({"text": [f"spam {n}" for n in range(12)]}).to_csv(
        home / "notebooks" / "texts.csv", index=False
    )
    given = {"items_file": "texts.csv", "question": "Is it spam?", "label_all": True, "price": 2}
    notebook = lab("08", to_the_end=False, **given, model="m", base_url=server.url, cache_dir="replies")
    question = notebook.locator(".jp-Stdin")
    expect(question).to_contain_text("up to 12 calls to m")
    expect(question).to_be_in_viewport()
    page.evaluate(SCROLL_TO_THE_END)  # as Run All does, on a busy machine only after the question has come
    expect(question).to_be_in_viewport()
    notebook.hover()
    page.mouse.wheel(0, -1500)  # the user may still read what is above
    page.wait_for_timeout(1000)
    expect(question).not_to_be_in_viewport()
    assert not server.headers
    question.locator("input").fill("yes")
    question.locator("input").press("Enter")
    expect(notebook).to_contain_text("12 of 12 items are now labelled")
    assert len(server.requests) == 12


def test_a_check_in_the_widget_is_in_the_sheet_at_once_and_the_next_run_counts_it(lab, home, page):
    from playwright.sync_api import expect

    texts = [f"<b>comment {n}</b>" for n in range(40)]
    labels = pd.DataFrame({"item": range(40), "label": ["spam", "ham"] * 20, "text": texts})
    labels.to_csv(home / "notebooks" / "mine.csv", index=False)
    notebook = lab("09", labels_file="mine.csv", n_checks=4)
    expect(notebook).to_contain_text("Quality is not yet measured")
    widget = notebook.locator(".bbias-labelling")
    expect(widget).to_contain_text("<b>comment")
    widget.get_by_label("spam").check()
    widget.get_by_role("button", name="Next").click()
    for number, keys in enumerate([["1", "Enter"], ["ArrowRight", "ArrowRight", "Enter"], ["2"]], 2):
        expect(widget).to_contain_text(f"Item {number} of 4")
        for key in keys:
            page.keyboard.press(key)
    widget.get_by_role("button", name="Cannot tell").click()
    expect(widget).to_contain_text("4 of 4 are checked")
    again = lab("09", labels_file="mine.csv")
    expect(again.locator(".jp-CodeCell").last).to_contain_text("Going by 3 random checks")
    sheet = pd.read_csv(home / "notebooks" / "labels" / "09_check_sample.csv")
    assert sheet["gold"].tolist() == ["spam", "ham", "spam", "?"]
