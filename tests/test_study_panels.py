"""The panels of notebooks 02, 03 and 04 give the numbers of a batch run. All crowds here are simulated."""

import html
import re
import shlex
from itertools import product

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers import markup
from bbias_helpers.experiment import Comparison
from bbias_helpers.workbook import Panel
from benchmarks.common import ROOT
from benchmarks.panels import notebook_cells, set_controls

CROWD = {"bias": "quota", "bias_strength": 1.5, "k": 3, "votes": 3}
SAMPLE = {f"{name}_file": str(ROOT / "data" / f"{name}.csv") for name in ("judgments", "gold", "features")}
BRIEF = {"rounds": 2, "n_batches": 5, "pilot_batches": 50, "n_seeds": 2}


def run_its_command(panel, run):
    (command,) = re.findall(r"<code>(bbias run .*?)</code>", panel.text.value)
    _, _, number, *words = shlex.split(html.unescape(command))
    assert set(words[::3]) == {"-p"}
    run(number, **dict(zip(words[1::3], words[2::3], strict=True)))


def numbers_in(panel):
    return [float(cell) for cell in re.findall(r"<td>(-?[\d.]+)</td>", panel.text.value)]


@pytest.fixture(scope="module")
def implied_ratios():
    variables, _ = notebook_cells("03", "implied-ratios", **SAMPLE)
    return variables["implied_ratios"]


@pytest.mark.parametrize("beta", [[0, -1, 0], [0, 0.7, -1.2, 0.3, 0], [0, 0, 0, 0]])
def test_the_ratios_of_a_beta_are_those_of_listing_every_page_and_annotation(implied_ratios, beta):
    rows = []
    for gold in product([0, 1], repeat=len(beta) - 1):
        weights = {
            answers: np.exp(beta[sum(answers)]) * np.where(np.equal(answers, gold), 0.8, 0.2).prod()
            for answers in product([0, 1], repeat=len(gold))
        }
        yes = sum(weight for answers, weight in weights.items() if answers[0]) / sum(weights.values())
        rows.append(("TPR" if gold[0] else "FPR", sum(gold[1:]), np.where(gold, 0.3, 0.7).prod(), yes))
    pages = pd.DataFrame(rows, columns=["rate", "level", "chance", "yes"])

    def yes_rate(part):
        return np.average(part["yes"], weights=part["chance"])

    expected = [
        yes_rate(of_rate[of_rate["level"] >= threshold]) / yes_rate(of_rate[of_rate["level"] < threshold])
        for of_rate in (pages.query("rate == 'TPR'"), pages.query("rate == 'FPR'"))
        for threshold in range(1, len(beta) - 1)
    ]
    assert implied_ratios(beta)["ratio"].tolist() == pytest.approx(expected)


def test_the_ratios_of_a_beta_are_those_measured_on_a_crowd_that_has_it(implied_ratios):
    rng = np.random.default_rng(0)
    items = pd.DataFrame({"item": range(60_000), "gold": (rng.random(60_000) < 0.3).astype(int)})
    alike = dict.fromkeys(["leniency_sd", "skill_sd", "spammers", "difficulty_sd", "quiz"], 0)
    crowd = bb.SimulatedCrowd(items, bias="polarised", bias_strength=2, clarity=np.log(4), **alike)
    answers = crowd(items.assign(batch=items["item"] // 3), rng)
    measured = bb.rate_ratios(answers, by="positives")["ratio"]
    assert implied_ratios(crowd.beta(3))["ratio"].tolist() == pytest.approx(measured.tolist(), rel=0.03)


def test_the_command_of_02_gives_its_panels_ratios_and_leaves_the_users_file_out(run):
    _, panel = notebook_cells("02", "crowd-panel", **SAMPLE, seed=3)
    set_controls(panel.controls, CROWD)
    assert "judgments.csv" in panel.children[0].value
    run_its_command(panel, run)
    batch = [pd.read_csv(f"output/tables/02_ratios_by_{by}.csv") for by in ("size", "positives")]
    expected = pd.concat(table.sort_values(["rate", "threshold"]) for table in batch)["ratio"].round(2)
    assert numbers_in(panel) == expected.tolist()


def test_the_command_of_03_gives_its_panels_betas(run):
    _, panel = notebook_cells("03", "crowd-panel", **CROWD | {"bias": "polarised", "seed": 3})
    panel.controls["bias"].value = "quota"
    run_its_command(panel, run)
    batch = pd.read_csv("output/tables/03_beta.csv").query("size == 3").sort_values(["estimate", "positives"])
    assert numbers_in(panel) == batch["beta"].round(2).tolist()


@pytest.mark.slow
def test_with_too_few_votes_for_the_adjusted_beta_the_papers_beta_stays():
    _, panel = notebook_cells("03", "crowd-panel", votes=1, k=2)
    assert len(numbers_in(panel)) == 3


def curves_panel(**parameters):
    """Notebook 04's panel, after the notebook's own comparison."""
    return notebook_cells("04", "cell-18 cell-19 cell-20 cell-53 cell-54", **SAMPLE | BRIEF | parameters)[1]


def press_run(panel):
    panel.run_button.click()
    panel.thread.join()


def test_the_command_of_04_gives_its_panels_curves(run):
    panel = curves_panel(strategies="RND,MU,WDA,VR", seed=3, regularization=2, columns={"item": "item"})
    set_controls(panel.settings, CROWD | {"strategies": ["MU", "WDA", "VR"], "entropy_weight": 0.9})
    press_run(panel)
    assert panel.status.value == ""
    run_its_command(panel, run)
    batch = pd.read_csv("output/tables/04_curves.csv")
    assert numbers_in(panel) == Comparison(batch, None).table()["Average precision"].round(1).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("crowd", [{}, {"bias_strength": 3}, {"bias": "contrast", "pages": "redealt"}])
def test_with_no_control_moved_a_run_repeats_the_notebooks_own(crowd):
    panel = curves_panel(strategies="MU,VR", **crowd)
    first = numbers_in(panel)
    panel.text.value = ""
    press_run(panel)
    assert numbers_in(panel) == first


@pytest.mark.slow
def test_curves_grow_by_round_and_a_stopped_run_keeps_what_it_has():
    panel = curves_panel(strategies="RND,MU", bias="none")
    panel.settings["rounds"].value = 5
    drawn = []

    def stop_at_the_third(change):
        drawn.append(change.new)
        if len(drawn) == 3:
            panel.stop_button.click()

    panel.image.observe(stop_at_the_third, "value")
    press_run(panel)
    assert len(drawn) == 3
    assert "rounds 1 to 3" in panel.text.value


@pytest.mark.slow
def test_curves_are_out_of_date_until_a_run_succeeds_or_the_control_goes_back():
    panel = curves_panel(strategies="RND,MU", bias="none")
    first = numbers_in(panel)
    panel.settings["strategies"].value = []
    assert panel.status.value
    press_run(panel)
    assert "strategies" in panel.progress.value
    assert panel.status.value
    panel.settings["strategies"].value = ["RND", "MU"]
    assert panel.status.value == ""
    assert numbers_in(panel) == first


def test_a_result_is_marked_while_the_next_is_computed():
    marks = []
    panel = Panel(lambda: [])
    panel.view = lambda: [markup.Note(marks.append(panel.status.value))]
    panel.refresh()
    assert marks[0]
    assert panel.status.value == ""
