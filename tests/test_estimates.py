"""The check sample and its estimates, against plain counting and known intervals."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import power_divergence

import bbias_helpers as bb
from bbias_helpers.estimates import stratified
from bbias_helpers.estimates.filled_sample import refuse_unless_like_the_job
from bbias_helpers.estimates.label_set import LabelSet
from bbias_helpers.reading.checked import sheet_in
from benchmarks.estimates import Case, cases, draws, true_values
from benchmarks.shapes import Shape, job, rated_job

from .helpers.flagged_items import LABELS, TRUTH, world


def checked(n=200, labels=LABELS, truth=TRUTH, **options):
    sample = bb.check_sample(labels, n, **options)
    return sample.assign(gold=sample["item"].map(truth))


def row(table, quantity="share", group=None):
    of_group = table["group"].isna() if group is None else table["group"] == group
    return table[(table["quantity"] == quantity) & of_group].iloc[0]


def width(table, quantity="share"):
    return row(table, quantity)["high"] - row(table, quantity)["low"]


def test_the_sample_favours_rare_and_unsure_items_and_hides_their_labels():
    labels = LABELS.assign(label=LABELS["label"].astype(str).mask(np.arange(3000) < 30, "rare"), text="words")
    sample = bb.check_sample(labels)
    drawn = labels.loc[sample["item"]]
    assert list(sample) == ["item", "text", "gold", "design", "weight"]
    assert sample["item"].is_unique
    assert len(drawn) == 200
    assert (drawn["label"] == "rare").sum() >= 4
    assert drawn["doubt"].mean() > labels["doubt"].mean()
    assert (drawn["label"] != drawn["label"].shift()).mean() > 0.4
    assert sample["gold"].isna().all()
    for place in range(2, len(sample["design"][0])):
        assert drawn["label"].groupby(sample["design"].str[place].array).nunique().mean() > 1.8
    assert bb.check_sample(labels.sample(frac=1, random_state=0)).equals(sample)


@pytest.mark.parametrize("kind", ["yes and no", "classes", "ratings"])
def test_checking_every_item_gives_plain_counts_and_no_interval(kind):
    rng = np.random.default_rng(0)
    top, columns = {"yes and no": 2, "classes": 4, "ratings": 6}[kind], ["label", "truth", "other", "group"]
    table = pd.DataFrame(rng.integers(top, size=(120, 4)), columns=columns).rename(str)
    truth = table["truth"] + 0.5 * (kind == "ratings")
    case = Case(table[["label", "group"]], truth, table["other"])
    found = draws(case, 500, [0])
    assert len(found) >= 5 * 3 - 3
    assert found["estimate"].to_numpy() == pytest.approx(found["true"].to_numpy())
    assert found["width"].max() < 1e-6
    assert {"accuracy_gain", "error_gain"} & set(found["quantity"])


def test_an_estimate_is_the_weighted_sum_over_the_strata():
    sample = checked(labels=LABELS["label"])
    rates = sample["gold"].groupby(LABELS["label"][sample["item"]].to_numpy()).mean()
    totals, found = rates * LABELS["label"].value_counts(), bb.estimate(LABELS["label"], sample)
    expected = [totals.sum() / 3000, rates[1], totals[1] / totals.sum()]
    assert [row(found, name)["estimate"] for name in ("share", "precision", "recall")] == pytest.approx(
        expected
    )
    assert list(found) == ["quantity", "class", "group", "estimate", "low", "high", "checked"]
    assert found["class"].dropna().tolist() == [1, 1, 1]
    assert row(found)["checked"] == 200


def test_the_interval_is_that_of_a_search_over_both_strata():
    sizes, n, yeses = np.array([3e7, 7e7]), np.array([20, 30]), np.array([12, 5])
    stratum = np.repeat([0, 1], n)
    value = np.concatenate([np.arange(k) < x for k, x in zip(n, yeses, strict=True)]).astype(float)
    checks = stratified.Checks(np.arange(n.sum()), stratum, (sizes / n)[stratum])
    cells = stratified.cells(checks, 0 * stratum, np.array([1e8]), value)
    (total,) = stratified.solved([cells._replace(continuity=0 * cells.continuity)], 1)
    grid = np.linspace(0.001, 0.999, 999)
    misfit = [
        power_divergence([[x], [k - x]], [k * grid, k * (1 - grid)], lambda_="cressie-read").statistic
        for k, x in zip(n, yeses, strict=True)
    ]
    held = np.add.outer(0.3 * grid, 0.7 * grid)[np.add.outer(*misfit) < 3.8415]
    assert [total.low[0] / 1e8, total.high[0] / 1e8] == pytest.approx([held.min(), held.max()], abs=0.001)


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.02, 0.3])
def test_the_intervals_hold_the_truth(share):
    labels, truth = world(share=share)
    other = world(share=share)[0]["label"].mask(np.arange(3000) % 7 == 0, 0)
    found = draws(Case(labels.assign(group=np.arange(3000) // 30), truth, other), 100, range(150))
    held = found.groupby([found["group"] == "", "quantity"])["held"].mean()
    assert len(held) == 10
    assert held.min() >= 92
    assert held.mean() >= 94


@pytest.mark.slow
def test_real_tables_are_corrected(shared):
    for name in ("politeness", "purity (2%)", "summaries, ratings"):
        found = draws(case := cases()[name], 200, range(40), by=None)
        assert found["held"].mean() >= 92
        first = found[found["quantity"].isin(["share", "mean"])]
        assert first["estimate"].mean() == pytest.approx(true_values(case)["mean", "", ""], rel=0.1)


def test_a_second_draw_adds_to_the_first_and_the_advised_number_halves_the_interval():
    first = checked(100)
    more = bb.estimate(LABELS, first).attrs["checks_to_halve"]
    both = bb.check_sample(LABELS, more, earlier=first)
    assert both["item"].is_unique
    assert both["gold"].count() == 100
    assert both["item"].equals(bb.check_sample(LABELS, 100 + more)["item"])
    assert bb.estimate(LABELS, both).equals(bb.estimate(LABELS, first))
    ratio = width(bb.estimate(LABELS, checked(100 + more))) / width(bb.estimate(LABELS, first))
    assert ratio == pytest.approx(0.5, abs=0.08)


def test_two_draws_may_be_joined_unless_they_disagree():
    joined = pd.concat([checked(400, seed=1), checked(400, seed=2)])
    assert row(bb.estimate(LABELS, joined))["checked"] == joined["item"].nunique() < 800
    joined["gold"] = joined["gold"].mask(joined["item"].duplicated(), 1 - joined["gold"])
    with pytest.raises(bb.DataError, match="checked twice"):
        bb.estimate(LABELS, joined)


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_a_sheet_survives_sorting_and_a_spreadsheet_that_takes_ids_for_numbers(name, tmp_path):
    sample, path = checked(), tmp_path / name
    saved = sample.assign(item=sample["item"].astype(int), gold=sample["gold"].map({0: " No", 1: "YES"}))
    saved = saved.sort_values("item").rename(columns=str.title)
    saved.to_excel(path, index=False) if "xlsx" in name else saved.to_csv(path, sep=";", index=False)
    assert bb.estimate(LABELS, sheet_in(path)).equals(bb.estimate(LABELS, sample))


def test_a_sheet_of_version_1_still_gives_its_estimates():
    labels = pd.DataFrame({"label": np.arange(500) % 3 == 0, "doubt": np.arange(500) % 10 / 20})
    sheet = sheet_in(Path(__file__).parent / "fixtures" / "check_sample_v1.csv")
    assert row(bb.estimate(labels, sheet), "accuracy")[["estimate", "checked"]].tolist() == [1, 30]
    assert len(bb.check_sample(labels, 10, earlier=sheet)["item"].unique()) == 40


def test_skipped_rows_widen_the_interval_enough_for_any_answer():
    sample = checked()
    wrong = sample["gold"] != LABELS["label"][sample["item"]].array
    found = bb.estimate(LABELS, sample.assign(gold=sample["gold"].astype(str).mask(wrong, "?")))
    assert row(found, "accuracy")["low"] < (LABELS["label"] == TRUTH).mean()
    assert "skipped" in found.attrs["notes"][0]
    assert row(found)["low"] <= row(bb.estimate(LABELS, sample))["low"]


def test_an_unmet_class_and_an_unchecked_group_are_left_open():
    labels = LABELS.assign(label=LABELS["label"].map({0: "ham", 1: "spam"}).mask(np.arange(3000) < 3, "rare"))
    sample = checked(50, labels, TRUTH.map({0: "Ham", 1: "spam "}))
    alone = labels.index.difference(sample["item"])[:30]
    found = bb.estimate(labels, sample, by=pd.Series(labels.index.isin(alone), labels.index))
    rare = found[found["class"] == "rare"]
    assert row(rare)["estimate"] == 0
    assert row(rare)["high"] > 0.05
    for open_row in (row(rare, "recall"), row(found, group="True"), row(found, "accuracy", "True")):
        assert np.isnan(open_row["estimate"])
        assert open_row[["low", "high", "checked"]].tolist() == [0, 1, 0]


def test_items_without_a_label_count_in_the_share_and_never_as_right():
    labels = LABELS["label"].where(np.arange(3000) % 2 == 0)
    found = bb.estimate(labels, checked(3000, labels))
    assert [row(found, name)["estimate"] for name in ("share", "accuracy")] == pytest.approx(
        [TRUTH.mean(), (labels == TRUTH).mean()]
    )


def test_new_labels_are_measured_beside_the_old_or_on_the_users_word():
    sample, new = checked(400), TRUTH.mask(np.arange(3000) % 10 == 0, 1)
    found = bb.estimate(new, sample, against=LABELS)
    gain = row(found, "accuracy_gain")
    assert 0 < gain["low"] < (new == TRUTH).mean() - (LABELS["label"] == TRUTH).mean() < gain["high"]
    assert bb.estimate(new, sample, relabelled=True).equals(found[:4])


def test_a_random_sample_of_the_users_takes_their_word_and_may_have_served_as_gold():
    own = TRUTH.sample(300, random_state=0)
    found = bb.estimate(LABELS, own, random=True)
    assert row(found)["low"] < TRUTH.mean() < row(found)["high"]
    assert bb.estimate(LABELS, own.reindex(LABELS.index), random=True).equals(found)
    helped = LABELS.assign(voted_label=LABELS["label"], from_gold=LABELS.index.isin(own.index))
    helped.loc[own.index, "label"] = own
    assert bb.estimate(helped, own, random=True).equals(found)


def test_a_checker_may_answer_in_the_grades_that_were_joined_into_yes_and_no():
    labels = LABELS.assign(**{"class": LABELS["label"].map({0: "0 or 1", 1: "2 or 3"})})
    sample = checked(labels=labels)
    grades = sample.assign(gold=2 * sample["gold"] + sample.index % 2)
    expected = bb.estimate(LABELS, sample)
    assert bb.estimate(labels, grades).equals(expected)
    with pytest.raises(bb.DataError, match=r"`gold`.*grades"):
        bb.estimate(labels, sample)
    zero_is_yes = LABELS.assign(**{"class": (1 - LABELS["label"]).astype(str)})
    assert bb.estimate(zero_is_yes, sample.assign(gold=1 - sample["gold"])).equals(expected)


def test_checks_that_became_gold_do_not_pass_their_own_labels():
    judgments, truth = job(Shape(votes=3), 0)
    sample = checked(200, bb.aggregate(judgments), truth)
    helped = bb.aggregate(judgments, gold=sample.set_index("item")["gold"])
    assert row(bb.estimate(helped, sample, relabelled=True), "accuracy")["high"] < 0.97


def test_ratings_take_a_corrected_label_and_question_gold_off_their_scale():
    judgments, truth = rated_job("both", 0)
    labels = bb.aggregate(judgments, scale="rating")
    sevens = labels.assign(label=7)
    found = row(bb.estimate(sevens, checked(500, sevens, truth)), "error")["estimate"]
    assert found == pytest.approx((7 - truth).mean(), abs=0.01)
    sample = checked(100, labels, truth)
    assert (
        "'-1'"
        in bb.estimate(labels, sample.assign(gold=sample["gold"].mask(sample.index < 3, -1))).attrs["notes"][
            0
        ]
    )
    with pytest.raises(bb.DataError, match=r"`gold`.* 1 to 7"):
        bb.estimate(labels, sample.assign(gold=20 * sample["gold"]))


SAMPLE = checked()
CORRECTED = LABELS["label"].mask(LABELS.index.isin(SAMPLE["item"]), TRUTH)


@pytest.mark.parametrize(
    ("labels", "sample", "options", "message"),
    [
        (LABELS, TRUTH[:200], {}, "`random=True`"),
        (LABELS, TRUTH[LABELS["label"] == 1][:200], {"random": True}, "no random sample"),
        (LABELS, SAMPLE[["item", "gold"]].assign(test_question=True), {"random": True}, "are test questions"),
        (
            LABELS,
            pd.concat([SAMPLE, pd.DataFrame({"item": ["00001"], "gold": 1})]),
            {},
            "'00001'.*`design`",
        ),
        (LABELS, SAMPLE.assign(gold=None), {}, "no checks yet"),
        (LABELS, SAMPLE[:2], {}, "too few checks"),
        (LABELS, SAMPLE[SAMPLE["gold"] == 0], {}, r"lacks \d+ rows"),
        (LABELS, SAMPLE.assign(item=SAMPLE["item"] + "x"), {}, r"'\d+x'"),
        (LABELS.add_suffix("x", axis=0), SAMPLE, {}, "200 items"),
        (LABELS, TRUTH[:200].add_suffix("x"), {"random": True}, "200 items.*'00000x'"),
        (LABELS, SAMPLE.assign(item=np.sort(SAMPLE["item"])), {}, "one column is sorted"),
        (LABELS, SAMPLE.assign(gold="perhaps"), {}, "'perhaps'.*'yes' or 'no'"),
        (
            LABELS["label"].map({0: "ham", 1: "spam"}),
            SAMPLE.assign(gold=SAMPLE["gold"].map({0: "ham", 1: "spam"}).mask(SAMPLE.index < 9, "-")),
            {"relabelled": True},
            "'-'.*'spam' or 'ham'",
        ),
        (LABELS, SAMPLE.assign(design=SAMPLE["design"].str.replace("v1", "v2")), {}, "Upgrade"),
        (pd.concat([LABELS, LABELS.add_prefix("x", axis=0)]), SAMPLE, {}, "3,000.*6,000"),
        (CORRECTED, SAMPLE, {}, "changed.*`against`"),
        (CORRECTED, SAMPLE, {"against": LABELS}, "has learned from the checks"),
        (LABELS, SAMPLE, {"against": LABELS[1:]}, "`against`.*'00000'"),
        (LABELS, SAMPLE, {"by": "month"}, "`by`.*'month'"),
    ],
)
def test_what_would_mislead_is_refused(labels, sample, options, message):
    with pytest.raises(bb.DataError, match=message):
        bb.estimate(labels, sample, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("n_items", "n_classes"), [*product([1, 3, 40], [1, 2, 7]), (40, 60), (600, 2), (600, 60)]
)
def test_any_small_job_gives_ordered_ends(n_items, n_classes):
    rng = np.random.default_rng(n_items)
    for spelt in (lambda codes: [f"c{c}" for c in codes], np.array, lambda codes: codes / 2 + 2):
        label, truth, other = (
            pd.Series(spelt(rng.integers(n_classes, size=n_items))).rename(str) for _ in "abc"
        )
        sample = checked(30, label, truth)
        found = bb.estimate(label, sample, by=pd.Series(np.arange(n_items) % 4), against=other).dropna(
            subset="estimate"
        )
        assert len(found)
        assert found["estimate"].between(found["low"] - 1e-9, found["high"] + 1e-9).all()


def weighted_share(rows):
    return sm.WLS(rows["gold"].astype(float), np.ones(len(rows)), weights=rows["weight"]).fit().params.item()


@pytest.mark.parametrize("more", [0, 70])
def test_a_whole_samples_weights_give_the_estimated_share_in_statsmodels(more):
    sample = bb.check_sample(LABELS, 100)
    if more:
        sample = bb.check_sample(LABELS, more, earlier=sample)
    sample["gold"] = sample["item"].map(TRUTH)
    assert sample["weight"].sum() == pytest.approx(len(LABELS))
    assert weighted_share(sample) == pytest.approx(row(bb.estimate(LABELS, sample))["estimate"])


def test_the_checked_rows_weights_allow_for_a_checker_who_skips_and_stops():
    sample = checked(300).drop(columns="weight")
    sample["gold"] = sample["gold"].map({0: "No", 1: "yes"})
    sample.loc[[3, 40, 41], "gold"] = "?"
    sample.loc[150:, "gold"] = None
    rows = bb.estimate(LABELS, sample).checks
    assert len(rows) == 147
    assert rows["weight"].sum() == pytest.approx(len(LABELS))
    assert rows.groupby("stratum")["weight"].nunique().max() == 1
    assert weighted_share(rows) == pytest.approx(row(bb.estimate(LABELS, sample))["estimate"])


@pytest.mark.parametrize(("classes", "written"), [(["ham", "spam"], ["HAM", "Spam"]), ([2, 5], ["2", "5,0"])])
def test_the_checked_rows_gold_is_spelt_as_the_labels_are(classes, written):
    labels = LABELS.assign(label=np.take(classes, LABELS["label"]))
    sample = checked(labels=labels)
    rows = bb.estimate(labels, sample.assign(gold=np.take(written, sample["gold"])), relabelled=True).checks
    assert rows["gold"].tolist() == np.take(classes, TRUTH[rows["item"]]).tolist()


def test_a_random_sample_with_many_rare_classes_is_taken_and_one_of_rare_classes_alone_is_not():
    labels = pd.Series(np.random.default_rng(0).zipf(1.5, 3000).clip(max=150)).map("c{}".format).rename(str)
    job = LabelSet(labels)
    rng = np.random.default_rng(1)
    for _ in range(300):
        refuse_unless_like_the_job(rng.choice(3000, 100, replace=False), job)
    rare = np.flatnonzero(labels.map(labels.value_counts()) < 10)[:60]
    with pytest.raises(bb.DataError, match="no random sample"):
        bb.estimate(labels, labels.iloc[rare], random=True)
