"""Reshuffled pages, against simulated crowds."""

import numpy as np
import pandas as pd
import pytest

import bbias_helpers as bb
from bbias_helpers.campaign import Desk
from bbias_helpers.learning.reshuffling import reshuffled

from .helpers.campaigns import FEATURES, ITEMS, TRUTH

BATCHES = pd.DataFrame({"batch": np.arange(40) // 4, "item": [f"{n:02d}" for n in range(40)]})


def test_every_deal_holds_each_item_once_and_all_but_the_last_are_balanced():
    chance = np.random.default_rng(0).permutation(40) / 40
    pages = reshuffled(BATCHES, chance, 5, np.random.default_rng(1))
    assert (pd.crosstab(pages["item"], pages["vote"]) == 1).all(axis=None)
    pages["stratum"] = (4 * chance[pages["item"].astype(int)]).astype(int)
    balanced = pages.groupby(["vote", "batch"])["stratum"].nunique().eq(4).groupby("vote").all()
    assert balanced.tolist() == [True] * 4 + [False]
    assert pages.groupby("batch")["item"].agg(frozenset).nunique() > 45
    assert pages.query("vote < 5").groupby("position")["stratum"].nunique().eq(4).all()


@pytest.mark.slow
def test_under_a_ranking_crowd_redealt_pages_give_better_labels_for_the_same_votes():
    items = bb.example_items(1500)
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(items["gold"].to_numpy(float)[:, None], 1, (1500, 4)), items["item"])
    crowd = bb.SimulatedCrowd(items, bias="ranking", bias_strength=3)
    options = {"strategies": "RND", "rounds": 3, "n_batches": 20, "n_seeds": 3}
    fixed, dealt = (
        bb.compare_strategies(items, features, crowd, pages=pages, **options).curves.query("round == 3")
        for pages in ("fixed", "redealt")
    )
    assert dealt["votes"].tolist() == fixed["votes"].tolist() == [1500] * 3
    assert dealt["label_error"].mean() < 0.9 * fixed["label_error"].mean()
    with pytest.raises(bb.DataError, match="`deals`"):
        bb.compare_strategies(items, features, lambda *asked: crowd(*asked), pages="redealt", **options)
    with pytest.raises(bb.DataError, match="`pages`"):
        bb.compare_strategies(items, features, crowd, deals=3, **options)


@pytest.mark.slow
@pytest.mark.parametrize(("bias", "advised"), [("ranking", True), ("none", False)])
def test_the_audit_names_the_setting_where_it_helps(bias, advised):
    items = bb.example_items(1500)
    crowd = bb.SimulatedCrowd(items, bias=bias, bias_strength=3)
    found = bb.page_effects(crowd(bb.random_batches(items, n_batches=250), np.random.default_rng(0)))
    assert sum("redealt" in sentence for sentence in found.advice) == advised


@pytest.mark.slow
def test_a_campaign_deals_each_vote_anew_and_shows_nobody_an_item_twice(tmp_path):
    campaign = bb.Campaign(tmp_path, ITEMS, FEATURES, k=3, n_batches=4, votes=3, pages="redealt")
    assert campaign.progress()["votes_awaited"].tolist() == [36]
    assert len(list(tmp_path.glob("rounds/001/sheet_vote?.csv"))) == 3
    desk, sent = Desk(campaign.records), campaign.batches(1).groupby("batch")["item"]
    for name in ("w1", "w2", "w3"):
        page = desk.answer(name, "open")["page"]
        while page:
            labels = [["no", "yes"][TRUTH[item]] for item in sent.get_group(page["batch"])]
            page = desk.answer(name, "save", page["batch"], labels)["page"]
    judgments = campaign.judgments()
    assert pd.crosstab(judgments["item"], judgments["worker"]).to_numpy().tolist() == [[1] * 3] * 12
    campaign.advance()
    assert campaign.progress()["state"].tolist() == ["complete", "out"]
