"""A model's trial of page sizes, in words."""

import numpy as np
import pandas as pd

from ..llm.size_trial import OF_ONE_CLASS, SizeTrial
from ..markup import Answer, Skipped
from ..tables import count
from .checking import Checking

COUNTED = {"errors": "wrong labels", "disagreement": "changed labels"}


def own_noise(trial: SizeTrial) -> str:
    if (changed := trial.changed_alone).empty:
        return ""
    return f"Asked twice about single items, the model changed {changed.sum():,} of {len(changed):,} answers."


def _plan(size: int, votes: int) -> str:
    pages = "one item to a prompt" if size == 1 else f"{size} items to a prompt"
    return pages if votes == 1 else f"{pages}, with {votes} votes on reshuffled pages"


def _about_votes(trial: SizeTrial) -> str:
    """For the plan of several votes that comes nearest to its rival's cost."""
    if (table := trial.same_cost()).empty:
        return ""
    one = table.loc[np.log(table["tokens"] / table["its tokens"]).abs().idxmin()]
    votes = f"{one['votes']} votes on reshuffled pages of {one['size']} ({one['tokens']:,.0f} tokens an item)"
    rival = f"one on pages of {one['against size']} ({one['its tokens']:,.0f})"
    if trial.measure != "errors" and one["against size"] == trial.smallest:
        return f"Without gold, the trial cannot tell whether {votes} beat {rival}."
    if one["verdict"] == "cannot tell":
        return f"The trial shows no clear difference between {votes} and {rival}."
    return f"{votes} do {one['verdict']} than {rival}."


def _why_not(trial: SizeTrial, size: int, accepted_loss: float) -> str:
    loss, worst = trial.table.loc[(size, 1), "loss"], trial.worst_class((size, 1))
    more = f"more {COUNTED[trial.measure]} in 100"
    if loss <= accepted_loss or worst.at_least > OF_ONE_CLASS * accepted_loss >= 2 * loss:
        name = {0: "no", 1: "yes"}.get(worst.name, worst.name)
        return f"Pages of {size} give {worst.loss:.0f} {more} on the {name!r} items: too much for a class."
    return f"Pages of {size} give {loss:.1f} {more}, past the {accepted_loss:g} accepted."


def _left_open(trial: SizeTrial, accepted_loss: float, items: pd.DataFrame) -> list[str]:
    advice, said = trial.advice(accepted_loss), []
    if sizes := " or ".join(str(size) for size, votes in advice.unsettled if votes == 1):
        said.append(f"With {trial.n_items:,} items it cannot tell whether pages of {sizes} would do.")
    if needed := advice.items_needed:
        with_gold = trial.measure == "errors"
        how = "raise `trial_items`"
        if needed > (items["gold"].count() if with_gold else len(items)):
            how = f"that is more than you have{' with gold' if with_gold else ''}"
        said.append(f"A trial of about {needed:,} items may allow a cheaper plan: {how}.")
    judged = trial.table.index.unique("size")
    if len(unjudged := trial.failures().index.difference(judged)):
        said.append(f"Pages of {' and '.join(map(str, unjudged))} got too few usable replies to judge.")
    elif advice.size == judged.max():
        said.append("No larger page was tried: add some to `sizes`.")
    return said


def size_answer(
    trial: SizeTrial,
    accepted_loss: float,
    items: pd.DataFrame,
    price: float | None,
    *others: str,
    link: str | None = None,
) -> Answer:
    """The advice for all the `items`. `price` is that of a million tokens. `others` follow it."""
    advice, table = trial.advice(accepted_loss), trial.verdicts(accepted_loss)
    best, smallest = table.loc[advice.size, advice.votes], _plan(trial.smallest, 1)
    lead, said = f"Use {_plan(advice.size, advice.votes)}.", []
    if advice.size > trial.smallest:
        said.append(
            f"This plan gives {best['loss']:+z.1f} {COUNTED[trial.measure]} in 100 against {smallest},"
        )
        said.append(f"and with 90% confidence at most {best['at_most']:z.1f}. You accept {accepted_loss:g}.")
        said.append(
            f"The plan saves {1 - best['tokens'] / table['tokens'][trial.smallest, 1]:.0%} of the tokens."
        )
    elif advice.unsettled:
        lead = f"The trial is too small to tell. For now, use {smallest}."
    if trial.measure == "errors":
        error = trial.table["error"][trial.smallest, 1]
        said.append(f"With {smallest}, {error:.1f} labels in 100 are wrong.")
        if error >= trial.guessing():
            lead = f"Check the question and the gold: always giving the commonest class does as well. {lead}"
    if len(beyond := table.query("votes == 1 and verdict == 'beyond'")):
        said.append(_why_not(trial, beyond.index[0][0], accepted_loss))
    said += [*_left_open(trial, accepted_loss, items), _about_votes(trial)]
    tokens = best["tokens"] * len(items)
    cost = f", which cost {tokens * price / 1e6:,.2f} at your price" if price else ""
    said.append(f"All {len(items):,} items take about {float(f'{tokens:.2g}'):,.0f} tokens{cost}.")
    if not trial.pages.query("status == 'answered'")["counted"].all():
        said.append("Tokens are estimated from the prompts' length.")
    if trial.measure != "errors":
        said.append(
            "Without gold of several classes, any change beyond the model's own noise counts as a loss."
        )
    return Answer(lead, *said, *others, link=link or "")


def quality(checks: Checking | None) -> str:
    if checks is None:
        return (
            "The quality of the whole file's labels is not yet measured. `label_all` writes a sheet for that."
        )
    return checks.quality("Then run notebook 09, with `labels_file` set to these labels.")


def shortfall(trial: SizeTrial, labels: pd.DataFrame | Skipped, notes: list[str]) -> str:
    """How many items have `labels`, with the model's `notes` on the rest, or else what the trial lacks."""
    if not isinstance(labels, Skipped):
        said = [f"{labels['label'].count():,} of {len(labels):,} items are now labelled.", *notes]
        if blank := (labels["text"].fillna("").str.strip() == "").sum():
            said.append(f"The text is blank on {count(blank, 'item')}.")
        return " ".join(said)
    unasked = trial.pages["status"].isin(["no reply", "not asked"]).any()
    return " ".join(["The trial is incomplete.", *notes]) if unasked else ""
