"""The paper's paired experiment, from a file of items to Figures 1 and 2. All workers are simulated."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.power import NormalIndPower

import bbias_helpers as bb
from bbias_helpers.campaign import round_files
from bbias_helpers.paper import power
from benchmarks.common import ROOT
from benchmarks.power import CROWDS, measured_power

pytestmark = pytest.mark.slow

ITEMS = bb.example_items(800)[["item", "group", "text", "gold"]]
FEATURES = pd.DataFrame(np.random.default_rng(0).normal(size=(len(ITEMS), 2)), ITEMS["item"])
CROWD = bb.SimulatedCrowd(ITEMS, bias="contrast", bias_strength=0.7, n_workers=200)
FIXTURES = Path(__file__).parent / "fixtures"


def read(path):
    return pd.read_csv(path, dtype="str", keep_default_na=False, encoding="utf-8-sig")


def started(path, items=ITEMS, **settings):
    return bb.Campaign(path, items, FEATURES, **{"pilot": "both", "tpr_ratio": 0.6} | settings)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return started(tmp_path_factory.mktemp("study")).path


@pytest.fixture
def study(template, tmp_path):
    return bb.Campaign(shutil.copytree(template, tmp_path / "study"))


def fill_in(campaign, form, folder):
    """Have five workers of each team fill in a copy of its file. Returns their answers."""
    folder.mkdir()
    given = []
    for team in campaign.batches(1)["team"].unique():
        shown = read(campaign.path / f"rounds/001/sheet_team{team}.csv")[["batch", "item", "position"]]
        answers = CROWD(shown.astype({"position": int}), np.random.default_rng(int(team)))
        turn = answers.groupby(["batch", "item"]).cumcount()
        answers["worker"] = f"team{team}-" + turn.astype("str")
        given.append(answers)
        for worker, own in answers.groupby("worker"):
            said = own.set_index(["batch", "item"])["label"].map({0: "no", 1: "yes"}).to_dict()
            copy = read(campaign.path / f"rounds/001/{form}_team{team}.csv")
            for slot in [""] if form == "sheet" else ["_1", "_2", "_3", "_4", "_5"]:
                places = zip(copy["batch"], copy[f"item{slot}"], strict=True)
                copy[f"label{slot}"] = [said.get(place, "") for place in places]
            copy.loc[0, "worker"] = worker
            copy.to_csv(folder / f"{worker}.csv", index=False)
    return pd.concat(given)


def plain_ratios(answers, batches, by):
    """Mantel and Haenszel's ratio at each threshold, by counting the focal items' answers."""
    design = batches[batches["varied"] == by].merge(ITEMS[["item", "gold"]])
    pages = design.groupby("batch")["gold"]
    design["level"] = pages.transform("size") if by == "size" else pages.transform("sum") - design["gold"]
    focal = design[design["focal"]].merge(answers[["batch", "item", "label"]])
    ratios = []
    for gold in (1, 0):
        for threshold in range(2, 6) if by == "size" else range(1, 5):
            above = below = 0
            for _, rows in focal[focal["gold"] == gold].groupby("item"):
                test = rows["level"] >= threshold
                above += rows["label"][test].sum() * (~test).mean()
                below += rows["label"][~test].sum() * test.mean()
            ratios.append(above / below)
    return ratios


def test_with_independent_votes_and_many_workers_the_size_is_the_textbooks(monkeypatch):
    monkeypatch.setattr(power, "WORKERS", 10**9)
    spread = np.sqrt(((1 - 0.2) / 0.2 + (1 - 0.24) / 0.24) / 2)
    textbook = NormalIndPower().solve_power(np.log(1.2) / spread, power=0.9, alpha=0.05)
    assert bb.study_size(1.2, 0.2, power=0.9, votes=1) == pytest.approx(textbook, rel=0.005)


def test_five_votes_are_worth_more_than_one_item_and_less_than_five():
    assert 1 < bb.study_size(1.2, 0.2, votes=1) / bb.study_size(1.2, 0.2, votes=5) < 4.5


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tpr_ratio": 1}, "`tpr_ratio`"),
        ({"tpr_ratio": 1.5}, "above 1"),
        ({"power": 80}, "`power`"),
        ({"base_fpr": 15}, "`base_fpr`"),
        ({"pilot": "none"}, "`pilot`"),
        ({"budget": 100, "pilot": "size", "pilot_batches": 16}, "`budget`"),
    ],
)
def test_an_impossible_study_is_refused_and_leaves_no_campaign(tmp_path, settings, cause):
    with pytest.raises(bb.DataError, match=cause):
        started(tmp_path, **settings)
    assert not (tmp_path / "campaign.json").exists()


@pytest.mark.parametrize("by", ["size", "positives"])
def test_a_study_sized_for_80_percent_reaches_75_with_hard_items_and_uneven_workers(by):
    found = measured_power(range(40), CROWDS["all three"], pilot=by, tpr_ratio=0.7, fpr_ratio=2.0)
    assert found["shown"].min() >= 0.75


def test_every_threshold_gets_the_wanted_power_and_the_weakest_little_more(study):
    weakest = study.pilot_power().query("rate == 'TPR'").groupby("by")["power"].min()
    assert weakest.between(0.8, 0.9).tolist() == [True, True]
    assert "`votes`" not in study.next_step()


def test_too_little_gold_is_told_with_the_power_that_it_gives(tmp_path):
    study = started(tmp_path, ITEMS[:60], pilot="size", tpr_ratio=0.9, k=3)
    lowest = study.pilot_power().query("rate == 'TPR'")["power"].min()
    assert lowest < 0.8
    assert re.search(f"{lowest:.0%} .*`votes`", study.next_step())


@pytest.mark.parametrize(("given", "n_batches"), [(None, 200), (96, 96)])
def test_a_pilot_of_a_set_size_says_what_power_it_has(tmp_path, given, n_batches):
    study = started(tmp_path, pilot="positives", tpr_ratio=None, pilot_batches=given)
    highest = study.pilot_power().query("rate == 'FPR'")["power"].max()
    assert study.batches(1)["batch"].nunique() == n_batches
    assert highest < 0.4
    assert f"{highest:.0%}" in study.next_step()


def test_no_team_meets_a_focal_item_twice_and_teams_have_like_loads(study):
    batches = study.batches(1)
    met = batches.groupby(["team", "item"])["focal"].agg(["any", "size"])
    loads = batches.groupby("team")["batch"].nunique()
    assert met["size"][met["any"]].max() == 1
    assert loads.min() >= 0.8 * loads.max()


def test_single_votes_are_still_divided_among_twenty_workers(tmp_path):
    assert started(tmp_path, pilot="size", votes=1, k=2).batches(1)["team"].nunique() >= 20


def test_the_workers_files_are_the_same_whatever_is_gold_or_focal(study):
    batches = study.batches(1)
    files = round_files.round_files(batches.assign(focal=False, varied="other", gold=1), study.settings)
    stored = {path.name: path.read_bytes() for path in (study.path / "rounds/001").iterdir()}
    assert {name for name in stored if files[name] != stored[name]} == {"batches.csv"}


def test_neither_a_batchs_number_nor_a_slot_tells_the_design(study):
    focal = study.batches(1).query("focal").merge(ITEMS[["item", "gold"]]).sort_values("batch")
    turn = np.arange(len(focal))
    assert abs(np.corrcoef(turn, focal["gold"].astype(int))[0, 1]) < 0.2
    assert abs(np.corrcoef(turn, focal["varied"] == "size")[0, 1]) < 0.2
    assert focal.query("varied == 'positives'")["position"].value_counts(normalize=True).max() < 0.35


def test_a_filled_file_of_pages_reads_as_its_sheet_and_does_not_claim_focal_items(study, tmp_path):
    given = fill_in(study, "pages", tmp_path / "answers")
    copies = [read(path).assign(worker=path.stem) for path in (tmp_path / "answers").iterdir()]
    pd.concat(copies).to_csv(tmp_path / "all.csv", index=False)
    found = bb.read_judgments(tmp_path / "all.csv", layout="pages", answer="label", columns="item=item")
    columns = ["batch", "worker", "item", "label"]
    assert sorted(found[columns].to_numpy().tolist()) == sorted(given[columns].to_numpy().tolist())
    ratios = bb.rate_ratios(found.merge(ITEMS[["item", "gold"]]))
    assert set(ratios["comparison"]) == {"all repeated items"}


def test_mturks_results_for_a_file_of_pages_are_taken_in(study, tmp_path):
    pages = read(study.path / "rounds/001/pages_team1.csv")
    results = pages.add_prefix("Input.").assign(HITId="H" + pages["batch"], WorkerId="A1")
    results = results.assign(AssignmentId="A" + pages["batch"], AssignmentStatus="Approved")
    for slot in range(1, 6):
        results[f"Answer.label_{slot}"] = np.where(pages[f"item_{slot}"] == "", "", ["no", "yes"][slot == 2])
    results.to_csv(tmp_path / "Batch_1_batch_results.csv", index=False)
    study.take_in(tmp_path / "Batch_1_batch_results.csv")
    sent = study.batches(1).query("team == '1'")
    expected = sent.assign(label=(sent["position"] == 2).astype(int))[["batch", "item", "focal", "label"]]
    assert study.judgments()[expected.columns].to_numpy().tolist() == expected.to_numpy().tolist()


def numbered_pages(path):
    """A study on ids such as 007, and its first team's pages with a yes in every slot."""
    items = ITEMS[:60].assign(item=[f"{number:03d}" for number in range(60)])
    study = bb.Campaign(path, items, FEATURES[:60].set_axis(items["item"]), pilot="size", pilot_batches=40)
    pages = read(path / "rounds/001/pages_team1.csv").assign(worker="kim")
    for slot in range(1, 6):
        pages[f"label_{slot}"] = np.where(pages[f"item_{slot}"] == "", "", "Yes")
    return study, pages


