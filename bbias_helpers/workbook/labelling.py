"""Labelling controls that a program can drive. People get `LabellingPage`, through `show`."""

from collections.abc import Callable
from html import escape
from typing import Any

import ipywidgets as widgets

from ..campaign.campaign import Campaign
from ..campaign.desk import pages_for
from ..campaign.outgoing import shown_text
from ..tables import DataError, count
from .labelling_page import LabellingPage

_ITEM = '<div style="white-space:pre-wrap; overflow-wrap:anywhere; line-height:1.4; margin-top:1em">{}</div>'


class LabellingWidget(widgets.VBox):
    """One worker's next page, saved to the campaign. Every browser would share these controls."""

    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.batch = campaign, ""
        self.visited: list[str] = []
        self.choices: list[widgets.RadioButtons] = []
        self.worker = widgets.Text(description="Your name", continuous_update=False)
        self.page, self.message = widgets.VBox(), widgets.HTML()
        self.save = widgets.Button(description="Save page", button_style="primary", disabled=True)
        self.skip = widgets.Button(description="Skip", disabled=True)
        self.back = widgets.Button(description="Back", disabled=True)
        self.worker.observe(self._handler(self._begin), "value")
        self.save.on_click(self._handler(self._save))
        self.skip.on_click(self._handler(lambda: self._store(None)))
        self.back.on_click(self._handler(lambda: self._turn(self.visited.pop())))
        self.message.value = "Type your name and press Enter."
        buttons = widgets.HBox([self.save, self.skip, self.back])
        super().__init__([self.worker, self.page, buttons, self.message])

    def show(self) -> None:
        LabellingPage(self.campaign).show()

    def _handler(self, action: Callable[[], None]) -> Callable[[Any], None]:
        """JupyterLab hides a callback's error, so it is shown here."""

        def handle(_: Any) -> None:
            try:
                action()
            except Exception as error:
                self.message.value = f"<b>That did not work.</b> {escape(str(error))}"
                if not isinstance(error, DataError):
                    raise

        return handle

    def _begin(self) -> None:
        self.visited.clear()
        self._turn()

    def _save(self) -> None:
        labels = [choice.value for choice in self.choices]
        if None in labels:
            self.message.value = f"Not saved yet: item {labels.index(None) + 1} needs a label."
        else:
            self._store(labels)

    def _store(self, labels: list[str] | None) -> None:
        self.campaign.save_page(self.batch, self.worker.value, labels)
        self.visited.append(self.batch)
        self._turn(done="Saved. " if labels else "Skipped. ")

    def _turn(self, batch: str = "", done: str = "") -> None:
        name, settings = self.worker.value.strip(), self.campaign.settings
        left = pages_for(self.campaign, name)
        self.batch = batch or (next(iter(left["batch"]), "") if name else "")
        sent = self.campaign.batches()
        texts = shown_text(sent[sent["batch"] == self.batch])
        looks = {"options": settings.classes, "value": None, "orientation": "horizontal"}
        self.choices = [widgets.RadioButtons(**looks) for _ in texts]
        children = [widgets.HTML(f"<b>{escape(settings.question)}</b>")] if self.batch else []
        for number, (text, choice) in enumerate(zip(texts, self.choices, strict=True), 1):
            children += [widgets.HTML(_ITEM.format(f"{number}. {escape(text)}")), choice]
        old, self.page.children = self.page.children, children
        for widget in old:
            widget.close()
        self.save.disabled = self.skip.disabled = not self.batch
        self.back.disabled = not self.visited
        if not name:
            self.message.value = "Type your name and press Enter."
        elif batch:
            self.message.value = "Saving this page again replaces your earlier answers to it."
        elif self.batch:
            self.message.value = f"{done}{count(left['batch'].nunique(), 'page')} left for you."
        else:
            self.message.value = f"{done}No page is left for you. Run the notebook again for the next round."
