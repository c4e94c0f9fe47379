"""Label a campaign's batches in the notebook, a page at a time."""

from collections.abc import Callable
from html import escape
from typing import Any

import ipywidgets as widgets
import pandas as pd

from ..campaign.campaign import Campaign
from ..campaign.outgoing import shown_text
from ..tables import DataError, count
from .widgets import show

_ITEM = '<div style="white-space:pre-wrap; overflow-wrap:anywhere; line-height:1.4; margin-top:1em">{}</div>'
_STYLE = (
    "<style>.bbias-labelling .widget-radio label {margin-right: 1.5em}"
    ".bbias-labelling .widget-radio > div {flex-wrap: wrap}</style>"
)


def pages_for(campaign: Campaign, worker: str) -> pd.DataFrame:
    """The batches that are out and short of votes, and that this worker has neither answered nor skipped.

    Nobody is shown a paired experiment's focal item a second time.
    """
    answers, out = campaign.answers().query("status != 'blank'"), campaign.out()
    got = answers.query("status == 'kept'").groupby(["batch", "item"]).size().rename("got")
    short = out.join(got, on=["batch", "item"])["got"].fillna(0) < out["votes"]
    wanted = set(out["batch"][short]) - set(answers["batch"][answers["worker"] == worker])
    if "focal" in out:
        sent = campaign.batches()
        met = sent[sent["batch"].isin(answers["batch"][answers["worker"] == worker])]
        again = out["item"].isin(met["item"][met["focal"]]) | (out["focal"] & out["item"].isin(met["item"]))
        wanted -= set(out["batch"][again])
    return out[out["batch"].isin(wanted)]


class LabellingWidget(widgets.VBox):
    """Shows a worker the next page and saves it to the campaign. Nothing is chosen beforehand."""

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
        show(self.add_class("bbias-labelling"), "Labelling widget: open this notebook in JupyterLab.")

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
        children = [widgets.HTML(f"{_STYLE}<b>{escape(settings.question)}</b>")] if self.batch else []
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
