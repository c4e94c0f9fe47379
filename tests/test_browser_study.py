"""The panels that drive the simulated study, in real JupyterLab."""

import re

import pytest

from .helpers.browser import errors

pytestmark = pytest.mark.browser

SAMPLE = {f"{name}_file": f"../data/{name}.csv" for name in ("judgments", "gold", "features")}
SMALL_CROWD = {"k": 3, "votes": 3}


def expect(locator):
    from playwright import sync_api  # not needed to collect the other tests

    return sync_api.expect(locator)


def slide(panel, label, key):
    panel.locator(".widget-slider", has_text=label).locator(".noUi-handle").press(key)


def crowd_moves(panel):
    """A move of each of the crowd's controls, by the words that it puts in the command."""
    return {
        "-p bias quota": lambda: panel.get_by_label("kind of bias").select_option(label="quota"),
        "-p bias_strength 4": lambda: slide(panel, "strength", "End"),
        "-p k 2": lambda: slide(panel, "page size", "Home"),
        "-p votes 4": lambda: slide(panel, "votes", "ArrowRight"),
    }


def picture(panel):
    """The address of the figure, which changes when its bytes do."""
    return panel.locator("img.widget-image").get_attribute("src")


def assert_redrawn(panel, before):
    expect(panel.locator("img.widget-image")).not_to_have_attribute("src", before)
    expect(panel).not_to_contain_text(re.compile("Out of date|on its way"))
    expect(panel.locator("table")).to_contain_text(re.compile(r"\d\.\d"))


def assert_each_crowd_control_redraws(panel):
    for words, move in crowd_moves(panel).items():
        before = picture(panel)
        move()
        expect(panel.locator("code")).to_contain_text(words)
        assert_redrawn(panel, before)


def test_the_ratios_follow_the_crowd(lab):
    notebook = lab("02", **SAMPLE, **SMALL_CROWD)
    panel = notebook.locator(".bbias-panel").first
    expect(panel).to_contain_text("Not your data")
    assert_each_crowd_control_redraws(panel)
    assert errors(notebook).all_inner_texts() == []


def test_beta_follows_the_crowd_and_the_ratios_follow_a_beta_shaped_by_hand(lab):
    notebook = lab("03", **SMALL_CROWD)
    assert_each_crowd_control_redraws(notebook.locator(".bbias-panel").first)
    by_hand = notebook.locator(".bbias-panel").nth(1)
    for label in ("β1", "β2"):
        before = picture(by_hand)
        slide(by_hand, label, "End")
        assert_redrawn(by_hand, before)
    assert errors(notebook).all_inner_texts() == []


def test_the_curves_follow_the_crowd_grow_and_stop(lab):
    brief = {"rounds": 2, "n_batches": 4, "pilot_batches": 50, "n_seeds": 2, "strategies": "MU,DA,VR"}
    notebook = lab("04", **SAMPLE, **SMALL_CROWD, **brief)
    panel = notebook.locator(".bbias-panel")
    run = panel.get_by_role("button", name="Run")

    before = picture(panel)
    panel.get_by_label("metric").select_option(label="AUC")
    assert_redrawn(panel, before)

    moves = crowd_moves(panel) | {
        "-p entropy_weight 0.9": lambda: panel.get_by_label("λ of DA").select_option(label="0.9"),
        "-p strategies MU,VR": lambda: panel.get_by_label("strategies").select_option(label=["MU", "VR"]),
        "-p n_seeds 3": lambda: slide(panel, "seeds", "ArrowRight"),
    }
    for words, move in moves.items():
        before = picture(panel)
        move()
        expect(panel).to_contain_text("Out of date")
        run.click()
        expect(panel.locator("code")).to_contain_text(words)
        expect(run).to_be_enabled()
        assert_redrawn(panel, before)

    before = picture(panel)
    slide(panel, "rounds", "End")
    expect(panel).to_contain_text("Out of date")
    run.click()
    expect(panel).to_contain_text(re.compile(r"Round \d+ of 30"))
    panel.get_by_role("button", name="Stop").click()
    expect(panel).to_contain_text("Stopped after round")
    assert_redrawn(panel, before)
    assert errors(notebook).all_inner_texts() == []
