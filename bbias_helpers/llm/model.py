"""Use a language model to label items, in the place of a crowd of human workers.

A *batch*, or *page*, is the items that share one prompt. A *judgment* is one answer about one item, as a row
with its `batch`, `worker`, `item` and `label`. The model is the only worker.
"""

import sys
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..reading.datasets import cache_folder
from ..tables import MAX_PAGE_SIZE, Classes, DataError, as_items, as_list, as_text, count, has, some
from ..tables.checks import check
from .address import Address
from .budget import Budget
from .calls import Calls
from .job import Job
from .own_function import OwnFunction
from .pages import Page
from .prompts import Prompt
from .quote import Quote
from .replies import ReplyStore, digest
from .server import Server


def _texts_by_item(items: pd.DataFrame, fields: list[str]) -> dict:
    """Return what the model is shown of each item: its text, or a dictionary of its `fields`."""
    absent = sorted(set(fields).difference(items))
    if absent:
        raise DataError(f"`fields` names {some(absent)}, but the items have {some(items, 20)}.")
    if not (fields or has(items, "text")):
        raise DataError("A model needs the items' text. Map a column to `text` in `item_columns`.")
    cells = items.set_index("item", drop=False)[fields or ["text"]].apply(as_text).fillna("")
    return cells.to_dict("index") if fields else cells["text"].to_dict()


def _levels_of(classes: list[str]) -> np.ndarray:
    """Return the classes of a rating scale as sorted numbers."""
    levels = np.sort(pd.to_numeric(classes, errors="coerce").astype(float))
    if len(levels) < 3 or not np.isfinite(levels).all():
        raise DataError(f"`classes` is {some(classes)}. A rating needs three or more numbers, such as 1,2,3.")
    return levels


