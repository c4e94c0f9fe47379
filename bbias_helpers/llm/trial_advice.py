"""Put the result of a trial of page sizes in words.

A *page* is the items of one prompt. A *plan* is a page size with a number of votes for each item. Its *loss*
is its extra errors over the *baseline*, which is one vote at the smallest size. Errors are counted against
the *gold*, the user's own labels, or else against the answers at the smallest size.
"""

from typing import Any

import numpy as np

from ..markup import Answer
from ..tables import count
from .budget import cost, money
from .trial_result import TrialResult

# What a loss is counted in, by whether the answers are ratings and by the trial's measure.
UNITS = {
    (False, "errors"): "wrong labels in 100",
    (False, "disagreement"): "changed labels in 100",
    (True, "errors"): "points of distance from the gold",
    (True, "disagreement"): "points of distance from the scores on the smallest pages",
}


def about_scores(measures: Any, n_items: int) -> str:
    """Put the `scores_against_gold` of some items in a sentence."""
    correlation = measures["rank_correlation"]
    ranked = f"{correlation:z.2f}" if np.isfinite(correlation) else "undefined (all scores are alike)"
    return (
        f"Against the gold of {n_items:,.0f} items, the rank correlation is {ranked}, the mean bias is "
        f"{measures['mean_bias']:+z.2f} points, and {measures['within_one']:.0f}% of the scores are within "
        "one point."
    )


def advice_in_words(result: TrialResult, accepted_loss: float, n_items: int, prices: Any) -> Answer:
    """Say which plan to use, why no larger page, and what labelling `n_items` takes at any `prices`."""
    plan, in_doubt = result.advice(accepted_loss)
    size, votes = plan
    table = result.table.assign(**result.verdicts(accepted_loss))
    best = table.loc[plan]
    single = table.xs(1, level="votes")
    baseline = single.iloc[0]
    smallest = f"{count(result.smallest, 'item')} to a prompt"
    unit = UNITS[result.rated, result.measure]
    digits = ".2f" if result.rated else ".1f"

    lead = f"Use {count(size, 'item')} to a prompt."
    said = []
    if votes > 1:
        lead += f" Take {votes} votes, on reshuffled pages."
    if size > result.smallest:
        direction = "fewer" if best["loss"] < 0 else "more"
        said.append(
            f"Compared with {smallest}, this saves {1 - best['tokens'] / baseline['tokens']:.0%} of the "
            f"tokens, and gave {abs(best['loss']):{digits}} {direction} {unit}. "
            f"Allowing for chance, it could give up to {max(best['at_most'], 0):{digits}} more (90% "
            f"confidence), which is within your limit of {accepted_loss:g}."
        )
    elif in_doubt:
        lead = f"The trial is too small to tell. For now, use {smallest}."

    if not result.reference.is_gold:
        said.append(
            "Without gold, a change for the better counts as a loss too, so larger pages may do better than "
            "they seem. Labels of your own on a few hundred items would show that."
        )
    elif baseline["error"] >= result.reference.error_of_a_constant():
        lead = f"Check the question and the gold: always giving the same answer does as well. {lead}"
    if "within_one" in best:
        said.append(about_scores(best, best["items"]))
    elif result.reference.is_gold:
        said.append(f"With {smallest}, {baseline['error']:.1f} labels in 100 are wrong.")

    # Explain the smallest size, if there is one, that clearly loses more than the user accepts.
    for beyond, loss in single.query("verdict == 'beyond'")["loss"][:1].items():
        if loss > accepted_loss:
            said.append(f"Pages of {beyond} gave {loss:{digits}} more {unit}, which is too much.")
        else:
            name = result.class_losses((beyond, 1)).idxmax()
            name = name if result.rated else {0: "no", 1: "yes"}.get(name, name)
            said.append(f"Pages of {beyond} lose too much on the items whose label is {name}.")
    if in_doubt:
        said.append(
            f"With {result.n_items:,} items the trial cannot tell whether a cheaper plan, with pages of "
            f"{' or '.join(map(str, in_doubt))}, would do. For a longer trial, raise `trial_items`."
        )
    unjudged = result.failures().index.difference(single.index)
    if len(unjudged):
        said.append(f"Pages of {unjudged[0]} got too few usable replies to judge.")
    elif size == single.index[-1]:
        said.append("No larger page was tried. To try some, add them to `sizes`.")

    tokens = best["tokens"] * n_items
    said.append(f"Labelling all {n_items:,} items takes about {float(f'{tokens:.2g}'):,.0f} tokens.")
    if prices:
        replies = tokens * best["reply_share"]
        said.append(f"They cost about {money(cost(prices, [tokens - replies, replies]))}.")
    if not result.pages.query("status == 'answered'")["counted"].all():
        said.append("Tokens are estimated from the prompts' length.")
    return Answer(lead, *said)
