"""What a run will cost, before anything is sent, and the user's agreement to it.

A *step* is a part of the run, such as the trial of page sizes or the labelling. The *cap* is the most tokens
that the run may take: the user's `max_tokens_total`, or else a multiple of the estimate.
"""

from typing import Any

import pandas as pd

from ..markup import Answer
from ..tables import count
from .budget import THINKING_USED, TIMES_THE_ESTIMATE, cost, money
from .server import Server


class Quote:
    """What a run would send. As text, a quote gives the calls, the tokens, the cost and the cap.

    `LanguageModel.quote` and `PageSizeTrial.quote` return one.

    Parameters
    ----------
    model : LanguageModel
        The model that would be asked.
    steps : dict
        The model's `estimate` of each step, by a name to show.
    n_included : int
        How many of the first steps this run would take.
    prices : pair of float, optional
        The price of a million prompt tokens, and of a million reply tokens.

    Attributes
    ----------
    table : DataFrame
        A row for each step, with its calls, its tokens, any `cost`, and whether it is `in this run`.
    calls : int
        The calls of this run, before any extra ones for pages that fail.

    Examples
    --------
    >>> import bbias_helpers as bb
    >>> items = pd.DataFrame({"item": ["a", "b", "c"], "text": ["win", "hello", "bye"]})
    >>> model = bb.LanguageModel(items, question="Is it spam?", model=lambda texts: None)
    >>> int(model.quote(items.assign(batch=[1, 1, 2])).calls)
    2
    """

    def __init__(self, model: Any, steps: dict, n_included: int, prices: Any) -> None:
        self.model = model
        self._budget = budget = model.budget
        table = pd.DataFrame(steps).T.rename_axis("step")
        self._total = total = table[:n_included].sum()
        self.calls = total["calls"]
        self._cost = 0
        if prices:
            budget.prices = prices
            costs = cost(prices, [table["prompt_tokens"], table["reply_tokens"]])
            self._cost = sum(costs[:n_included])
            table["cost"] = costs.round(4)
        table["in this run"] = table.index.isin(table.index[:n_included])
        self.table = table.drop(columns=["cap", "stored_tokens"])

    def __repr__(self) -> str:
        if not self.calls:
            return "This run needs no call."
        budget = self._budget
        source = self.model.source
        tokens = self._total["tokens"]
        said = (
            f"This run plans up to {count(self.calls, 'call')} to {source.name} and about {tokens:,} tokens"
        )
        if "cost" in self.table:
            said += f", which cost about {money(self._cost)}."
        else:
            said += ". To see the cost in money, set `price` and `reply_price`."
        if isinstance(source, Server) and not budget.counted:
            said += (
                f" The estimate allows {(source.thinking_tokens or 0) * THINKING_USED:,.0f} tokens a call "
                "for thinking. If the model thinks for longer, raise `thinking_tokens` or lower "
                "`reasoning_effort`."
            )
        said += (
            f" The cap is {budget.cap or self._total['cap']:,} tokens, and also covers any extra calls for "
            "pages that fail."
        )
        if budget.cap:
            stored = budget.used + self._total["stored_tokens"]
            left = max(budget.cap - stored, 0)
            said += f" Stored replies take {stored:,} of those, which leaves {left:,}."
            if left < tokens:
                said += " So the run may stop early, unless you raise `max_tokens_total`."
            if self._cost:
                said += f" Tokens up to the cap cost at most {money(max(budget.prices) * left / 1e6)}."
        elif self._cost:
            said += f" The run also stops once it has spent {money(TIMES_THE_ESTIMATE * self._cost)}."
        return said

    def accept(self) -> None:
        """Let the model send what was quoted, up to the cap, and no more."""
        budget = self._budget
        budget.quoted = True
        budget.allow(self._total["cap"])
        if not budget.cap:  # reply tokens cost more, so a cap on tokens alone would not hold the bill
            budget.most_cost = cost(budget.prices, budget.spent) + TIMES_THE_ESTIMATE * self._cost

    def unsent(self, *others: str) -> Answer:
        """Say that nothing was sent, with the quote, any further sentences, and how to go ahead."""
        how = "To go ahead, run again without `dry_run`, and type yes if you are asked."
        return Answer("Nothing was sent.", str(self), *others, how)

    def spent(self) -> str:
        """Say what the run has cost so far, and which stored replies it has used."""
        return " ".join([self._budget.about_spent(), *self.model.about_replies()])
