"""A language model as a crowd of one worker. One prompt is one page."""

import math
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import tables
from ..reading.datasets import cache_folder
from ..tables import MAX_PAGE_SIZE, DataError, as_list, count, some
from ..tables.checks import check
from .address import Address
from .budget import Budget
from .calls import Calls
from .job import Job
from .own_function import Function, OwnFunction
from .pages import Page, failures_in_words
from .prompts import Prompt, Shown
from .quote import Quote
from .replies import ReplyStore, digest
from .server import Server


def _shown_of(items: pd.DataFrame, fields: list[str]) -> dict[str, Shown]:
    """What the model is shown of each item, by its id."""
    if absent := [name for name in fields if name not in items]:
        raise DataError(f"`fields` names {some(absent)}, but the items have {some(items.columns, 20)}.")
    if not (fields or tables.has(items, "text")):
        raise DataError("A model needs the items' text. Map a column to `text` in `item_columns`.")
    cells = items[fields or ["text"]].apply(tables.as_text).fillna("")
    return dict(zip(items["item"], cells.to_dict("records") if fields else cells["text"], strict=True))


def _levels(classes: list[str]) -> np.ndarray:
    levels = np.sort(pd.to_numeric(classes, errors="coerce").astype(float))
    if len(levels) < 3 or not np.isfinite(levels).all():
        raise DataError(
            f"`classes` is {some(classes)}. A rating needs three or more numbers, such as 1,2,3,4,5."
        )
    return levels


