"""A small job for a language model on the stand-in server, and some ways for that server to answer."""

import pandas as pd

import bbias_helpers as bb
from bbias_helpers.llm.trial_pages import shuffled_pages

from .stand_in import completion, texts_of

NOWHERE = "http://127.0.0.1:1/v1"  # the address in the fixtures' replies, at which any call fails
ITEMS = pd.DataFrame({"item": [f"i{n:02d}" for n in range(60)], "gold": [n % 3 == 0 for n in range(60)]})
ITEMS["text"] = ITEMS["item"] + ITEMS["gold"].map({True: " is spam", False: " is fine"})
BATCHES = ITEMS[["item"]].assign(batch=ITEMS.index // 3)


def model(items=ITEMS, **options):
    """A model at the default address, which the `server` fixture points at the stand-in."""
    return bb.LanguageModel(items, **{"question": "Is it spam?", "model": "m", "progress": False} | options)


def job_pages(items, size):
    """The batches that `label_everything` asks about first."""
    return shuffled_pages(items, [size], 1)


def label_everything(asked, items, size):
    """The judgments and the notes of labelling the items at one page size, with no trial."""
    labels = bb.PageSizeTrial(asked, items, sizes=[size]).label_all()
    return labels.judgments, labels.notes


def assert_right(judgments, n=60):
    assert len(judgments) == n
    assert (judgments["label"] == judgments["item"].map(ITEMS.set_index("item")["gold"])).all()


def on_page_of(item, answer):
    """An answer for the page that shows this item. Other pages are answered rightly."""
    return lambda request: (answer if item in str(texts_of(request)) else completion)(request)


def thinking(tokens):
    """The answer of a model whose thinking is counted in the total alone."""

    def answer(request):
        _, body = completion(request)
        usage = body["usage"]
        return 200, body | {"usage": usage | {"total_tokens": sum(usage.values()) + tokens}}

    return answer
