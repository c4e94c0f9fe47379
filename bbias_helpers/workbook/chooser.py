"""Notebook 01's panel: pick or upload a file, say which answer means yes, and save that choice."""

from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import pandas as pd

from .. import markup
from ..reading import read_judgments
from ..reading.containers import is_data_file
from ..reading.labels import as_list
from ..tables import MAX_JUDGED_CLASSES, DataError, cut_of
from .answers import loaded
from .inputs import Inputs
from .notebook import Settings
from .panel import Box
from .parameter_file import save_choice
from .parameters import DESCRIBING, EVERY, SOURCES, checked, inputs_among
from .showing import bring_into_view

UPLOADS = Path("uploads")
MOST_NUMBERS_TICKED = 11  # a longer scale takes a cut
FOLDERS = (UPLOADS, Path(), Path(".."), Path("../data"))
# What a new value of each parameter makes meaningless.
RESETS = DESCRIBING | {"answer": ("positive", "scale"), "positive": ("scale",), "scale": ("positive",)}
RESETS["judgments_file"] += ("scale", "dealt")
SHOWN_AS = {"scale": {"rating": "ratings on a scale"}, "dealt": {"random": "at random, within any groups"}}
WIDE = {"style": {"description_width": "12em"}, "layout": {"width": "40em"}}
NARROW = {"indent": False, "layout": {"width": "auto", "margin": "2px 0 2px 1.5em"}}


def answer_columns(path: Any, encoding: str | None = None) -> list[str]:
    """What `answer` may be: the names that the source's layout offers when asked for one that it lacks."""
    try:
        read_judgments(path, answer="\0", encoding=encoding)
    except DataError as error:
        return [name for name in error.choices if not name.startswith(("_", "!", "ASSIGNMENT:", "HINT:"))]
    return []


def answer_values(path: Any, **options: Any) -> list[str]:
    """What `positive` may be, under `read_judgments`'s other options."""
    options.update(positive=None, gold=None)
    labels = read_judgments(path, **options)["label"]
    return sorted({part for label in labels.astype(str).unique() for part in label.split("|")})


class Chooser(Box):
    """Each change is saved at once, and the controls are drawn again from what is `chosen`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.add_class("bbias-chooser")
        self.chosen, self.file = inputs_among(vars(settings)), Path(settings.saved_choice or "")
        if not settings.saved_choice:
            self.children = [widgets.HTML(markup.paragraph("To choose here, set `saved_choice` to a file."))]
            return
        if self.chosen.keys() - settings.chosen.keys():
            save_choice(self.chosen, self.file)
        if self.chosen.keys() & {*SOURCES} and not settings.chosen:
            said = f"The first cell names your data, and {self.file} passes it to the other notebooks."
            self.children = [widgets.HTML(markup.paragraph(f"{said} Clear its files to choose here."))]
        else:
            self._draw()
        if not self.chosen:
            bring_into_view()

    def choose(self, name: str, value: Any) -> None:
        stale = [name, *RESETS.get(name, ())]
        chosen = {kept: setting for kept, setting in self.chosen.items() if kept not in stale}
        try:
            self.chosen = inputs_among(checked(chosen | {name: value or None}, EVERY))
            save_choice(self.chosen, self.file)
            said = markup.paragraph("Run all cells again to see it below.", lead="Saved.")
        except (DataError, OSError) as error:
            said = markup.paragraph(str(error), lead="Not saved.")
        self._draw()
        self.children[-1].value += said

    def _upload(self, change: Any) -> None:
        (file,) = change.new
        UPLOADS.mkdir(exist_ok=True)
        path = UPLOADS / Path(file.name).name
        while path.exists() and path.read_bytes() != file.content:
            path = path.with_name(f"new_{path.name}")
        path.write_bytes(file.content)
        self.choose("judgments_file", path.as_posix())

    def _tick(self, value: str, change: Any) -> None:
        others = [one for one in as_list(self.chosen.get("positive"), [value]) if one != value]
        self.choose("positive", [*others, value] if change.new else others)

    def _control(self, name: str, label: str, unset: str, options: list[str] | None = None) -> Any:
        """A list of `options` with `unset` on top, or without options a box to type in."""
        value = self.chosen.get(name, "")
        if options is None:
            control = widgets.Text(str(value), placeholder=unset, continuous_update=False, **WIDE)
        else:
            listed = {unset: ""} | {
                SHOWN_AS.get(name, {}).get(str(option), str(option)): option
                for option in [*options, value]
                if option
            }
            control = widgets.Dropdown(options=listed, value=value, **WIDE)
        control.description = label
        control.observe(lambda change: self.choose(name, change.new), "value")
        return control

    def _ticks(self, values: list[str]) -> Any:
        numbers = pd.to_numeric(pd.Series(values), errors="coerce").notna().all()
        if numbers and (len(values) > MOST_NUMBERS_TICKED or cut_of(self.chosen.get("positive"))):
            return self._control("positive", "These mean yes", "a cut such as >=50, or nothing")
        if len(values) > MAX_JUDGED_CLASSES:
            raise DataError(f"That column has {len(values):,} different values. Choose the workers' answer.")
        ticked, boxes = as_list(self.chosen.get("positive"), values), []
        for value in values:
            boxes.append(widgets.Checkbox(value in ticked, description=value, **NARROW))
            boxes[-1].observe(partial(self._tick, value), "value")
        return widgets.HBox([widgets.Label("These mean yes:"), *boxes], layout={"flex_flow": "row wrap"})

    def _draw(self) -> None:
        found = (path for folder in FOLDERS for path in sorted(folder.glob("*")))
        files = [path.as_posix() for path in found if is_data_file(path.name)]
        upload = widgets.FileUpload(description="or upload a file, up to 10 MB", layout={"width": "20em"})
        upload.observe(self._upload, "value")
        controls = [self._control("judgments_file", "Crowd labels", "(none)", files), upload]
        said = markup.paragraph("With no file, the notebooks run on the simulated example.")
        try:
            data = Inputs(self.chosen)
            if source := self.chosen.get("judgments_file"):
                controls.append(self._control("gold_file", "Gold, if separate", "(none)", files))
                controls.append(self._control("columns", "Other columns", "such as worker=rater,text=body"))
                controls.append(self._control("encoding", "Encoding", "detected, or such as cp1250"))
                offered = answer_columns(source, self.chosen.get("encoding"))
                controls.append(self._control("answer", "Answer column", "(detect)", offered))
                controls.append(self._ticks(answer_values(source, **data.options)))
                controls.append(self._control("scale", "Answers are", "(detect)", ["rating", "classes"]))
                controls.append(self._control("dealt", "Items were put on pages", "(not known)", ["random"]))
            if not data.simulated:
                notes = markup.Note(f"This choice is kept in {self.file}.", *data.notes(), data.about_scale())
                said = loaded(data.rows, data.items)._repr_html_() + notes._repr_html_()
        except DataError as error:
            said = markup.paragraph(str(error), lead="Not read yet.")
        controls.append(self._control("items_file", "Items, if separate", "(none)", files))
        if "items_file" in self.chosen:
            controls.append(self._control("item_positive", "Gold that means yes", "such as spam"))
            controls.append(self._control("item_columns", "Items' columns", "such as group=post,gold=type"))
        self.children = [*controls, widgets.HTML(said)]