@pytest.mark.parametrize("change", ["ids taken for numbers", "another column of workers"])
def test_pages_as_a_spreadsheet_or_a_platform_returns_them_are_taken_in(tmp_path, change):
    study, pages = numbered_pages(tmp_path)
    if change == "ids taken for numbers":
        study.take_in(pages.replace(r"^0+(?=\d)", "", regex=True))
    else:
        study.take_in(pages.assign(worker="", rater="kim"), columns="worker=rater")
    sent = study.batches(1).query("team == '1'")
    assert study.judgments()["item"].tolist() == sent["item"].tolist()
    assert set(study.judgments()["worker"]) == {"kim"}


def test_a_wrong_label_on_a_page_is_refused_with_its_row(tmp_path):
    study, pages = numbered_pages(tmp_path)
    pages.loc[2, "label_1"] = "maybe"
    with pytest.raises(bb.DataError, match=r"Row 4 .*'maybe'"):
        study.take_in(pages)


def test_class_names_give_the_ratios_of_the_second_class(tmp_path):
    named = ITEMS.assign(gold=ITEMS["gold"].map({0: "ok", 1: "bad"}))
    small = {"pilot": "size", "pilot_batches": 60, "k": 2}
    study = started(tmp_path / "plain", **small)
    by_name = started(tmp_path / "named", named, classes="ok,bad", **small)
    answers = CROWD(study.batches(1), np.random.default_rng(0))[["batch", "worker", "item", "label"]]
    study.take_in(answers)
    by_name.take_in(answers.assign(label=answers["label"].map({0: "ok", 1: "bad"})))
    pd.testing.assert_frame_equal(by_name.pilot_ratios()["size"], study.pilot_ratios()["size"])


