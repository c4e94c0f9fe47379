"""A language model as a crowd of one worker. One prompt is one page."""

import hashlib
import json
import sys
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from .. import tables
from ..reading.datasets import cache_folder
from ..tables import MAX_PAGE_SIZE, DataError, count, some
from ..tables.checks import check
from .prompts import Prompt, keyed
from .replies import Reply, ReplyStore
from .server import AGAIN, Server

Function = Callable[[list[str]], Sequence[Any] | None]
FAILURES = {  # that are the page's own, and what may mend each
    "cut short": "If the model thinks before it answers, raise `thinking_tokens`.",
    "refused": "Reword `question`, or use another model.",
    "malformed": "Check that the server takes a JSON schema, or add worked examples.",
    "wrong count": "Check that the server takes a JSON schema, or use smaller pages.",
    "too long": "Use smaller pages, or give the server a longer context.",
}
ENDINGS = {"length": "cut short", "content_filter": "refused", "refusal": "refused"}
PATIENCE = 10  # calls that fail in a row, before all is stopped
TEMPLATE_TOKENS = 100  # the most that a server is taken to add to a prompt


@dataclass
class Page:
    texts: list[str]
    request: dict[str, Any]
    key: str
    status: str = "not asked"
    labels: Sequence[str] = ()
    tokens: tuple[int, int] = (0, 0)
    counted: bool = False  # whether the tokens are the server's count, and not our estimate


def _prompt_was_cut(texts: list[str], counted: int | None, likely: int) -> bool:
    """Ollama silently cuts a prompt to its context, a power of two. No word takes less than a token."""
    if not counted or counted < 1024:
        return False
    return counted < len(" ".join(texts).split()) or (counted.bit_count() == 1 and likely > 1.2 * counted)


