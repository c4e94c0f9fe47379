"""Notebook 01's panel: pick or upload files, say how to read them, see the result, and save that choice."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from ..markup import paragraph
from ..reading import LAYOUTS
from ..reading.containers import is_data_file
from ..reading.families import answer_columns
from ..tables import DataError, as_list
from .choice import NO_COLUMN, ROLES, Remembered, as_typed, roles_among
from .panel import Box
from .parameter_file import write_mapping
from .preview import Preview
from .settings import Given, Settings, inputs_among
from .showing import bring_into_view
from .upload import UPLOADS, Upload

MOST_VALUES_TICKED = 20  # among more, one types a name or a cut
MOST_COLUMNS_TICKED = 100
FOLDERS = (UPLOADS, Path(), Path(".."), Path("../data"))
FILES = {  # each list's label, and its button's
    "judgments_file": ("Crowd labels", "or upload a file, or several"),
    "gold_file": ("Gold, if separate", "or upload gold"),
    "items_file": ("Items, if separate", "or upload items"),
}
# The words that a list shows for a parameter's value.
SHOWN_AS = {
    "scale": {"rating": "ratings on a scale"},
    "dealt": {"random": "at random, within any groups"},
    "header": {"False": "answers, like the other rows"},
    "layout": {name: f"{name}: {words}" for name, words in LAYOUTS.items()},
}
# The layouts in which several columns hold answers, and what those columns are.
SEVERAL_ANSWERS = {LAYOUTS["wide"]: "Annotators", LAYOUTS["respondents"]: "Items"}
OTHERS: list[Any] = [  # each one's parameter, label, words for no value, and any options
    ("scale", "Answers are", "(detect)", ["rating", "classes"]),
    ("levels", "Words of a scale, in order", "such as low,medium,high"),
    ("blank", "An empty answer means", "no answer, or such as no"),
    ("missing", "Words for no answer", "the usual ones, or such as skip,-"),
    ("columns", "All named columns", "such as worker=rater,batch=page"),
    ("sheet", "Sheet", "its name, if there are several"),
    ("header", "The first row holds", "the columns' names", ["False"]),
    ("encoding", "Encoding", "detected, or such as cp1250"),
    ("dealt", "Items were put on pages", "(not known)", ["random"]),
]
# The styles of the controls.
WIDE = {"style": {"description_width": "13.5em"}, "layout": {"width": "40em"}}
NARROW = {"indent": False, "layout": {"width": "auto", "margin": "2px 1.5em 2px 0"}}
AS_A_LABEL = {"width": "13.5em", "display": "flex", "justify_content": "flex-end", "margin": "2px 10px 2px 0"}
AT_THE_SIDE = {"width": "16em", "margin": "2px"}


def _row(*controls: Any) -> Any:
    """Put controls side by side, wrapping to further lines if need be."""
    return widgets.HBox(controls, layout={"flex_flow": "row wrap"})


def _listed() -> list[str]:
    """List the data files near the notebooks, and the folders that may hold one for each annotator."""
    files = [path for folder in FOLDERS for path in folder.glob("*") if is_data_file(path.name)]
    folders = {*UPLOADS.glob("[!._]*/"), *Path().glob("[!._]*/")} - {UPLOADS, Path("labels")}
    return sorted(path.as_posix() for path in folders.union(files))


class Chooser(Box):
    """Notebook 01's panel, in which a user picks files and says how to read them.

    The controls are drawn again after every change. A change is saved at once, unless the reader has a
    question about the file. The controls then hold its suggestion, and nothing is saved until the user has
    confirmed what they show.

    Parameters
    ----------
    settings : Settings
        From `read_settings`. The choice is saved in the file that its `saved_choice` names.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bbias_helpers.workbook import Chooser, read_settings
    >>> _ = Path("job.csv").write_text("worker,item,label\\nw1,a,spam\\nw1,b,ham\\n")
    >>> Chooser(read_settings("01", {"judgments_file": "job.csv"}))
    Interactive panel: open this notebook in JupyterLab.
    >>> read_settings("06", {}).judgments_file
    'job.csv'
    """

    def __init__(self, settings: Settings) -> None:
        self.said = widgets.HTML().add_class("jp-RenderedHTMLCommon")  # styled as a cell's output is
        super().__init__([self.said])
        self.add_class("bbias-chooser")
        if not settings.saved_choice:
            self.said.value = paragraph("To choose here, set `saved_choice` to a file.")
            return
        self.file = Path(settings.saved_choice)
        self.chosen = inputs_among(settings.given)
        if self.chosen.keys() - settings.chosen:
            self._save(self.chosen)
        if settings.source and not settings.chosen:
            self.said.value = paragraph(
                f"The first cell names your data, and {self.file} passes it to the other notebooks. "
                "Clear its files to choose here."
            )
            return
        self.uploads = {
            name: Upload(
                partial(self.choose, name),
                self._refuse_upload,
                description=words,
                multiple=name == "judgments_file",
                layout=AT_THE_SIDE,
            )
            for name, (_, words) in FILES.items()
        }
        self.question = ""
        self.confirm = widgets.Button(description="Confirm", button_style="primary")
        self.confirm.on_click(self._confirm)
        self._draw(self.chosen)
        if not self.chosen:
            bring_into_view("start")  # the panel will grow downward

    def _save(self, chosen: Given) -> None:
        """Write these parameters to the file of the saved choice, and keep them as `chosen`."""
        write_mapping(chosen, self.file, f"In batch: bbias run -f {self.file}")
        self.chosen = chosen

    def choose(self, name: str, value: Any) -> None:
        """Set one parameter, or clear it with an empty `value`. Then save the choice and draw it."""
        self.said.value = paragraph("Reading…")
        shown = self.preview.settings
        if name == "judgments_file":
            shown = self.chosen
            self.question = ""
        try:
            remembered = Remembered(self.file)
            shown = remembered.changed(shown, name, value)
            status = ""
            if not self.question:
                remembered.save(shown)
                self._save(shown)
                status = paragraph(
                    "Run all cells again to use it below.", remembered.problem, lead=f"Saved in {self.file}."
                )
        except DataError as error:
            status = paragraph(str(error), lead="Not saved.")
        self._draw(shown, status)

    def _confirm(self, _button: Any) -> None:
        """Save what the controls show, with no parameter changed."""
        self.question = ""
        self.choose("", None)

    def _refuse_upload(self, reason: str) -> None:
        """Say why an upload was not kept, above the rows of the files that are still chosen."""
        self.said.value = paragraph(reason, lead="Not uploaded.") + self.preview.html

    def _control(self, name: str, label: str, unset: str, options: Iterable[str] | None = None) -> Any:
        """Make the control of one parameter: a list of its `options`, or without any a box to type in.

        `unset` is the words that stand for no value.
        """
        value = as_typed(self.shown.get(name, ""))
        if options is None:
            control = widgets.Text(value, placeholder=unset, continuous_update=False, **WIDE)
        else:
            listed = dict.fromkeys(filter(None, [*options, value]))
            pairs = [(SHOWN_AS.get(name, {}).get(option, option), option) for option in listed]
            control = widgets.Dropdown(options=[(unset, ""), *pairs], value=value, **WIDE)
        control.description = label
        control.observe(lambda change: self.choose(name, change.new), "value")
        return control

    def _file(self, name: str) -> Any:
        """Make the list of files for a parameter, beside its upload button."""
        return _row(self._control(name, FILES[name][0], "(none)", _listed()), self.uploads[name])

    def _ticks(self, name: str, label: str, options: list[str], ticked: list[str]) -> Any:
        """Make a tick box for each of the `options`, which together set one parameter to a list."""

        def changed(_change: Any) -> None:
            """Set the parameter to the options that are ticked now."""
            self.choose(name, [box.description for box in boxes if box.value])

        boxes = [widgets.Checkbox(option in ticked, description=option, **NARROW) for option in options]
        for box in boxes:
            box.observe(changed, "value")
        return _row(widgets.Label(label, layout=AS_A_LABEL), *boxes)

    def _answer(self) -> Any:
        """Make the control for `answer`. A pattern or a path into JSON is typed in a box beside it."""
        reading = self.preview.reading
        listed = self._control("answer", "Answer column", "(by its name)", reading.answers)
        if reading.layout in SEVERAL_ANSWERS:
            ticked = answer_columns(reading.columns, reading.answer)
            options = [name for name in reading.columns if name in (*ticked, *reading.unused)]
            if ticked and len(options) <= MOST_COLUMNS_TICKED:
                listed = self._ticks("answer", SEVERAL_ANSWERS[reading.layout], options, ticked)
        typed = widgets.Text(placeholder="or type A,B or a path", continuous_update=False, layout=AT_THE_SIDE)
        typed.observe(lambda change: self.choose("answer", change.new), "value")
        return _row(listed, typed)

    def _positive(self) -> Any:
        """Make the control for `positive`: a tick for each value, or else a box to type in."""
        values = sorted(self.preview.reading.classes)
        ticked = as_list(self.shown.get("positive"), values)
        if 0 < len(values) <= MOST_VALUES_TICKED and set(ticked) <= set(values):
            return self._ticks("positive", "These mean yes", values, ticked)
        return self._control("positive", "These mean yes", "such as spam, or a cut such as >=50")

    def _draw(self, settings: Given, status: str = "") -> None:
        """Read the files with these `settings`, and draw all controls anew. `status` is HTML to show."""
        self.preview = Preview(settings)
        self.question = self.preview.question or self.question
        self.shown = roles_among(self.preview.settings) | self.preview.settings
        if self.preview.question:
            status = ""  # the file is chosen, but cannot be used yet
        controls = [self._file("judgments_file"), self.said]
        if self.question:
            status += paragraph(self.question, lead="Check the rows below, and then press Confirm.")
            controls.insert(1, self.confirm)
        self.said.value = status + self.preview.html
        if "judgments_file" in settings:
            columns = [NO_COLUMN, *self.preview.reading.columns]
            # What says how to read the file stands above the rows, and so stays in place as they change.
            controls[1:1] = [
                self._control("layout", "Layout", "(by the header)", LAYOUTS),
                self._answer(),
                *(self._control(role, f"{role.title()} column", "(by its name)", columns) for role in ROLES),
                self._positive(),
            ]
            controls += [self._control(*control) for control in OTHERS]
            controls.append(self._file("gold_file"))
        controls.append(self._file("items_file"))
        if "items_file" in settings:
            controls.append(self._control("item_positive", "Gold that means yes", "such as spam"))
            controls.append(self._control("item_columns", "Items' columns", "such as group=post,gold=type"))
        self.children = controls