class LanguageModel:
    """A language model as a crowd: `model(batches)` sends one prompt for each batch, and returns judgments.

    Each reply is stored as it arrives, and is never paid for again.

    Parameters
    ----------
    items : DataFrame
        One row for each `item`, with its `text` or the `fields`.
    question : str, optional
        What is asked about each item. It may be left out if you give a `prompt`.
    classes : list of str
        The answers from which the model chooses.
    scale : {"rating", "classes"}, optional
        With "rating", the classes are numbers on a scale, and so are the labels.
    fields : list of str, optional
        The columns that are shown, each under its name, in place of `text`.
    model : str or callable
        A model's name on a server with OpenAI's API, or your own function. The function takes a list of a
        page's texts, or of dictionaries of fields. It returns their labels, or None to refuse the page.
    base_url : str, optional
        The server's address. The default is `$OPENAI_BASE_URL`, or else OpenAI's.
    api_key_env : str, optional
        The environment variable that holds the server's key. Without it, `$OPENAI_API_KEY` is sent to OpenAI
        and to `$OPENAI_BASE_URL`, and no key to any other server.
    cache_dir : path, optional
        Where replies are stored. The default is your user cache. A function's replies are stored only if you
        name a folder.
    max_tokens_total : int, optional
        A cap on the tokens of all the replies that this object uses, stored ones included. Without it, each
        use stops at the `cap` that `estimate` gives.
    instructions : str, optional
        More guidance, which follows the question.
    examples : dict or list of pairs, optional
        Worked examples. Each is a text, or a dictionary of fields, with its class.
    prompt : str, optional
        Your own wording, with `{items}` and, if you like, `{question}`, `{classes}` and `{n}`.
    concurrency : int, optional
        How many calls run at a time. The default is 4 for a server, and 1 for a function.
    temperature : float
        The model's temperature.
    thinking_tokens : int, optional
        Extra room in each reply for a model that thinks first. The default is 4,000 for OpenAI's reasoning
        models and with `reasoning_effort`, and otherwise 0.
    reasoning_effort : str, optional
        How long a reasoning model thinks, in its server's words, such as "low".
    request_fields : dict, optional
        More fields for each request, such as `{"top_p": 0.9}`.
    json_schema : bool
        Whether to hold the reply to a JSON schema, where the server takes one.
    timeout : float
        How many seconds to wait for a reply.
    retry_failed : bool
        Whether to ask again where a stored reply gave no labels.
    progress : bool
        Whether to print the estimate, a progress bar and the notes.

    Attributes
    ----------
    name : str
        The model's name, which is the `worker` of its judgments.
    pages : DataFrame
        After a use, a row for each batch: its `status`, its tokens, whether the server `counted` them, and
        the `reason` that the server gave for a failure.
    prompt_id : str
        A short hash that changes with the wording.

    Examples
    --------
    >>> import pandas as pd
    >>> import bbias_helpers as bb
    >>> items = pd.DataFrame({"item": ["a", "b", "c"], "text": ["win a prize", "hello", "you win"]})
    >>> def finds_win(texts):
    ...     return ["win" in text for text in texts]
    >>> model = bb.LanguageModel(items, question="Is it spam?", model=finds_win, progress=False)
    >>> batches = items.assign(batch=[1, 1, 2])
    >>> int(model.estimate(batches)["calls"])
    2
    >>> model(batches)["label"].tolist()
    [1, 0, 1]
    """

    def __init__(
        self,
        items: pd.DataFrame,
        *,
        question: str | None = None,
        classes: Any = ("no", "yes"),
        scale: str | None = None,
        fields: Any = None,
        model: str | Callable,
        base_url: str | None = None,
        api_key_env: str | None = None,
        cache_dir: str | Path | None = None,
        max_tokens_total: int | None = None,
        instructions: str | None = None,
        examples: Mapping | list | None = None,
        prompt: str | None = None,
        concurrency: int | None = None,
        temperature: float = 0,
        thinking_tokens: int | None = None,
        reasoning_effort: str | None = None,
        request_fields: Mapping | None = None,
        json_schema: bool = True,
        timeout: float = 300,
        retry_failed: bool = False,
        progress: bool = True,
    ) -> None:
        # The settings for which `check` has a rule.
        ruled = {
            "max_tokens_total": max_tokens_total,
            "concurrency": concurrency,
            "timeout": timeout,
            "thinking_tokens": thinking_tokens,
            "temperature": temperature,
            "scale": scale,
        }
        check(**{name: value for name, value in ruled.items() if value is not None})
        fields = as_list(fields)
        self.texts = _texts_by_item(as_items(items), fields)
        self.prompt = wording = Prompt(question, classes, instructions, examples, prompt)
        self.question = wording.question
        self.classes = wording.classes
        self.coding = Classes(self.classes)
        self.levels = _levels_of(self.classes) if scale == "rating" else None
        more = dict(request_fields or {})
        if reasoning_effort:
            more["reasoning_effort"] = reasoning_effort
        self.prompt_id = "p" + digest([wording.request([]), fields, *sorted(more.items())])[:8]

        source: Server | OwnFunction
        if callable(model):
            source = OwnFunction(model, self.coding)
        elif isinstance(model, str) and model.strip():
            address = Address(base_url, api_key_env)
            source = Server(model, address, temperature, thinking_tokens, timeout, more, json_schema)
            cache_dir = cache_dir or cache_folder() / "replies"
            concurrency = concurrency or 4
        else:
            raise DataError(f"`model` is {model!r}. Give a model's name, or a function from texts to labels.")
        self.source = source
        self.name = source.name
        self.budget = Budget(max_tokens_total)
        self.store = ReplyStore(
            Path(cache_dir).expanduser() if cache_dir else None, source.identity, source.marks
        )
        self.job = Job(Calls(source, self.store, self.budget, concurrency or 1, progress), retry_failed)
        self.progress = progress
        self.pages = pd.DataFrame()
        self._printed: set[str] = set()

    def __call__(self, batches: pd.DataFrame, rng: Any = None, *, halving: bool = False) -> pd.DataFrame:
        """Return the judgments of some batches, from stored replies and from calls for the rest.

        Parameters
        ----------
        batches : DataFrame
            A row for each `item` of each `batch`, with any `position`.
        rng : Generator, optional
            Not used. Every crowd takes one.
        halving : bool
            Whether to ask about a page that fails again in halves, down to single items. The model's `pages`
            are then those that were not halved, each under its first item.

        Returns
        -------
        DataFrame
            A judgment for each item of each page that got a usable reply. `attrs["notes"]` says what is
            missing, and how many stored replies were reused.
        """
        rows, pages = self._pages_of(batches)
        self.last_pages = pages = self._complete(pages, halving)
        index = pd.Index(rows["batch"].unique(), name="batch")
        if halving:
            pages = [page for page in pages if not page.failed or page.size == 1]
            index = rows["item"].take([page.rows[0] for page in pages])
        self.pages = pd.DataFrame(
            [(page.size, page.status, *page.tokens, page.counted, page.reason) for page in pages],
            index,
            ["items", "status", "prompt_tokens", "reply_tokens", "counted", "reason"],
        )

        pages = [page for page in pages if page.status == "answered"]
        batch_by_row = {row: page.batch for page in pages for row in page.rows}
        labels = self.coding.coded(pd.Series([label for page in pages for label in page.labels], dtype="str"))
        if self.levels is not None:
            labels = pd.to_numeric(labels)
        if self.coding.binary:
            labels = labels.astype("int64")
        judgments = rows.take([*batch_by_row]).reset_index(drop=True)
        judgments = judgments.assign(batch=[*batch_by_row.values()], label=labels)
        judgments.insert(1, "worker", self.name)
        judgments.attrs["notes"] = notes = self.notes(self.pages) + self.about_replies()
        self._print_once(*notes)
        return judgments

    def estimate(self, batches: pd.DataFrame, *, halving: bool = False) -> pd.Series:
        """Estimate the calls and tokens that some batches would take, without sending any item.

        Parameters
        ----------
        batches : DataFrame
            A row for each `item` of each `batch`.
        halving : bool
            Whether to count the halves of pages that have failed.

        Returns
        -------
        Series
            The number of `pages`, how many are `stored`, and the `stored_tokens` that these take from the
            cap. For the others, the `calls`, their rough `tokens` (`prompt_tokens` and `reply_tokens`), and
            the `cap` that they would stay under.
        """
        _, pages = self._pages_of(batches)
        return self.job.estimate(self.job.walk(pages, halving))

    def quote(self, batches: pd.DataFrame, prices: tuple | None = None) -> Quote:
        """Give the `estimate` of some batches in words and in money.

        Parameters
        ----------
        batches : DataFrame
            A row for each `item` of each `batch`.
        prices : pair of float, optional
            The price of a million prompt tokens, and of a million reply tokens.

        Returns
        -------
        Quote
            Print it, or show its `table`.
        """
        return Quote(self, {"round": self.estimate(batches)}, 1, prices)

    def _pages_of(self, batches: pd.DataFrame) -> tuple[pd.DataFrame, list[Page]]:
        """Return the batches' rows in the order in which they are shown, and a page for each batch."""
        if not {"batch", "item"}.issubset(batches):
            raise DataError("The batches table needs `batch` and `item`. Use `random_batches` or the like.")
        rows = batches.drop(columns="score", errors="ignore")
        rows = rows.assign(batch=as_text(rows["batch"]), item=as_text(rows["item"]))
        if "position" not in rows:
            rows["position"] = rows.groupby("batch").cumcount() + 1
        rows = rows.take(np.lexsort((rows["position"], rows["batch"].factorize()[0])))
        try:
            texts = [self.texts[item] for item in rows["item"].tolist()]
        except KeyError as item:
            raise DataError(f"The model has no item {item}. Give it the batches' items.") from None
        pages = []
        start = 0
        for batch, size in Counter(rows["batch"].tolist()).items():
            if size > MAX_PAGE_SIZE:
                raise DataError(f"Batch {batch!r} has {size:,} items and the limit is {MAX_PAGE_SIZE}.")
            end = start + size
            pages.append(Page(texts[start:end], self.prompt, batch, range(start, end)))
            start = end
        return rows, pages

    def _complete(self, pages: list[Page], halving: bool) -> list[Page]:
        """Return the pages and any halves, after asking for what the stored replies lack."""
        walked = self.job.walk(pages, halving)
        self.budget.reuse(walked)
        plan = self.job.estimate(walked)
        if plan["calls"]:
            said = f"Asking {self.name}: {count(plan['calls'], 'call')}, about {plan['tokens']:,} tokens."
            if not self.budget.quoted:
                self.budget.allow(plan["cap"])
                said += f" The cap is {plan['cap']:,}."
            self._print_once(said)
            walked = self.job.walk(pages, halving, ask=True)
            self.budget.reuse(walked)
        return walked

    def _print_once(self, *notes: str) -> None:
        """Print the notes that are new, if `progress` is on."""
        for note in notes:
            if self.progress and note not in self._printed:
                print(note, file=sys.stderr, flush=True)
                self._printed.add(note)

    def with_text(self, items: pd.DataFrame) -> pd.DataFrame:
        """Return those of the items of which the model would be shown more than blanks."""
        shown = pd.DataFrame(items["item"].map(self.texts).tolist())  # a column for each field
        return items[(shown.map(str.strip) != "").any(axis=1).array]

    def about_scale(self) -> str:
        """Say whether classes that are numbers are taken as ratings. For other classes, return a blank."""
        if self.levels is not None:
            return (
                "The answers are taken as ratings, and losses are in the scale's points. If the numbers only "
                "name classes, set `scale` to classes."
            )
        if len(self.classes) > 2 and all(map(str.isdecimal, self.classes)):
            return "The numbers count as classes, so a near miss is wrong. For scores, set `scale` to rating."
        return ""

    def about_replies(self) -> list[str]:
        """Say how many stored replies were used so far, and anything that makes the replies doubtful."""
        store = self.store
        replies = {key: page.reply for key, page in self.budget.pages.items() if page.reply}
        reused = [reply for key, reply in replies.items() if key not in store.bought]
        unmarked = sum(not (reply.marks and store.marks()) for reply in reused)
        passed_over = store.passed_over.intersection(store.bought)
        served = {reply.served for reply in replies.values()} - {""}
        said = []
        if reused:
            said.append(f"Stored replies reused, at no cost: {len(reused):,}.")
        if unmarked:
            said.append(
                f"For {unmarked:,} of them, only the model's name is known to be the same. If that name now "
                "stands for another model or function, use another `cache_dir`."
            )
        if passed_over:
            said.append(
                f"Stored replies not used, since another model of this name gave them: {len(passed_over):,}."
            )
        if len(served) > 1:
            said.append(
                f"The replies come from several models: {some(sorted(served))}. For one alone, give its "
                "name as `model`."
            )
        if self.source.dropped_temperature:
            said.append("The server refused `temperature` and used its own, so its answers may vary more.")
        return said

    def notes(self, pages: pd.DataFrame) -> list[str]:
        """Say, for each status but "answered" in a table of `pages`, which pages have it and why."""
        said = []
        for status, rows in pages.query("status != 'answered'").groupby("status"):
            note = f"No labels from {len(rows):,} of {count(len(pages), 'page')} ({status})"
            note += f", for {pages.index.name} {some(rows.index)}: {rows['reason'].max()}"
            said.append(note.removesuffix(": ") + ".")
            if status == "not asked":
                said.append(self.budget.why_stopped())
        return said
