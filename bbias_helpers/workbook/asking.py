"""A language model from a notebook's settings, and the user's agreement to what it will cost.

A `Quote` is an estimate of the calls that a job would make, and of their cost. The model's budget is held, so
that it can send nothing, until the user has accepted one.
"""

import json
import sys
from typing import Any

from IPython import get_ipython

from ..llm import LanguageModel, Quote
from ..llm.choices import choices_for, with_coded_gold
from ..llm.item_files import as_text, read_examples, read_fields
from ..simulation import simulated_model
from ..tables import DataError
from .data import Data
from .settings import ModelOptions
from .showing import bring_into_view

EXAMPLE_QUESTION = "Is this simulated comment inappropriate?"


def _someone_can_answer() -> bool:
    """Say whether the cell was run from a front end such as JupyterLab, and not in batch."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent().get("content", {}).get("allow_stdin"))


class ModelSetup:
    """The model that the settings name, or in the example a simulated one. It sends nothing until `agreed`.

    Parameters
    ----------
    data : Data
        From `load`.
    campaign : Campaign, optional
        Whose question, classes and items the model takes.

    Attributes
    ----------
    model : LanguageModel
        The model, which is held back from sending.
    items : DataFrame
        The items, with `gold` in the coding of the model's labels.

    Examples
    --------
    With `dry_run`, the quote is never agreed to, so nothing is sent.

    >>> from pathlib import Path
    >>> import bbias_helpers as bb
    >>> from bbias_helpers.workbook import ModelSetup, load, read_settings
    >>> _ = Path("texts.csv").write_text("item,text\\na,win a prize\\nb,nice post\\n")
    >>> given = {"items_file": "texts.csv", "question": "Is it spam?", "dry_run": True}
    >>> given["model"] = lambda texts: ["win" in text for text in texts]
    >>> setup = ModelSetup(load(read_settings("08", given)))
    >>> setup.agreed(setup.model.quote(bb.random_batches(setup.items, k=2, n_batches=1)))
    False
    """

    def __init__(self, data: Data, campaign: Any = None) -> None:
        self.data = data
        self.items = data.items
        settings = data.settings
        if data.simulated:
            self.items = self.items.drop_duplicates("text")
            self.model = LanguageModel(
                self.items,
                question=EXAMPLE_QUESTION,
                model=simulated_model(self.items, seed=settings.seed),
                max_tokens_total=settings.max_tokens_total,
                progress=False,
            )
        elif campaign:
            stored = campaign.settings
            if stored.question == type(stored).question and not (settings.instructions or settings.prompt):
                raise DataError("This campaign has no `question` for the model. Set `instructions` to one.")
            self._build(campaign.items, stored.question, stored.classes)
        else:
            shown = self.items
            if settings.fields:
                fields = read_fields(
                    settings.items_file, settings.fields, settings.item_columns, settings.encoding
                )
                shown = fields.assign(item=fields.index)
                self.items = self.items.assign(text=self.items["item"].map(as_text(fields)))
            choices = choices_for(self.items, settings.classes, settings.scale, settings.accepted_loss)
            examples = self._build(shown, settings.question, *choices)
            self.items = with_coded_gold(self.items, self.model, settings.item_positive, examples["text"])

    def _build(self, items: Any, question: str | None, classes: list[str], scale: str | None = None) -> Any:
        """Make the `model` for these items and this question, and return its table of worked examples."""
        settings = self.data.settings
        examples = read_examples(
            settings.examples_file, classes, settings.fields, settings.item_positive, settings.encoding
        )
        self.model = LanguageModel(
            items,
            question=question,
            classes=classes,
            scale=scale,
            fields=settings.fields,
            examples=examples[["shown", "gold"]].to_numpy().tolist(),
            request_fields=json.loads(settings.request_fields or "{}"),
            **settings.keywords(ModelOptions),
        )
        self.model.budget.hold()
        return examples

    def agreed(self, quote: Quote) -> bool:
        """Ask the user to agree to a cost, unless `dry_run` has answered or the run is in batch.

        Parameters
        ----------
        quote : Quote
            What the model would send, and its cost.

        Returns
        -------
        bool
            Whether the model may now send.
        """
        dry_run = self.data.settings.dry_run
        if quote.calls and not (dry_run or self.data.simulated):
            if dry_run is None and _someone_can_answer():
                bring_into_view()
                reply = input(f"{quote}\nType yes to send, or press Enter to stop: ")
                dry_run = reply.strip().lower() not in ("yes", "y")
            else:
                print(quote, file=sys.stderr, flush=True)
        if dry_run:
            return False
        quote.accept()
        if get_ipython():
            get_ipython().set_custom_exc((KeyboardInterrupt,), self._say_what_was_spent)
        return True

    def _say_what_was_spent(self, *_error: Any, **_options: Any) -> None:
        """Print what was spent, in place of an interrupt's traceback."""
        print(f"\nInterrupted. {self.model.job.calls.about_stop()}", file=sys.stderr, flush=True)