def test_a_blank_beside_a_focal_item_changes_no_ratio(study):
    answers = CROWD(study.batches(1), np.random.default_rng(0)).merge(ITEMS[["item", "gold"]])
    is_blank = ~answers["focal"] & (answers.groupby(["batch", "item"]).cumcount() == 0)
    for by in ("size", "positives"):
        pd.testing.assert_frame_equal(
            bb.rate_ratios(answers[~is_blank], by=by), bb.rate_ratios(answers, by=by)
        )


def test_a_study_tells_of_its_own_votes_and_not_of_a_pool_or_a_classifier(study):
    batches = study.batches(1)
    study.advance()
    waiting = study.summary().lead
    assert re.search(f" 0 .* {batches['votes'].sum():,} ", str(study.summary()))
    assert "bbias predict" not in study.summary().about_files()
    study.take_in(batches[["batch", "item"]].assign(worker="of" + batches["team"], label="no"))
    study.advance()
    assert "rounds/001" in study.next_step()
    assert "pool" not in study.next_step()
    assert "notebook 02" in study.next_step()
    study.close(1)
    assert study.summary().lead != waiting
    assert f" {len(batches):,} " in str(study.summary())


def test_a_study_that_spends_its_whole_budget_asks_for_no_more(tmp_path):
    small = {"pilot": "positives", "pilot_batches": 4, "votes": 20, "k": 2}
    study = started(tmp_path, budget=4 * 2 * 20, **small)
    assert study.batches(1)["votes"].sum() == study.settings.budget
    study.take_in(study.batches(1)[["batch", "item"]].assign(worker="w", label="no"))
    study.advance()
    assert "budget" not in study.next_step()