class LanguageModel:
    """A crowd: `model(batches)` gives one judgment for each item of each page that got a usable reply.

    Parameters
    ----------
    items : DataFrame
        With `item`, and `text` or the `fields`.
    question, classes, instructions
        What is asked about each item, the choices, and any further guidance.
    scale : {"rating", "classes"}, optional
        With "rating" the classes are numbers on a scale, and so are the labels.
    fields : list of str, optional
        The columns that are shown, each under its name, in place of `text`.
    model : str or callable
        A name on an OpenAI-compatible server, or your own function from a page's items to their labels.
    base_url, api_key_env : str, optional
        The server, and the variable that holds its key. OPENAI_API_KEY goes only to OpenAI and to
        $OPENAI_BASE_URL.
    cache_dir : path, optional
        Where each reply is stored as it arrives. A function's are stored only if you name a folder.
    max_tokens_total : int, optional
        A cap on all the replies that this object uses, stored ones included, so a rerun spends nothing.
        Without it, each use stops at the `cap` that `estimate` gives.
    examples : mapping or list of pairs, optional
        Worked examples: a text, or a dictionary of fields, and its class.
    prompt : str, optional
        Your own wording, with `{items}` and, if you like, `{question}`, `{classes}` and `{n}`.
    concurrency, temperature, thinking_tokens, timeout
        Calls at a time, the model's temperature, room for it to think in, and seconds to wait for a reply.
    reasoning_effort : str, optional
        How long a reasoning model thinks, in its server's words, such as "low".
    request_fields : dict, optional
        More fields for each request, such as `{"top_p": 0.9}`.
    json_schema : bool
        Hold the reply to a JSON schema, where the server takes one.
    retry_failed : bool
        Ask again where a stored reply gave no labels.
    progress : bool
        Print the estimate, a bar and the notes.

    Attributes
    ----------
    pages : DataFrame
        After a use, each batch's `status`, tokens, and the `reason` that a server gave for a failure.
        The judgments' `attrs["notes"]` say what is missing, and how many stored replies were reused.
    last_pages : list of Page
        The pages themselves, with any that were halved.
    budget : Budget
        Its `spent` is the prompt and reply tokens that were bought.
    """

    def __init__(
        self,
        items: pd.DataFrame,
        *,
        question: str | None = None,
        classes: Any = ("no", "yes"),
        scale: str | None = None,
        fields: Any = None,
        model: str | Function,
        base_url: str | None = None,
        api_key_env: str | None = None,
        cache_dir: str | Path | None = None,
        max_tokens_total: int | None = None,
        instructions: str | None = None,
        examples: Mapping[str, Any] | Sequence[tuple[Shown, Any]] | None = None,
        prompt: str | None = None,
        concurrency: int | None = None,
        temperature: float = 0,
        thinking_tokens: int | None = None,
        reasoning_effort: str | None = None,
        request_fields: Mapping[str, Any] | None = None,
        json_schema: bool = True,
        timeout: float = 300,
        retry_failed: bool = False,
        progress: bool = True,
    ) -> None:
        ruled = {
            "max_tokens_total": max_tokens_total,
            "concurrency": concurrency,
            "timeout": timeout,
            "thinking_tokens": thinking_tokens,
            "temperature": temperature,
            "scale": scale,
        }
        check(**{name: value for name, value in ruled.items() if value is not None})
        self._shown = _shown_of(tables.as_items(items), as_list(fields))
        self._prompt = Prompt(question, classes, instructions, examples, prompt)
        self.question = self._prompt.question
        self.classes = self._prompt.classes
        self.progress = progress
        self.coding = tables.Classes(self.classes)
        self.levels = _levels(self.classes) if scale == "rating" else None
        more = dict(request_fields or {})
        if reasoning_effort:
            more["reasoning_effort"] = reasoning_effort
        self.source: Server | OwnFunction
        if callable(model):
            self.source = OwnFunction(model, self.coding)
        elif isinstance(model, str) and model.strip():
            address = Address(base_url, api_key_env)
            self.source = Server(model, address, temperature, thinking_tokens, timeout, more, json_schema)
            cache_dir = cache_dir or cache_folder() / "replies"
            concurrency = concurrency or 4
        else:
            raise DataError(f"`model` is {model!r}. Give a model's name, or a function from texts to labels.")
        self.name = self.source.name
        self.budget = Budget(max_tokens_total)
        self.prompt_id = "p" + digest([self._prompt.request([]), as_list(fields), *sorted(more.items())])[:8]
        folder = Path(cache_dir).expanduser() if cache_dir else None
        self.store = ReplyStore(folder, self.source.asked_of, self.source.marks)
        self.job = Job(Calls(self.source, self.store, self.budget, concurrency or 1, retry_failed, progress))
        self.pages = pd.DataFrame()
        self._printed: set[str] = set()

    def __repr__(self) -> str:
        return f"LanguageModel({self.name!r}, classes={self.classes})"

    @property
    def tokens(self) -> int:
        """Of all the replies that were used, stored ones included."""
        return self.budget.used

    def with_text(self, items: pd.DataFrame) -> pd.DataFrame:
        """Those of the items of which the model would be shown something."""
        shown = items["item"].map(self._shown)
        return items[
            [bool("".join(one.values() if isinstance(one, Mapping) else one).strip()) for one in shown]
        ]

    def _in_order(self, batches: pd.DataFrame) -> pd.DataFrame:
        """The batches in the order given, each one's rows together and in the order shown."""
        if absent := {"batch", "item"}.difference(batches):
            raise DataError(
                f"The batches table lacks {some(sorted(absent))}. Use `random_batches` or the like."
            )
        rows = batches.drop(columns="score", errors="ignore")
        rows = rows.assign(batch=tables.as_text(rows["batch"]), item=tables.as_text(rows["item"]))
        if unknown := sorted(set(rows["item"]).difference(self._shown)):
            raise DataError(f"The model has no item {some(unknown)}. Give it the batches' items.")
        if "position" not in rows:
            rows["position"] = rows.groupby("batch").cumcount() + 1
        return rows.take(np.lexsort((rows["position"], pd.factorize(rows["batch"])[0])))

    def _pages(self, rows: pd.DataFrame) -> list[Page]:
        texts = [self._shown[item] for item in rows["item"].tolist()]
        pages = []
        start = 0
        for batch, size in Counter(rows["batch"].tolist()).items():
            if size > MAX_PAGE_SIZE:
                raise DataError(f"Batch {batch!r} has {size:,} items and the limit is {MAX_PAGE_SIZE}.")
            end = start + size
            pages.append(Page(texts[start:end], self._prompt, batch, range(start, end)))
            start = end
        return pages

    def estimate(self, batches: pd.DataFrame, *, halving: bool = False) -> pd.Series:
        """What some batches would take, without sending any.

        Parameters
        ----------
        batches : DataFrame
        halving : bool
            Count the halves of pages that have failed.

        Returns
        -------
        Series
            The `pages`, those `stored`, and the `stored_tokens` that these would add to the model's `tokens`.
            For the rest, the `calls`, rough `tokens` (`prompt_tokens` and `reply_tokens`), and the `cap`
            that they would stay under.
        """
        return self.job.estimate(self.job.walk(self._pages(self._in_order(batches)), halving))

    def quote(self, batches: pd.DataFrame, prices: tuple[float, float] | None = None) -> Quote:
        """The `estimate` of some batches in words, and in money at the `prices` of prompts and of replies."""
        return Quote(self, {"round": self.estimate(batches)}, 1, prices)

    def about_scale(self) -> str:
        """If the classes are numbers, whether they are taken as ratings."""
        if self.levels is not None:
            return (
                f"The answers are taken as ratings from {self.levels[0]:g} to {self.levels[-1]:g}, and "
                "losses are in those points. If the numbers only name classes, set `scale` to classes."
            )
        if len(self.classes) > 2 and all(map(str.isdecimal, self.classes)):
            return "The numbers count as classes, so a near miss is wrong. For scores, set `scale` to rating."
        return ""

    def tokens_an_item(self, items: pd.DataFrame, size: int) -> np.ndarray:
        """The prompt and reply tokens of one of these items on a full page, from their length alone."""
        pages = np.resize(items["item"].map(self._shown), (math.ceil(len(items) / size), size))
        return np.sum([Page(texts, self._prompt).likely for texts in pages], axis=0) / pages.size

    def _complete(self, first: list[Page], halving: bool) -> list[Page]:
        """A job's pages, after asking about what the stored replies lack."""
        pages = self.job.walk(first, halving)
        self.budget.reuse(pages)
        plan = self.job.estimate(pages)
        if plan["calls"]:
            said = f"Asking {self.name}: {count(plan['calls'], 'call')}, about {plan['tokens']:,} tokens."
            if not self.budget.quoted:
                self.budget.allow(plan["cap"])
                said += f" The cap is {plan['cap']:,}."
            self._say(said)
            pages = self.job.walk(first, halving, ask=True)
            self.budget.reuse(pages)
        self.job.known |= {page.key: page for page in pages if page.reply}
        return pages

    def _say(self, note: str) -> None:
        if self.progress and note not in self._printed:
            print(note, file=sys.stderr, flush=True)
            self._printed.add(note)

    def about_replies(self) -> list[str]:
        """How many stored replies were used so far, and what else should be known of those in use."""
        reused = [reply for key, reply in self.budget.replies.items() if key not in self.store.bought]
        said = [f"Stored replies reused, at no cost: {len(reused):,}."] if reused else []
        if unsure := sum(not (reply.marks and self.store.marks()) for reply in reused):
            said.append(
                f"For {unsure:,} of them, only the name {self.name!r} is known to be the same. If it now "
                "stands for another model or function, use another `cache_dir`."
            )
        if others := self.store.others & self.store.bought.keys():
            said.append(
                f"Stored replies not used, since another model or function named {self.name!r} gave them: "
                f"{len(others):,}."
            )
        if len(served := {reply.served for reply in self.budget.replies.values()} - {""}) > 1:
            said.append(
                f"The replies come from several models: {some(sorted(served))}. For one alone, give its "
                "name as `model`."
            )
        if self.source.dropped_temperature:
            said.append(
                "The server refused `temperature`, so it used its own, and its answers may vary more."
            )
        return said

    def notes(self, pages: pd.DataFrame) -> list[str]:
        """What is missing from these `pages`, and why."""
        said = failures_in_words(pages)
        n = Counter(pages["status"])
        if n["no reply"]:
            said.append(f"The server did not reply to {count(n['no reply'], 'page')}. Run again to ask.")
        if n["not asked"]:
            said.append(self.budget.why_stopped(count(n["not asked"], "page")))
        return said

    def __call__(
        self, batches: pd.DataFrame, rng: np.random.Generator | None = None, *, halving: bool = False
    ) -> pd.DataFrame:
        """The judgments of some batches, from stored replies and from calls for the rest.

        Parameters
        ----------
        batches : DataFrame
        rng : Generator, optional
            Unused. Every crowd takes one.
        halving : bool
            Ask about a page that fails again in halves, down to single items.
        """
        rows = self._in_order(batches)
        self.last_pages = pages = self._complete(self._pages(rows), halving)
        if halving:  # halves stand in for their page, each under its first item
            pages = [page for page in pages if not (page.failed and page.size > 1)]
            index = rows["item"].take([page.rows[0] for page in pages])
        else:
            index = pd.Index(rows["batch"].unique(), name="batch")
        outcomes = [(page.size, page.status, *page.tokens, page.counted, page.reason) for page in pages]
        columns = ["items", "status", "prompt_tokens", "reply_tokens", "counted", "reason"]
        self.pages = pd.DataFrame(outcomes, index, columns)
        pages = [page for page in pages if page.status == "answered"]
        batch_of = {row: page.batch for page in pages for row in page.rows}
        answered = rows.take([*batch_of]).assign(batch=[*batch_of.values()]).reset_index(drop=True)
        labels = self.coding.coded(pd.Series([label for page in pages for label in page.labels], dtype="str"))
        if self.levels is not None:
            labels = pd.to_numeric(labels)
        judgments = answered.assign(label=labels.astype("int64") if self.coding.binary else labels)
        judgments.insert(1, "worker", self.name)
        judgments.attrs["notes"] = notes = self.notes(self.pages) + self.about_replies()
        for note in notes:
            self._say(note)
        return judgments
