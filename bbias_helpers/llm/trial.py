"""Run a trial of how many items may share a prompt, and stop it as soon as the answer is clear.

A *page* is the items of one prompt, and its *size* is their number. A *deal* is one shuffle of the items into
pages. *Gold* is the user's own labels. A size's *loss* is its extra errors over the smallest size, and a
*plan* is a size with a number of votes for each item. A size is *in doubt* while the trial cannot tell
whether its loss is acceptable, and it would be clearly cheaper than the plan advised so far.

The trial goes in *blocks*. A block is the next items of a random sample, usually 100 or 200, shown at the
smallest size and at every size in doubt. `ends` lists how many items have been used after each block.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..markup import Answer, Note
from ..tables import DataError, as_text, count
from ..tables.checks import check
from .budget import cost
from .model import LanguageModel
from .model_labels import ModelLabels, model_labels
from .pages import Page
from .quote import Quote
from .replies import digest
from .trial_advice import advice_in_words
from .trial_errors import unit_of
from .trial_pages import shuffled_pages, trial_sample
from .trial_result import FEWEST_ITEMS, PRIOR_VARIANCE, Z_90, TrialResult

MOST_ITEMS = 1200  # unless the user asks for more
MOST_UNANSWERED = 0.1  # the share of pages with no reply, past which the trial counts as cut short


def _block_ends(n_items: int, largest_page: int) -> list[int]:
    """Return how many of the `n_items` have been used after each block: [100, 200, 400, 500] for 500.

    Past 1,200 items, each block adds about half as many again. A longer trial has the same ends as a shorter
    one but for the last, and so reuses its stored replies.
    """
    ends = []
    end = 100 if largest_page <= 100 else 200
    while n_items - end >= max(largest_page, FEWEST_ITEMS):
        ends.append(end)
        end += min(end, 200) if end < MOST_ITEMS else end // 400 * 200
    return [*ends, n_items] if n_items else []


class PageSizeTrial:
    """A trial that finds how many items may share a prompt, and then labels the whole job that way.

    The trial shows a random sample of the items at several page sizes. It advises the cheapest plan whose
    extra errors are within the loss that you accept. Nothing is sent until `run`, which goes on from any
    stored replies.

    Parameters
    ----------
    model : LanguageModel
        The model to try.
    items : DataFrame
        All the job's items. Any `gold` must be coded as the model's labels are: 0 and 1 for no and yes, and
        otherwise the classes' names.
    sizes : list of int
        The page sizes to try. Losses are measured from the smallest.
    deals : int
        How many times each item is shown at each size. Single items are shown twice at most.
    accepted_loss : float, optional
        The extra wrong labels in 100 that you accept, by default 2. For ratings it is in the scale's points,
        and by default a fortieth of the scale.
    trial_items : int, optional
        The most items to use. By default the trial takes up to 1,200, and costs no more than the largest
        pages could save on the job.
    prices : pair of float, optional
        The price of a million prompt tokens, and of a million reply tokens. The cost and the saving are then
        weighed in money. A trial that has begun keeps its length.
    seed : int
        Fixes the sample and the shuffles.

    Attributes
    ----------
    result : TrialResult or None
        What the trial has measured so far. Its `table` has the `error`, the `loss` and the `tokens` for each
        page size and number of votes, with 95% intervals. Its `plot(accepted_loss)` draws them.
    judgments : DataFrame
        The model's answers so far.
    sample : DataFrame
        The items that the trial may use.
    skipped : bool
        Whether there is no trial, since it would cost more than it could save.
    cut_short : bool
        Whether the cap or the server ended the trial before the answer was clear.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> items = pd.DataFrame({"item": range(40), "text": ["win", "hello"] * 20, "gold": [1, 0] * 20})
    >>> def reads_five(texts):  # says no to every item past the fifth
    ...     return ["win" in text and slot < 5 for slot, text in enumerate(texts)]
    >>> model = bb.LanguageModel(items, question="Is it spam?", model=reads_five, progress=False)
    >>> trial = bb.PageSizeTrial(model, items, sizes=[1, 5, 20], accepted_loss=10, trial_items=40)
    >>> trial.run().summary().lead
    'Use 5 items to a prompt.'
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
        prices: tuple | None = None,
        seed: int = 0,
    ) -> None:
        self.model = model
        self._all_items = items = items.assign(item=as_text(items["item"]))
        self.items = model.with_text(items)
        self.sizes = sorted(sizes)
        self.deals = deals
        self.prices = prices
        self.seed = seed
        unit = unit_of(model.levels)
        usual_loss = 2 if model.levels is None else round(unit / 10, 6)
        self.accepted_loss = loss = accepted_loss or usual_loss
        most_items = trial_items or MOST_ITEMS
        check(accepted_loss=loss, trial_items=most_items)
        if loss >= 2 * unit:  # which only a rating's can be
            raise DataError(
                f"`accepted_loss` is {loss:g}, half the scale or more. For ratings it is in the scale's "
                f"points, such as {usual_loss:g}."
            )
        if self.items.empty:
            raise DataError("No item has any text. Check `item_columns` and `fields`.")
        self._pool = trial_sample(self.items, most_items, seed)
        design = [self.sizes, deals, loss, trial_items, seed]
        self._name = "trial " + digest([model.prompt_id, len(self.items), self._pool.to_json(), design])

        progress = model.progress
        model.progress = False  # while stored replies are replayed
        # A trial that has begun has recorded its blocks. Otherwise take the first affordable length, unless
        # the stored replies show that an earlier run used another.
        ends = model.store.decisions.get(self._name)
        if ends is None:
            lengths = [trial_items] if trial_items else self._affordable_lengths()
            choices = [_block_ends(min(n, len(self._pool)), self.sizes[-1]) for n in dict.fromkeys(lengths)]
            ends = max(choices, key=self._how_finished) if choices[1:] else choices[0]
        self._replay(ends)
        model.progress = progress

    def _affordable_lengths(self) -> list[int]:
        """Return, at several prices, the most items that a trial can take and still pay for itself.

        A length of 0 means no trial. The first length is for the user's prices, or counts all tokens alike if
        there are none. The others suppose that a reply token costs 1 to 10 times as much as a prompt token.
        They serve to find the stored replies of an earlier run that did not record its trial's length.
        """
        few = self._pool[:200]
        texts = few["item"].map(self.model.texts)
        largest = self.sizes[-1]
        tokens = {}  # by size, of one item on a full page
        for size in self.sizes:
            pages = np.resize(texts, (math.ceil(len(few) / size), size))
            tokens[size] = (
                np.sum([Page(page, self.model.prompt).likely for page in pages], axis=0) / pages.size
            )
        # An item goes on a page by itself twice if there is no gold, to measure the model's own noise.
        times_alone = 1 if "gold" in few else 2
        in_the_trial = sum(one * (times_alone if size == 1 else self.deals) for size, one in tokens.items())
        saved = len(self.items) * (tokens[self.sizes[0]] - tokens[largest])
        # With fewer items, not even a flawless model could be shown to be within the loss.
        needed = Z_90 * PRIOR_VARIANCE**0.5 * unit_of(self.model.levels) / self.accepted_loss + 1
        fewest = max(math.ceil(needed), FEWEST_ITEMS, largest)
        price_lists = [(1, reply_price) for reply_price in range(1, 11)]
        if self.prices and self.prices[0]:
            price_lists.insert(0, self.prices)
        paid_for = cost(price_lists, saved) / cost(price_lists, in_the_trial)
        return [0 if n < fewest else max(int(n) // largest * largest, fewest) for n in paid_for]

    def _how_finished(self, ends: list[int]) -> tuple[bool, bool]:
        """Score how well a trial with these block `ends` matches the stored replies. A higher pair is better.

        The pair says whether most pages of the labelling that this trial advises are stored, and whether the
        trial itself is stored whole.
        """
        self._replay(ends)
        if not self.is_over:
            return False, False
        labelling = self.model.estimate(self._job_batches(*self.plan()), halving=True)
        return labelling["stored"] > labelling["calls"], not self.skipped

    def _replay(self, ends: list[int]) -> None:
        """Start a trial whose blocks end there, and take it as far as it goes with no call."""
        self._ends = ends
        self.skipped = not ends
        self.sample = self._pool[: max(ends, default=0)]
        self.batches = self.judgments = self.pages = pd.DataFrame(columns=["batch", "item", "size"])
        self.result: TrialResult | None = None
        self.cut_short = False
        self._open_sizes = self.sizes
        self._blocks_done = 0
        while not (self.is_over or self.cut_short or self.model.estimate(self._with_blocks(1))["calls"]):
            self._ask_a_block()

    def _with_blocks(self, n_more: int) -> pd.DataFrame:
        """Return the batches so far, and those of up to `n_more` blocks at the sizes still in doubt."""
        parts = [self.batches] if self._blocks_done else []
        edges = [0, *self._ends]
        for number in range(self._blocks_done, len(self._ends))[:n_more]:
            items = self.sample[edges[number] : edges[number + 1]]
            if len(items) < FEWEST_ITEMS:
                raise DataError(f"A trial needs {FEWEST_ITEMS} items with text, and this has {len(items)}.")
            if self.deals < 2 and "gold" not in items:
                raise DataError(
                    "Without gold, the model's own noise must be measured. Set `deals` to 2 or more."
                )
            block = shuffled_pages(items, self._open_sizes, self.deals, self.seed)
            if number and "gold" in items:  # the first block has shown the model's own noise
                block = block.query("size > 1 or deal == 1")
            parts.append(block.assign(batch=f"b{number + 1}-" + block["batch"]))
        return pd.concat(parts, ignore_index=True)

    def _ask_a_block(self) -> None:
        """Get the next block's answers. Unless too many are missing, measure them and drop settled sizes."""
        model = self.model
        batches = self._with_blocks(1)
        self.judgments = model(batches).merge(self.sample.filter(["item", "text", "gold"]))
        self.pages = model.pages
        status = self.pages["status"]
        self.cut_short = any(status == "not asked") or (status == "no reply").mean() > MOST_UNANSWERED
        if self.cut_short:
            return
        self.result = TrialResult(
            self.judgments, batches, self.pages, model.levels, len(self.sample), len(self._ends)
        )
        model.job.give_up(model.last_pages)  # or else a later reply could change the advice
        self.batches = batches
        self._blocks_done += 1
        _, in_doubt = self.result.advice(self.accepted_loss)
        self._open_sizes = [self.sizes[0], *in_doubt]

    def _job_batches(self, size: int, votes: int) -> pd.DataFrame:
        """Return the batches that label all the items with text."""
        return shuffled_pages(self.items, [min(size, len(self.items))], votes, self.seed)

    @property
    def is_over(self) -> bool:
        """Whether the trial would ask nothing more."""
        return self._blocks_done == len(self._ends) or len(self._open_sizes) == 1

    def quote(self, label_all: bool = False) -> Quote:
        """Work out what the trial and the labelling would cost, without sending any item.

        Parameters
        ----------
        label_all : bool
            Whether the labelling is part of this run.

        Returns
        -------
        Quote
            Print it, or show its `table`. Until the trial is over, the labelling has a row for the smallest
            pages and a row for the largest.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> items = pd.DataFrame({"item": range(40), "text": ["win", "hello"] * 20, "gold": [1, 0] * 20})
        >>> def finds_win(texts):
        ...     return ["win" in text for text in texts]
        >>> model = bb.LanguageModel(items, question="Is it spam?", model=finds_win, progress=False)
        >>> trial = bb.PageSizeTrial(model, items, sizes=[1, 5], deals=1, trial_items=40)
        >>> int(trial.quote().calls)  # 40 single items and 8 pages of five
        48
        """
        batches = self.batches
        plans = {"labelling, at most": (self.sizes[0], 1), "labelling, at least": (self.sizes[-1], 1)}
        if self.is_over:
            plans = {"labelling": self.plan()}
        else:
            batches = self._with_blocks(len(self._ends))
        steps = {"trial, at most": self.model.estimate(batches)}
        for name, (size, votes) in plans.items():
            step = self.model.estimate(self._job_batches(size, votes), halving=True)
            if not self.is_over:  # what is stored of it is the trial's single items, which are counted there
                step["stored_tokens"] = 0
            steps[f"{name} ({size} to a prompt)"] = step
        return Quote(self.model, steps, 2 if label_all else 1, self.prices)

    def run(self) -> "PageSizeTrial":
        """Run the trial, one block of items at a time, until the answer is clear or the trial is cut short.

        Returns
        -------
        PageSizeTrial
            The trial itself.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> items = pd.DataFrame({"item": range(40), "text": ["win", "hello"] * 20, "gold": [1, 0] * 20})
        >>> def finds_win(texts):
        ...     return ["win" in text for text in texts]
        >>> model = bb.LanguageModel(items, question="Is it spam?", model=finds_win, progress=False)
        >>> trial = bb.PageSizeTrial(model, items, sizes=[1, 5], deals=1, trial_items=40)
        >>> result = trial.run().result
        >>> result.table["error"].tolist()
        [0.0, 0.0]
        >>> figure = result.plot(accepted_loss=2)
        """
        self.model.store.decide({self._name: self._ends})
        while not self.is_over:
            self._ask_a_block()
            if self.cut_short:
                break
        return self

    def plan(self) -> tuple:
        """Return the advised page size and number of votes. A trial that is not over is refused."""
        if not self.is_over:
            raise DataError("The trial must end before the whole file is labelled.")
        return self.result.advice(self.accepted_loss)[0] if self.result else (self.sizes[0], 1)

    def label_all(self) -> ModelLabels:
        """Label every item as the trial advises. A page that fails is asked again in halves.

        Returns
        -------
        ModelLabels
            A table of labels by item, with the model's `judgments` and a `summary()`.

        Examples
        --------
        >>> import pandas as pd
        >>> import bbias_helpers as bb
        >>> items = pd.DataFrame({"item": range(40), "text": ["win", "hello"] * 20})
        >>> def finds_win(texts):
        ...     return ["win" in text for text in texts]
        >>> model = bb.LanguageModel(items, question="Is it spam?", model=finds_win, progress=False)
        >>> trial = bb.PageSizeTrial(model, items, sizes=[1, 5], deals=2, trial_items=40)
        >>> trial.run().label_all()["label"].tolist()[:4]
        [1, 0, 1, 0]
        """
        judgments = self.model(self._job_batches(*self.plan()), halving=True).drop(columns="size")
        judgments["position"] = judgments.groupby("batch").cumcount() + 1
        return model_labels(self.model, judgments, self._all_items)

    def summary(self, accepted_loss: float | None = None, prices: tuple | None = None) -> Answer:
        """Give the advice in words.

        Parameters
        ----------
        accepted_loss : float, optional
            Another loss than the trial's own. Nothing is sent.
        prices : pair of float, optional
            Other prices than the trial's own.

        Returns
        -------
        Answer
            Which page size to use and why, and what labelling the whole job takes.
        """
        if self.cut_short:
            lead = "The trial was cut short, so it gives no advice."
            return Answer(lead, *self.model.notes(self.pages), "The next run goes on from here.")
        if not self.result:
            return Answer(f"Use {count(self.sizes[0], 'item')} to a prompt.", self.about_size())
        loss = accepted_loss or self.accepted_loss
        return advice_in_words(self.result, loss, len(self.items), prices or self.prices)

    def about_size(self) -> str:
        """Say how large the trial is, or why there is none."""
        if self.skipped:
            return (
                "The trial is skipped, since it would cost more than larger pages could save on this job. "
                "To run it all the same, set `trial_items`."
            )
        return f"The trial takes up to {len(self.sample):,} of the {len(self.items):,} items."

    def about_pages(self) -> Note:
        """Say which pages gave no labels, and how often the model changed its answer to the same prompt."""
        if self.cut_short or not self.result:
            return Note()
        said = self.model.notes(self.pages)
        if said:
            said.append("The trial went on without those pages. To ask about them again, set `retry_failed`.")
        alone = self.judgments.query("size == 1").groupby("item")["label"]
        changed = alone.nunique()[alone.size() > 1] > 1
        if len(changed):
            said.append(
                f"Asked twice about single items, the model changed {sum(changed):,} of {len(changed):,} "
                "answers."
            )
        return Note(*said)