def test_a_study_whose_start_was_cut_short_still_keeps_to_its_budget(study):
    shutil.rmtree(study.path / "rounds")
    with pytest.raises(bb.DataError, match="`budget`"):
        bb.Campaign(study.path, budget=100).advance()
    assert study.batches().empty


def test_workers_who_were_in_two_teams_are_counted(study):
    batches = study.batches(1)
    study.take_in(batches[["batch", "item"]].assign(worker="of" + batches["team"], label="no"))
    assert "1 worker" not in study.next_step()
    study.take_in(batches[["batch", "item"]].assign(worker="everywhere", label="no"))
    assert "1 worker" in study.next_step()


@pytest.mark.parametrize("form", ["sheet", "pages"])
def test_the_manuals_commands_go_from_items_to_figures_1_and_2(run, tmp_path, form):
    manual = (ROOT / "docs/study.md").read_text(encoding="utf-8")
    start, take_in, draw = (shlex.split(line) for line in re.findall(r"(?m)^bbias run (.*)", manual))
    ITEMS.to_csv("items.csv", index=False)

    def command(words):
        return run(words[0], **dict(zip(words[2::3], words[3::3], strict=True)))

    assert "power" in command(start)
    study = bb.Campaign("study")
    given = fill_in(study, form, tmp_path / "answers")
    command(take_in)
    in_07 = pd.read_csv("output/tables/07_pilot_ratios.csv")
    command(draw)
    for by in ("size", "positives"):
        in_02 = pd.read_csv(f"output/tables/02_ratios_by_{by}.csv")
        expected = plain_ratios(given, study.batches(1), by)
        assert in_02["ratio"].tolist() == pytest.approx(expected, abs=1e-3)
        assert in_07["ratio"][in_07["by"] == by].tolist() == pytest.approx(expected, abs=1e-3)
        assert set(in_02["comparison"]) == {"same items"}
        assert Path(f"output/figures/02_ratios_by_{by}.png").exists()
    assert (in_02.query("rate == 'TPR'")["high"] < 1).all()


@pytest.mark.parametrize(
    ("name", "figures"), [("campaign_v2_pilot", ["positives"]), ("campaign_v3_study", ["size", "positives"])]
)
def test_a_saved_pilot_opens_with_its_power_and_its_ratios(tmp_path, name, figures):
    """The fixtures hold simulated answers. Never regenerate them."""
    saved = bb.Campaign(shutil.copytree(FIXTURES / name, tmp_path / name))
    saved.advance()
    assert saved.pilot_power()["by"].unique().tolist() == figures
    assert f"{saved.pilot_power()['power'].max():.0%}" in saved.next_step()
    for by in figures:
        expected = pd.read_csv(FIXTURES / name / f"ratios_by_{by}.csv")["ratio"]
        assert saved.pilot_ratios()[by]["ratio"].tolist() == pytest.approx(expected.tolist())


def test_label_studio_gets_each_team_apart_but_an_earlier_pilot_as_it_was_sent(study):
    earlier = bb.Campaign(FIXTURES / "campaign_v2_pilot").batches(1)
    assert set(round_files.audience(earlier)) == {""}
    assert round_files.audience(study.batches(1)).nunique() == study.batches(1)["team"].nunique()
