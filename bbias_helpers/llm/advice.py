"""A trial of page sizes, in words."""

import numpy as np
import pandas as pd

from ..markup import Answer
from .budget import Prices, money
from .size_trial import OF_ONE_CLASS, SizeTrial


def own_noise(trial: SizeTrial) -> str:
    """How often the model changes its answer to the very same prompt."""
    changed = trial.changed_alone
    if changed.empty:
        return ""
    return f"Asked twice about single items, the model changed {changed.sum():,} of {len(changed):,} answers."


def _plan(size: int, votes: int) -> str:
    pages = "one item to a prompt" if size == 1 else f"{size} items to a prompt"
    return pages if votes == 1 else f"{pages}, with {votes} votes on reshuffled pages"


def _amount(trial: SizeTrial, loss: float) -> str:
    return f"{loss:z.2f}" if trial.rated else f"{loss:z.1f}"


def _loss(trial: SizeTrial, loss: float) -> str:
    """Such as "0.3 fewer wrong labels in 100"."""
    amount, gold = _amount(trial, abs(loss)), trial.measure == "errors"
    if not float(amount):
        return (
            "scores that were no worse" if trial.rated else f"no more {'wrong' if gold else 'changed'} labels"
        )
    if trial.rated:
        way = "further from" if loss >= 0 else "closer to"
        return f"scores {amount} points {way} {'the gold' if gold else 'those on the smallest pages'}"
    return f"{amount} {'more' if loss >= 0 else 'fewer'} {'wrong' if gold else 'changed'} labels in 100"


def as_a_judge(measures: pd.Series | dict[str, float], n: int) -> str:
    rank, bias = measures["rank_correlation"], measures["mean_bias"]
    ranked = f"{rank:z.2f}" if np.isfinite(rank) else "undefined (all scores are alike)"
    return (
        f"Against the gold of {n:,} items, the rank correlation is {ranked}, the mean bias is "
        f"{bias:+z.2f} points, and {measures['within_one']:.0f}% of the scores are within one point."
    )


def _about_votes(trial: SizeTrial) -> str:
    """For the plan of several votes that comes nearest to its rival's cost, if one of the two is better."""
    if (table := trial.same_cost()).empty:
        return ""
    one = table.loc[np.log(table["tokens"] / table["its tokens"]).abs().idxmin()]
    if one["verdict"] == "cannot tell" or (
        trial.measure != "errors" and one["against size"] == trial.smallest
    ):
        return ""
    votes = f"{one['votes']} votes on reshuffled pages of {one['size']} ({one['tokens']:,.0f} tokens an item)"
    return (
        f"{votes} do {one['verdict']} than one on pages of {one['against size']} ({one['its tokens']:,.0f})."
    )


def _why_not(trial: SizeTrial, size: int, accepted_loss: float) -> str:
    loss, worst = trial.table.loc[(size, 1), "loss"], trial.worst_class((size, 1))
    if loss <= accepted_loss or worst.at_least > OF_ONE_CLASS * accepted_loss >= 2 * loss:
        name = f"{worst.name:g}" if trial.rated else {0: "no", 1: "yes"}.get(worst.name, worst.name)
        return f"Pages of {size} give {_loss(trial, worst.loss)} on the {name!r} items: too much for a class."
    return f"Pages of {size} give {_loss(trial, loss)}, past the {accepted_loss:g} accepted."


def _left_open(trial: SizeTrial, accepted_loss: float, items: pd.DataFrame) -> list[str]:
    advice, said = trial.advice(accepted_loss), []
    if sizes := " or ".join(str(size) for size, votes in advice.unsettled if votes == 1):
        said.append(f"With {trial.n_items:,} items the trial cannot tell whether pages of {sizes} would do.")
    if needed := advice.items_needed:
        with_gold = trial.measure == "errors"
        how = "set `trial_items` to that"
        if needed > (items["gold"].count() if with_gold else len(items)):
            how = f"that is more than you have{' with gold' if with_gold else ''}"
        said.append(f"A trial of about {needed:,} items may allow a cheaper plan: {how}.")
    judged = trial.table.index.unique("size")
    if len(unjudged := trial.failures().index.difference(judged)):
        said.append(f"Pages of {' and '.join(map(str, unjudged))} got too few usable replies to judge.")
    elif advice.size == judged.max():
        said.append("No larger page was tried: add some to `sizes`.")
    elif not advice.unsettled and trial.verdicts(accepted_loss)["verdict"][judged.max(), 1] != "beyond":
        said.append("Larger pages would save too little more to be worth a longer trial.")
    return said


def size_answer(trial: SizeTrial, accepted_loss: float, items: pd.DataFrame, prices: Prices | None) -> Answer:
    """The advice for all the `items`."""
    advice, table = trial.advice(accepted_loss), trial.verdicts(accepted_loss)
    best, smallest = table.loc[advice.size, advice.votes], _plan(trial.smallest, 1)
    measured, lead, said = trial.table.loc[advice.size, advice.votes], f"Use {_plan(*advice[:2])}.", []
    if advice.size > trial.smallest:
        saved = 1 - best["tokens"] / table["tokens"][trial.smallest, 1]
        said.append(
            f"Compared with {smallest}, this plan saves {saved:.0%} of the tokens and gave "
            f"{_loss(trial, best['loss'])}. Allowing for chance, it loses at most "
            f"{_amount(trial, best['at_most'])} (90% sure), which is within your limit of {accepted_loss:g}."
        )
    elif advice.unsettled:
        lead = f"The trial is too small to tell. For now, use {smallest}."
    if trial.measure == "errors":
        error = trial.table["error"][trial.smallest, 1]
        said.append(
            as_a_judge(measured, int(measured["items"]))
            if trial.rated
            else f"With {smallest}, {error:.1f} labels in 100 are wrong."
        )
        if error >= trial.reference.guessing():
            same = "the middle score" if trial.rated else "the commonest class"
            lead = f"Check the question and the gold: always giving {same} does as well. {lead}"
    if len(beyond := table.query("votes == 1 and verdict == 'beyond'")):
        said.append(_why_not(trial, beyond.index[0][0], accepted_loss))
    said += [*_left_open(trial, accepted_loss, items), _about_votes(trial)]
    tokens, replies = best["tokens"] * len(items), measured["reply_share"]
    cost = f", which cost {money(prices.of(tokens * (1 - replies), tokens * replies))}" if prices else ""
    said.append(f"Labelling all {len(items):,} items takes about {float(f'{tokens:.2g}'):,.0f} tokens{cost}.")
    if not trial.pages.query("status == 'answered'")["counted"].all():
        said.append("Tokens are estimated from the prompts' length.")
    if trial.measure != "errors":
        said.append(
            "Without gold, a change for the better counts as a loss too, so larger pages may do better than "
            "they seem. Labels of your own on a few hundred items would show that."
        )
    return Answer(lead, *said)