class LanguageModel:
    """A crowd: `model(batches)` gives one judgment for each item of each page that got a usable reply.

    `model` is a name on an OpenAI-compatible server at `base_url`, with the key in OPENAI_API_KEY. Or it is
    your own function from a page's texts to their labels. `examples` map texts to classes. `prompt` is your
    own wording, with `{items}` and, if you like, `{question}`, `{classes}` and `{n}`.

    Each reply is stored in `cache_dir` as it arrives, and never asked for again. A function's are stored
    only if you name a folder. `retry_failed` asks again where a stored reply gave no labels.
    `max_tokens_total` caps all the replies that this object uses, stored ones included, so a rerun under the
    same cap spends nothing. After a call, `pages` has each batch's `status` and tokens, and the judgments'
    `attrs["notes"]` say what is missing.
    """

    def __init__(
        self,
        items: pd.DataFrame,
        *,
        question: str | None = None,
        classes: Any = ("no", "yes"),
        model: str | Function,
        base_url: str | None = None,
        cache_dir: str | Path | None = None,
        max_tokens_total: int | None = None,
        instructions: str | None = None,
        examples: Mapping[str, Any] | None = None,
        prompt: str | None = None,
        concurrency: int | None = None,
        temperature: float = 0,
        thinking_tokens: int | None = None,
        timeout: float = 300,
        retry_failed: bool = False,
        progress: bool = True,
    ) -> None:
        numbers = {"max_tokens_total": max_tokens_total, "concurrency": concurrency, "timeout": timeout}
        numbers |= {"thinking_tokens": thinking_tokens, "temperature": temperature}
        check(**{name: value for name, value in numbers.items() if value is not None})
        items = tables.as_items(items)
        if not tables.has(items, "text"):
            raise DataError("A model needs the items' text. Map a column to `text` in `item_columns`.")
        self._texts = tables.as_text(items["text"]).fillna("").set_axis(items["item"])
        self._prompt = Prompt(question, classes, instructions, examples, prompt)
        self.classes, self.max_tokens_total, self.progress = self._prompt.classes, max_tokens_total, progress
        self.coding = tables.Classes(self.classes)
        self._source: Server | Function
        if callable(model):
            self._source, self.name = model, getattr(model, "__name__", type(model).__name__)
            self._asked_of: list[Any] = [self.name]
        elif isinstance(model, str) and model.strip():
            self._source, self.name = Server(model, base_url, temperature, thinking_tokens, timeout), model
            self._asked_of = [self._source.address, model, float(temperature)]
            cache_dir, concurrency = cache_dir or cache_folder() / "replies", concurrency or 4
        else:
            raise DataError(f"`model` is {model!r}. Give a model's name, or a function from texts to labels.")
        self.concurrency = concurrency or 1
        self._store = ReplyStore(Path(cache_dir).expanduser() if cache_dir else None)
        self._used, self._bought, self.retry_failed = set[str](), set[str](), retry_failed
        self.tokens, self.pages, self._has_answered = 0, pd.DataFrame(), False

    def __repr__(self) -> str:
        return f"LanguageModel({self.name!r}, classes={self.classes})"

    def _shown(self, batches: pd.DataFrame) -> pd.DataFrame:
        """The batches in the order given, each one's rows together and in the order shown."""
        if absent := {"batch", "item"} - set(batches.columns):
            raise DataError(
                f"The batches table lacks {some(sorted(absent))}. Use `random_batches` or the like."
            )
        shown = batches.drop(columns="score", errors="ignore").reset_index(drop=True)
        shown = shown.assign(batch=tables.as_text(shown["batch"]), item=tables.as_text(shown["item"]))
        if len(unknown := shown["item"][~tables.among(shown["item"], self._texts.index)]):
            raise DataError(f"The model has no item {some(unknown.unique())}. Give it the batches' items.")
        if "position" not in shown:
            shown["position"] = shown.groupby("batch").cumcount() + 1
        if (sizes := shown["batch"].value_counts()).max() > MAX_PAGE_SIZE:
            raise DataError(
                f"Batch {sizes.idxmax()!r} has {sizes.max():,} items and the limit is {MAX_PAGE_SIZE}."
            )
        return shown.take(np.lexsort((shown["position"], pd.factorize(shown["batch"])[0])))

    def _pages(self, shown: pd.DataFrame) -> list[Page]:
        """With whatever is stored. A page that occurs again is asked again, which shows the model's noise."""
        texts, seen, pages = self._texts[shown["item"]].tolist(), Counter[str](), []
        sizes = np.bincount(pd.factorize(shown["batch"])[0])
        for end, size in zip(sizes.cumsum(), sizes, strict=True):
            request = self._prompt.request(texts[end - size : end])
            digest = hashlib.sha256(json.dumps([self._asked_of, request]).encode()).hexdigest()[:40]
            seen[digest] += 1
            pages.append(page := Page(texts[end - size : end], request, f"{digest}-{seen[digest]}"))
            if reply := self._stored(page):
                self._read(page, reply)
        return pages

    def _room(self, page: Page) -> int:
        thinking = self._source.thinking_tokens if isinstance(self._source, Server) else 0
        return self._prompt.reply_room(len(page.texts)) + (thinking or 0)

    def _most_tokens(self, page: Page) -> int:
        """No token is shorter than a byte. Some servers add the schema to the prompt."""
        return len(json.dumps(page.request, ensure_ascii=False).encode()) + TEMPLATE_TOKENS + self._room(page)

    def _stored(self, page: Page) -> Reply | None:
        """The stored reply, unless it failed and asking again may now help."""
        reply = self._store.get(page.key)
        if reply is None or page.key in self._bought:
            return reply
        more_room = reply.ended == "length" and reply.room < self._room(page)
        return (
            None if more_room or (self.retry_failed and isinstance(self._labels(page, reply), str)) else reply
        )

    def _fetch(self, page: Page) -> Reply | str:
        with self._store.claim(page.key):
            if stored := self._stored(page):
                return stored
            if isinstance(self._source, Server):
                reply = self._source.ask(page.request, self._room(page))
            elif (labels := self._source(list(page.texts))) is None:
                reply = Reply("", "refusal")
            else:
                said = ["" if label is None else str(label) for label in labels]
                reply = Reply(keyed([self.coding.name_of(label) or label for label in said]))
            if isinstance(reply, Reply):
                self._store.put(page.key, reply)
                self._bought.add(page.key)
            return reply

    def _labels(self, page: Page, reply: Reply) -> list[str] | str:
        """The page's labels, or else which of `FAILURES` it met."""
        if _prompt_was_cut(page.texts, reply.prompt_tokens, self._likely(page)[0]):
            return "too long"
        return ENDINGS.get(reply.ended) or self._prompt.labels(reply.content, len(page.texts))

    def _read(self, page: Page, reply: Reply) -> None:
        found = self._labels(page, reply)
        page.status, page.labels = (found, ()) if isinstance(found, str) else ("answered", found)
        page.counted = reply.prompt_tokens is not None
        page.tokens = (
            (reply.prompt_tokens or 0, reply.reply_tokens or 0) if page.counted else self._likely(page)
        )
        self._has_answered |= page.status == "answered"
        if page.key not in self._used:
            self._used.add(page.key)
            self.tokens += sum(page.tokens)

    def _likely(self, page: Page) -> tuple[int, int]:
        return self._prompt.likely_tokens(page.request, len(page.texts))

    def _estimate(self, pages: list[Page]) -> pd.Series:
        missing = [page for page in pages if page.status == "not asked"]
        tokens = sum(sum(self._likely(page)) for page in missing)
        return pd.Series(
            {
                "pages": len(pages),
                "stored": len(pages) - len(missing),
                "calls": len(missing),
                "tokens": tokens,
            }
        )

    def estimate(self, batches: pd.DataFrame) -> pd.Series:
        """Without asking: the `pages`, those `stored`, and the `calls` and rough `tokens` for the rest."""
        return self._estimate(self._pages(self._shown(batches)))

    def _check_hope(self, statuses: list[str]) -> None:
        if len(last := statuses[-PATIENCE:]) < PATIENCE:
            return
        if set(last) == {"no reply"}:
            raise DataError(
                f"{PATIENCE} calls in a row timed out or met a busy or failing server. Lower `concurrency`, "
                "or run again later: the replies so far are stored."
            )
        if not self._has_answered:
            commonest = max(FAILURES, key=last.count)
            remedy = f"{FAILURES[commonest]} After a change to the server, set `retry_failed`."
            raise DataError(f"None of {PATIENCE} replies was usable, most for: {commonest}. {remedy}")

    def _ask(self, missing: list[Page], bar: tqdm) -> None:
        """Ask side by side, as long as the worst case of the calls under way fits under the cap."""
        waiting, running, statuses = deque(missing), dict[Future, Page](), list[str]()
        width, cap = 1, self.max_tokens_total  # the first goes alone: it may show a wrong key or name
        with ThreadPoolExecutor(self.concurrency) as pool:
            while True:
                while waiting and len(running) < width:
                    if (
                        cap
                        and self.tokens + sum(map(self._most_tokens, [*running.values(), waiting[0]])) > cap
                    ):
                        break
                    running[pool.submit(self._fetch, waiting[0])] = waiting[0]
                    waiting.popleft()
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    page, reply = running.pop(future), future.result()
                    if reply == AGAIN:
                        waiting.appendleft(page)
                        continue
                    if isinstance(reply, Reply):
                        self._read(page, reply)
                        width = self.concurrency
                    else:
                        page.status = reply
                    statuses.append(page.status)
                    bar.update()
                self._check_hope(statuses)

    def notes(self, pages: pd.DataFrame) -> list[str]:
        """What is missing from these `pages`, and why."""
        n, notes = pages["status"].value_counts(), []
        if failed := [f"{status} {n[status]:,}" for status in FAILURES if status in n]:
            notes.append(f"Of {count(len(pages), 'page')}, these gave no labels: {', '.join(failed)}.")
        if "no reply" in n:
            notes.append(f"The server did not reply to {count(n['no reply'], 'page')}. Run again to ask.")
        if "not asked" in n:
            notes.append(
                f"It stopped at {self.tokens:,} tokens with {count(n['not asked'], 'page')} left, to stay "
                f"within `max_tokens_total` ({self.max_tokens_total:,}). Raise that and run again to go on."
            )
        return notes

    def __call__(self, batches: pd.DataFrame, rng: np.random.Generator | None = None) -> pd.DataFrame:
        shown = self._shown(batches)
        pages = self._pages(shown)
        if missing := [page for page in pages if page.status == "not asked"]:
            if isinstance(self._source, Server):
                self._source.connect()
            if self.progress:
                plan = self._estimate(pages)
                said = f"Asking {self.name}: {count(plan['calls'], 'call')}, about {plan['tokens']:,} tokens."
                print(said, f"{plan['stored']:,} stored.", file=sys.stderr, flush=True)
            with tqdm(total=len(missing), unit="call", mininterval=2, disable=not self.progress) as bar:
                self._ask(missing, bar)
        rows = [(len(page.texts), page.status, *page.tokens, page.counted) for page in pages]
        columns = ["items", "status", "prompt_tokens", "reply_tokens", "counted"]
        self.pages = pd.DataFrame(rows, pd.Index(shown["batch"].unique(), name="batch"), columns)
        answered = shown[shown["batch"].map(self.pages["status"]) == "answered"].reset_index(drop=True)
        labels = self.coding.coded(pd.Series([label for page in pages for label in page.labels], dtype="str"))
        judgments = answered.assign(label=labels.astype("int64") if tables.is_binary(labels) else labels)
        judgments.insert(1, "worker", self.name)
        judgments.attrs["notes"] = notes = self.notes(self.pages)
        if self.progress and notes:
            print(*notes, file=sys.stderr, flush=True)
        return judgments
