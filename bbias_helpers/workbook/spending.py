"""What a model will cost, the user's agreement to that, and what it did cost."""

import sys
from functools import partial
from typing import Any, NoReturn

import pandas as pd
from IPython import get_ipython
from IPython.display import display

from ..llm import LanguageModel, StagedTrial
from ..llm.budget import THINKING_USED, TIMES_THE_ESTIMATE, Prices, money
from ..llm.sending import job_pages
from ..markup import Answer
from ..tables import DataError, count
from .inputs import Inputs
from .notebook import Stop
from .showing import bring_into_view

COVERS = "and also covers any extra calls for pages that fail"


def prices_in(data: Inputs) -> Prices | None:
    if "price" not in data.given:
        if "reply_price" in data.given:
            raise DataError("`reply_price` needs `price`, which is that of a million prompt tokens.")
        return None
    return Prices(data.given["price"], data.given.get("reply_price", data.given["price"]))


def _someone_can_answer() -> bool:
    """Whether the cell was run from a front end such as JupyterLab, and not by papermill or the like."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent().get("content", {}).get("allow_stdin"))


def in_the_terminal_too(text: str) -> str:
    """A batch run prints only a notebook's answer, so a cost that stands in another cell is printed here."""
    if not _someone_can_answer():
        print(text, file=sys.stderr, flush=True)
    return text


def _say_what_was_spent(model: LanguageModel, *_error: Any, **_options: Any) -> None:
    """In place of an interrupt's traceback. `bbias run` passes it on to the terminal."""
    print(f"\nInterrupted. {model.job.calls.about_stop()}", file=sys.stderr, flush=True)


class Quote:
    """What a run would send. The model sends nothing until `agreed` says so.

    Parameters
    ----------
    steps : dict
        The model's `estimate` of each step, by a name to show.
    included : list of str
        The steps that this run would take, at most.
    """

    def __init__(
        self, data: Inputs, model: LanguageModel, steps: dict[str, pd.Series], included: list[str]
    ) -> None:
        self.data = data
        self.model = model
        self.prices = prices_in(data)
        table = pd.DataFrame(steps).T.rename_axis("step")
        self.total = table.loc[included].sum()
        self.cap = model.budget.cap or int(self.total["cap"])
        self.table = table.drop(columns=["cap", "stored_tokens"])
        self.cost = 0.0
        if self.prices:
            model.budget.prices = self.prices
            costs: pd.Series = self.prices.of(table["prompt_tokens"], table["reply_tokens"])
            self.cost = costs[included].sum()
            self.table["cost"] = costs.round(4)
        self.table["in this run"] = table.index.isin(included)

    def __str__(self) -> str:
        if not self.total["calls"]:
            return "This run needs no call."
        cost = f", which cost about {money(self.cost)}" if self.prices else ""
        said = [
            f"This run plans up to {count(self.total['calls'], 'call')} to {self.model.name} and about "
            f"{self.total['tokens']:,} tokens{cost}.",
            self._about_thinking(),
            self._about_own_cap() if self.model.budget.cap else self._about_usual_cap(),
            "" if self.prices else "To see the cost in money, set `price` and `reply_price`.",
        ]
        return " ".join(filter(None, said))

    def _about_thinking(self) -> str:
        if self.data.simulated or self.model.budget.counted:
            return ""
        if room := self.model.source.thinking_tokens:
            return (
                f"That allows {room * THINKING_USED:,.0f} tokens a call for the model's thinking, "
                "which a lower `reasoning_effort` shortens."
            )
        return "That allows for no thinking. If the model thinks before it answers, set `thinking_tokens`."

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

    def _allow(self) -> None:
        """Let the model send what was quoted. From here on, an interrupt says what was spent."""
        budget = self.model.budget
        budget.allow(self.cap)
        if not budget.cap:  # reply tokens cost more, so a cap on tokens alone would not hold the bill
            budget.most_cost = budget.prices.of(*budget.spent) + TIMES_THE_ESTIMATE * self.cost
        if shell := get_ipython():
            shell.set_custom_exc((KeyboardInterrupt,), partial(_say_what_was_spent, self.model))

    def agreed(self) -> bool:
        """Ask the user, unless `dry_run` has answered or the run is in batch. A yes lets the model send."""
        dry_run = self.data.given.get("dry_run")
        if self.total["calls"] and not (dry_run or self.data.simulated):
            if dry_run is None and _someone_can_answer():
                bring_into_view()
                reply = input(f"{self}\nType yes to send, or press Enter to stop: ")
                dry_run = reply.strip().lower() not in ("yes", "y")
            else:
                print(self, file=sys.stderr, flush=True)
        if not dry_run:
            self._allow()
        return not dry_run

    def unsent(self, *others: str) -> Answer:
        """The answer of a run that was not agreed to."""
        how = (
            "run again without `dry_run`" if self.data.given.get("dry_run") else "run all cells and type yes"
        )
        return Answer("Nothing was sent.", str(self), *others, f"To go ahead, {how}.")

    def spent(self) -> str:
        return " ".join([self.model.budget.about_spent(), *self.model.about_replies()])


def trial_quote(data: Inputs, staged: StagedTrial) -> Quote:
    """For the trial and the labelling. Until the trial is over, the labelling's cost is a range."""
    steps: dict[str, Any] = {"trial, at most": staged.estimate()}
    plans = {"labelling, at most": (staged.sizes[0], 1), "labelling, at least": (staged.sizes[-1], 1)}
    for name, (size, votes) in ({"labelling": plan} if (plan := staged.plan()) else plans).items():
        pages = job_pages(staged.model, staged.items, size, votes, staged.seed)
        step = staged.model.estimate(pages, halving=True)
        if not staged.is_over:  # what is stored of it is the trial's single items, which are counted there
            step["stored_tokens"] = 0
        steps[f"{name} ({size} to a prompt)"] = step
    return Quote(data, staged.model, steps, list(steps)[: 1 + bool(data.given.get("label_all"))])


def stop_with(answer: Answer) -> NoReturn:
    """End a notebook here, with this as its answer."""
    display(answer, metadata={"bbias": {"answer": True}})
    raise Stop
