"""A trial of page sizes that is sized to the job, goes block by block, and ends once the answer is clear."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..markup import Answer, Note
from ..tables import DataError, count
from ..tables.checks import check
from .advice import own_noise, size_answer
from .budget import Prices, money
from .losses import unit_of, usual_loss
from .model import LanguageModel
from .model_labels import ModelLabels
from .pages import failures_in_words
from .quote import Quote
from .replies import digest
from .sending import job_pages, label_everything, model_pages, trial_pages, trial_sample
from .size_trial import FEWEST_ITEMS, SURE, UNSEEN, SizeTrial

MOST_ITEMS = 1200  # unless the user asks for more
STORED_WHOLE = 1000  # items, of a trial in one block that a folder of replies in version 1 may hold
TOKENS = Prices(1e6, 1e6)  # at which a cost is a number of tokens
PRICE_LISTS = [Prices(1, reply) for reply in range(1, 11)]  # under which a stored trial may have been sized
MOST_UNANSWERED = 0.1  # of a block's pages, before the trial counts as cut short


def _ends(n: int, largest: int) -> list[int]:
    """Where the blocks end. They are the same for any `n`, so a larger trial keeps a smaller one's pages."""
    ends, end = [], 100 if largest <= 100 else 200
    while n - end >= max(largest, FEWEST_ITEMS):
        ends.append(end)
        end += min(end, 200) if end < MOST_ITEMS else end // 400 * 200
    return [*ends, n] if n else []


