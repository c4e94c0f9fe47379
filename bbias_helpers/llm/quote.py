"""What a model will cost, before anything is sent."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from ..markup import Answer
from ..tables import count
from .budget import THINKING_USED, TIMES_THE_ESTIMATE, Prices, money
from .server import Server

if TYPE_CHECKING:
    from .model import LanguageModel

COVERS = "and also covers any extra calls for pages that fail"


class Quote:
    """What a run would send. As text, it gives the calls, the tokens, the cost and the cap.

    Parameters
    ----------
    model : LanguageModel
    steps : dict
        The model's `estimate` of each step, by a name to show.
    n_included : int
        How many of the first steps this run would take, at most.
    prices : pair of float, optional
        Of a million prompt tokens, and of a million reply tokens.

    Attributes
    ----------
    table : DataFrame
        A row for each step.
    calls : int
        In this run.
    """

    def __init__(self, model: "LanguageModel", steps: dict[str, Any], n_included: int, prices: Any) -> None:
        self.model = model
        self.prices = prices and Prices(*prices)
        table = pd.DataFrame(steps).T.rename_axis("step")
        self.total = table[:n_included].sum()
        self.calls = self.total["calls"]
        self.cap = model.budget.cap or int(self.total["cap"])
        self.table = table.drop(columns=["cap", "stored_tokens"])
        self.cost = 0.0
        if self.prices:
            model.budget.prices = self.prices
            costs: pd.Series = self.prices.of(table["prompt_tokens"], table["reply_tokens"])
            self.cost = costs[:n_included].sum()
            self.table["cost"] = costs.round(4)
        self.table["in this run"] = table.index.isin(table.index[:n_included])

    def __repr__(self) -> str:
        if not self.calls:
            return "This run needs no call."
        cost = f", which cost about {money(self.cost)}" if self.prices else ""
        said = [
            f"This run plans up to {count(self.calls, 'call')} to {self.model.name} and about "
            f"{self.total['tokens']:,} tokens{cost}.",
            self._about_thinking(),
            self._about_own_cap() if self.model.budget.cap else self._about_usual_cap(),
            "" if self.prices else "To see the cost in money, set `price` and `reply_price`.",
        ]
        return " ".join(filter(None, said))

    def _about_thinking(self) -> str:
        if not isinstance(self.model.source, Server) or self.model.budget.counted:
            return ""
        room = self.model.source.thinking_tokens
        if room:
            return (
                f"The estimate allows {room * THINKING_USED:,.0f} tokens a call for the model's thinking, "
                "which a lower `reasoning_effort` shortens."
            )
        return "The estimate allows for no thinking. If the model thinks first, set `thinking_tokens`."

    def _about_own_cap(self) -> str:
        stored = self.model.tokens + self.total["stored_tokens"]
        left = max(self.cap - stored, 0)
        said = [f"The cap is {self.cap:,} tokens (`max_tokens_total`), {COVERS}."]
        if stored:
            said.append(f"Stored replies take {stored:,} of those, which leaves {left:,}.")
        if left < self.total["tokens"]:
            said.append("So the run may stop early, unless you raise the cap.")
        if self.prices:
            said.append(f"Tokens up to the cap cost at most {money(max(self.prices) * left / 1e6)}.")
        return " ".join(said)

    def _about_usual_cap(self) -> str:
        why = f"{TIMES_THE_ESTIMATE} times the estimate"
        if self.cap > TIMES_THE_ESTIMATE * self.total["tokens"]:
            why = "the estimate and room for one long reply"
        said = f"The cap is {self.cap:,} tokens ({why}), {COVERS}."
        if self.cost:
            said += f" The run also stops once it has spent {money(TIMES_THE_ESTIMATE * self.cost)}."
        return said

    def accept(self) -> None:
        """Let the model send what was quoted, and no more."""
        budget = self.model.budget
        budget.quoted = True
        budget.allow(self.cap)
        if not budget.cap:  # reply tokens cost more, so a cap on tokens alone would not hold the bill
            budget.most_cost = budget.prices.of(*budget.spent) + TIMES_THE_ESTIMATE * self.cost

    def unsent(self, *others: str) -> Answer:
        """The answer of a run that was not agreed to, with some `others` sentences."""
        how = "To go ahead, run again without `dry_run`, and type yes if you are asked."
        return Answer("Nothing was sent.", str(self), *others, how)

    def spent(self) -> str:
        """What the run has cost so far, and which stored replies it has used."""
        return " ".join([self.model.budget.about_spent(), *self.model.about_replies()])