class PageSizeTrial:
    """The trial for one job. It sends nothing until `run`, and takes up from any stored replies.

    Parameters
    ----------
    model : LanguageModel
    items : DataFrame
        All of the job's, with any `gold` in the coding of the model's labels.
    sizes, deals
        The page sizes to try, and the times that each item is shown at each.
    accepted_loss : float, optional
        In labels in 100, or in the points of a rating scale. By default 2, or 0.1 on a scale from 1 to 5.
    trial_items : int, optional
        The most items to use. By default no more than would cost what the largest pages could save.
    prices : pair of float, optional
        Of a million prompt tokens and of a million reply tokens. The cost and the saving are then weighed in
        money. A trial that has begun keeps its length.

    Attributes
    ----------
    sample : DataFrame
        The items that it may use. Empty if the trial is `skipped` as dearer than it could save.
    result : SizeTrial or None
        Of the blocks that were finished.
    cut_short : bool
        Whether the cap or the server ended it before the answer was clear.
    """

    def __init__(
        self,
        model: LanguageModel,
        items: pd.DataFrame,
        *,
        sizes: Any = (1, 5, 10, 20),
        deals: int = 3,
        accepted_loss: float | None = None,
        trial_items: int | None = None,
        prices: tuple[float, float] | None = None,
        seed: int = 0,
    ) -> None:
        self.model = model
        self._all_items = items
        self._given_prices = prices
        self.items = model.with_text(items)
        self.deals = deals
        self.seed = seed
        self.sizes = sorted(sizes)
        self.accepted_loss = accepted_loss or usual_loss(model.levels)
        self.prices = Prices(*prices) if prices and prices[0] else None  # a free model still costs time
        check(accepted_loss=self.accepted_loss)
        if model.levels is not None and self.accepted_loss >= np.ptp(model.levels) / 2:
            remedy = f"For ratings it is in the scale's points, such as {usual_loss(model.levels):g}."
            raise DataError(f"`accepted_loss` is {self.accepted_loss:g}, half the scale or more. {remedy}")
        if self.items.empty:
            raise DataError("No item has any text. Check `item_columns` and `fields`.")
        self._pool = trial_sample(self.items, trial_items or MOST_ITEMS, seed)
        self.least_cost, self.most_saved, _ = self._worth(self.prices or TOKENS)
        design = [self.sizes, deals, self.accepted_loss, trial_items, seed]
        self._name = "trial " + digest([model.prompt_id, len(self.items), self._pool.to_json(), design])
        progress, model.progress = model.progress, False
        ends = model.store.decisions.get(self._name)
        self._replay(self._chosen_ends(trial_items) if ends is None else ends)
        model.progress = progress

    def _chosen_ends(self, trial_items: int | None) -> list[int]:
        """Where the blocks end, for a job with no decision on that. A trial that was paid for comes first."""
        whole = self._pool[: trial_items or STORED_WHOLE]
        if len(whole) >= max(FEWEST_ITEMS, self.sizes[-1]):
            plan = self.model.estimate(model_pages(whole, self.sizes[1:], self.deals, self.seed))
            if plan["stored"] > plan["calls"]:
                return [len(whole)]
        lengths = [trial_items or self._worth(prices)[2] for prices in (self.prices or TOKENS, *PRICE_LISTS)]
        choices = [_ends(min(n, len(self._pool)), self.sizes[-1]) for n in dict.fromkeys(lengths)]
        return max(choices, key=self._progress) if choices[1:] else choices[0]

    def _progress(self, ends: list[int]) -> tuple[bool, bool]:
        """Whether stored replies finish the labelling after a trial of these blocks, and that trial."""
        self._replay(ends)
        if not (plan := self.plan()):
            return False, False
        labelling = self.model.estimate(job_pages(self.model, self.items, *plan, self.seed), halving=True)
        return labelling["stored"] > labelling["calls"], not self.skipped

    def _replay(self, ends: list[int]) -> None:
        """Start a trial whose blocks end there, and take it as far as it goes with no call."""
        self._ends = ends
        self.skipped = not ends
        self.sample = self._pool[: max(ends, default=0)]
        self.batches = self.judgments = self.pages = pd.DataFrame()
        self.result: SizeTrial | None = None
        self.cut_short = False
        self._open = self.sizes
        self._done = 0
        while not (
            self.is_over or self.cut_short or self.model.estimate(self._blocks(self._done + 1))["calls"]
        ):
            self._ask_a_block()

    def _worth(self, prices: Prices) -> tuple[float, float, int]:
        """The cost of the least trial that could allow a size, the most that it could save, and the items
        that such a saving would pay for, or 0 if it would not pay for that trial."""
        few = self._pool[:200]
        largest = self.sizes[-1]
        cost = {k: prices.of(*self.model.tokens_an_item(few, k)) for k in self.sizes}
        alone = 1 if "gold" in few else 2
        an_item = sum(one * (alone if k == 1 else self.deals) for k, one in cost.items())
        # With fewer items, not even a flawless model could be shown to be within the loss.
        needed = SURE * math.sqrt(UNSEEN) * unit_of(self.model.levels) / self.accepted_loss + 1
        fewest = max(math.ceil(needed), FEWEST_ITEMS, largest)
        saved = len(self.items) * (cost[self.sizes[0]] - cost[largest])
        affordable = int(saved / an_item) // largest * largest
        least = fewest * an_item
        return least, saved, 0 if least > saved else max(affordable, fewest)

    def _block(self, number: int) -> pd.DataFrame:
        """With gold, the first block alone asks about single items twice, to show the model's own noise."""
        items = self.sample[[0, *self._ends][number] : self._ends[number]]
        pages = trial_pages(items, self._open, self.deals, self.seed)
        if number and "gold" in items:
            pages = pages[(pages["size"] > 1) | (pages["deal"] == 1)]
        return pages.assign(batch=f"b{number + 1}-" + pages["batch"])

    def _blocks(self, last: int) -> pd.DataFrame:
        """The batches so far, and the next blocks' up to the `last`, at the sizes still in question."""
        return pd.concat([self.batches, *map(self._block, range(self._done, last))], ignore_index=True)

    def _ask_a_block(self) -> None:
        batches = self._blocks(self._done + 1)
        self.judgments = self.model(batches).merge(self.sample.filter(["item", "text", "gold"]))
        self.pages = self.model.pages
        status = self.pages["status"]
        self.cut_short = (status == "not asked").any() or (status == "no reply").mean() > MOST_UNANSWERED
        if self.cut_short:
            return
        self.result = SizeTrial(
            self.judgments,
            batches,
            self.pages,
            levels=self.model.levels,
            planned=len(self.sample),
            looks=len(self._ends),
        )
        self.model.job.give_up(self.model.last_pages)  # or else a later reply could change the advice
        self.batches = batches
        self._done += 1
        unsettled = self.result.advice(self.accepted_loss).unsettled
        self._open = [self.sizes[0], *sorted({size for size, _ in unsettled})]

    @property
    def is_over(self) -> bool:
        """Whether nothing more would be asked."""
        return self._done == len(self._ends) or len(self._open) == 1

    def estimate(self) -> pd.Series:
        """The model's `estimate` of the whole trial, if no further size drops out of it."""
        batches = self.batches if self.is_over else self._blocks(len(self._ends))
        return self.model.estimate(batches.reindex(columns=["batch", "item"]))

    def run(self) -> "PageSizeTrial":
        """Ask about one block after another, at the sizes that are still in question."""
        self.model.store.decide({self._name: self._ends})
        while not self.is_over:
            self._ask_a_block()
            if self.cut_short:
                break
        return self

    def plan(self) -> tuple[int, int] | None:
        """The page size and the votes to label with. None until the trial is over."""
        if not self.is_over:
            return None
        return self.result.advice(self.accepted_loss)[:2] if self.result else (self.sizes[0], 1)

    def quote(self, label_all: bool = False) -> Quote:
        """The cost of the trial, and with `label_all` of the labelling, which is at first a range."""
        steps = {"trial, at most": self.estimate()}
        plans: dict[str, Any] = {"labelling": self.plan()}
        if not self.is_over:
            plans = {"labelling, at most": (self.sizes[0], 1), "labelling, at least": (self.sizes[-1], 1)}
        for name, (size, votes) in plans.items():
            step = self.model.estimate(
                job_pages(self.model, self.items, size, votes, self.seed), halving=True
            )
            if not self.is_over:  # what is stored of it is the trial's single items, which are counted there
                step["stored_tokens"] = 0
            steps[f"{name} ({size} to a prompt)"] = step
        return Quote(self.model, steps, 2 if label_all else 1, self._given_prices)

    def label_all(self) -> ModelLabels:
        """Label every item as the trial advises. A page that fails is asked again in halves."""
        plan = self.plan()
        if not plan:
            raise DataError("The trial must end before the whole file is labelled.")
        judgments, _ = label_everything(self.model, self.items, *plan, self.seed)
        return ModelLabels.of(self.model, judgments, self._all_items)

    def about_size(self) -> str:
        """How large the trial is, or why there is none."""
        if not self.skipped:
            return f"The trial takes up to {len(self.sample):,} of the {len(self.items):,} items."
        why = ", as it was when this job began"
        if self.least_cost > self.most_saved:
            amounts = self.least_cost, self.most_saved
            cost, saved = (money(one) if self.prices else f"{one:,.0f} tokens" for one in amounts)
            why = f": it would cost at least {cost}, and larger pages could save at most {saved} on "
            why += count(len(self.items), "item")
        return f"The trial is skipped{why}. To run it all the same, set `trial_items`."

    def about_pages(self) -> Note:
        """Which pages gave no labels, and how often the model changed its answer to the same prompt."""
        said = failures_in_words(self.pages) if len(self.pages) else []
        if said and not self.cut_short:
            said.append("The trial went on without those pages. To ask about them again, set `retry_failed`.")
        return Note(*said, own_noise(self.result) if self.result else "")

    def summary(self, accepted_loss: float | None = None, prices: Any = None) -> Answer:
        """The advice in words, for the trial's own `accepted_loss` and `prices` or for others."""
        if self.cut_short:
            return Answer("The trial was cut short, so it gives no advice.", *self.model.notes(self.pages))
        if not self.result:
            return Answer(f"Use {count(self.sizes[0], 'item')} to a prompt.", self.about_size())
        prices = Prices(*prices) if prices else self.prices
        return size_answer(self.result, accepted_loss or self.accepted_loss, self.items, prices)
