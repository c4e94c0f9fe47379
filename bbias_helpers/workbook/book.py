"""What every notebook starts with: its checked parameters, its inputs, and a way to show and save results."""

import base64
import zlib
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython
from IPython.display import display

from .. import markup
from ..audit import PageEffects
from ..reading.table import naming
from ..reading.writing import write_csv
from ..tables import DataError
from . import parameters, plots, widgets
from .inputs import Inputs, run_folder
from .parameter_file import CHOICE, read_parameters


class Stop(Exception):
    """Ends Run All. It goes by the one name that papermill takes for a clean stop."""

    def _render_traceback_(self) -> list[str]:
        return ["The notebook stops here."]


Stop.__name__ = "SystemExit"


def _show_a_stop(result: Any) -> None:
    if result and isinstance(result.error_in_exec, Stop | DataError):
        widgets.bring_into_view()


def _check_injected(namespace: dict[str, Any]) -> None:
    """Check the cell that papermill injects, since papermill itself lets a misspelt name pass."""
    for declared, injected in pairwise(namespace.get("In", [])):
        if injected.startswith("# Parameters\n"):
            parameters.refuse_unknown(parameters.assigned(injected), parameters.assigned(declared))


class Workbook:
    """`Workbook.open("02", globals())` checks a notebook's parameters and puts them back in their own types.

    `data` holds the inputs. Whatever is shown through `say`, `answer`, `table` and `figure` also reaches the
    report, and with `output_dir` set, named tables and figures are saved there after the notebook's number.
    """

    def __init__(self, number: str, namespace: dict[str, Any], chosen: dict[str, Any] | None = None) -> None:
        _check_injected(namespace)
        self.chosen = {name: value for name, value in (chosen or {}).items() if namespace.get(name) is None}
        self.parameters = parameters.checked(namespace | self.chosen, parameters.ours(namespace))
        namespace.update({name: value for name, value in self.parameters.items() if name not in self.chosen})
        self.number, self.data = number, Inputs(self.parameters)

    @classmethod
    def open(cls, number: str, namespace: dict[str, Any]) -> "Workbook":
        """Name the input: the notebook's own, else the one chosen in notebook 01, else the example."""
        if get_ipython() and not run_folder():
            get_ipython().events.register("post_run_cell", _show_a_stop)
        own = any(namespace.get(name) for name in parameters.SOURCES)
        saved = {} if own or run_folder() or not CHOICE.is_file() else read_parameters(CHOICE)
        with naming(str(CHOICE)):
            parameters.checked(saved)
        book = cls(number, namespace, parameters.inputs_among(saved))
        lead = "Your data, as chosen in notebook 01:" if book.chosen else "Your data:"
        if book.data.simulated:
            book.say("No input was given, so this is the simulated example. Choose yours in notebook 01.")
        else:
            book.say(f"{lead} {book.data.description()}.")
        return book

    def _show(self, content: dict[str, str], **record: Any) -> None:
        display(content, raw=True, metadata={"bbias": record} if record else None)

    def _say(self, text: str, lead: str = "", **record: Any) -> None:
        html, plain = markup.paragraph(text, lead=lead), f"{lead} {text}".strip()
        self._show({"text/html": html, "text/plain": plain}, **record)

    def _writable(self, path: Path) -> Path:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        except OSError as error:
            raise DataError(f"Cannot write {path}: {error.strerror}. Close it or check its folder.") from None
        return path

    def _stamp(self, simulated: bool | str) -> str:
        """What marks an output as simulated. Text names the part that is, such as "crowd"."""
        if self.data.simulated or simulated is True:
            return "simulated data"
        return f"simulated {simulated}" if simulated else ""

    def say(self, *sentences: str) -> None:
        for sentence in filter(None, sentences):
            self._say(sentence)

    def answer(self, lead: str, text: str = "", *, simulated: bool | str = False, **record: Any) -> None:
        """The notebook's answer in plain words, which the report repeats at its top."""
        if not self.data.simulated:
            text += f" This is for {self.data.name()}."
        if stamp := self._stamp(simulated):
            text += f" ({stamp.capitalize()}.)"
        self._say(text.strip(), lead, answer=True, **record)

    def decision(self, found: PageEffects) -> None:
        """The audit's answer, harm and advice, with which the report opens."""
        lead = f"Verdict: {found.verdict}. {found.headline}"
        stamp = f"({self._stamp(False).capitalize()}.)" if self.data.simulated else ""
        html = markup.paragraph(stamp, lead=lead) + markup.steps(found.findings, numbered=False)
        plain = " ".join([lead, *found.findings, stamp]).strip()
        self._show({"text/html": html, "text/plain": plain}, answer=True, opening="finding")
        if found.cost:
            self._say(found.cost, "The cost.", answer=True, opening="advice")
        html = markup.paragraph("", lead="What to do.") + markup.steps(found.advice)
        plain = "\n    ".join(f"{number}. {step}" for number, step in enumerate(found.advice, 1))
        self._show({"text/html": html, "text/plain": plain}, answer=True, opening="advice")
        if not self.data.simulated:
            self._say(f"This is for {self.data.name()}.", answer=True)

    def ready(self, lacking: str | None, *, whole: bool = False) -> bool:
        """True if nothing is `lacking`. Else say why the section, or the `whole` notebook, is skipped."""
        if lacking:
            self._say(lacking, "Skipped.", answer=whole, skipped=whole)
        return not lacking

    def require(self, purpose: str, *, so_far: Callable[[], tuple[str, str]] | None = None) -> None:
        """Read the input, and stop if it lacks something for `purpose`: with the answer `so_far`, if any."""
        if not self.ready(self.data.lacks(purpose), whole=so_far is None):
            if so_far:
                self.answer(*so_far())
            raise Stop

    def attempt(self, analysis: Callable[..., pd.DataFrame], *arguments: Any, **options: Any) -> pd.DataFrame:
        """The table of an analysis that not every job allows. If it refuses, an empty one that says why."""
        try:
            return analysis(*arguments, **options)
        except DataError as refusal:
            empty = pd.DataFrame()
            empty.attrs["explanation"] = str(refusal)
            return empty

    def table(
        self,
        name: str | None,
        frame: pd.DataFrame | pd.Series,
        caption: str = "",
        *,
        digits: int = 2,
        most: int = 20,
        simulated: bool | str = False,
        mark_last: bool = False,
        empty: str = "",
    ) -> None:
        """Show the first `most` rows, and save them all as `name`. With no rows, say `empty` instead."""
        if frame.empty:
            return self.say(frame.attrs.get("explanation", empty))
        frame, stamp, record = pd.DataFrame(frame), self._stamp(simulated), {}
        if name and (folder := self.parameters.get("output_dir")):
            record["file"] = f"tables/{self.number}_{name}.csv"
            self._write(frame, Path(folder, record["file"]), stamp)
        if not most:
            return self._show({"text/html": "", "text/plain": caption}, **record)
        asides = [stamp] if stamp else []
        if len(frame) > most:
            asides.append(f"first {most} of {len(frame):,} rows")
        if asides:
            caption += f" ({'; '.join(asides)})"
        shown = markup.cells(frame.head(most), digits)
        lines = [caption, *(" | ".join(map(str, row)) for row in [shown.columns, *shown.to_numpy()])]
        html = markup.table(shown, caption.strip(), mark_last=mark_last)
        self._show({"text/html": html, "text/plain": "\n".join(lines)}, **record)

    def _write(self, frame: pd.DataFrame, path: Path, stamp: str) -> None:
        saved = frame.reset_index() if any(frame.index.names) else frame
        if stamp and "source" not in saved:
            saved = saved.assign(source=stamp)
        write_csv(saved, self._writable(path))

    def download(self, name: str, frame: pd.DataFrame) -> markup.Link | None:
        """Save a table that has columns, and link to it. Without an `output_dir` it goes to `labels/`."""
        if frame.columns.empty:
            return None
        # The checksum keeps apart two files of one name, and two questions in one file.
        checksum = zlib.crc32(self.data.description().encode())
        path = Path("labels", f"{Path(self.data.name()).stem}_{name}_{checksum:08x}.csv")
        if folder := self.parameters.get("output_dir"):
            path = Path(folder, "tables", f"{self.number}_{name}.csv")
        self._write(frame, path, self._stamp(False))
        # `bbias run` puts the executed notebooks beside the tables.
        return markup.Link(f"../tables/{path.name}" if folder and run_folder() else path.as_posix())

    def figure(self, name: str, axes: Any, *, simulated: bool | str = False, opening: bool = False) -> None:
        """Show the figure that holds `axes`, and save it as `name`. With nothing drawn, `axes` is None.

        An `opening` figure also stands at the top of the report.
        """
        if axes is None:
            return
        image = plots.png(axes, self._stamp(simulated), dpi=150 if opening else 100)
        record = {"opening": "figure"} if opening else {}
        if folder := self.parameters.get("output_dir"):
            record["file"] = f"figures/{self.number}_{name}.png"
            self._writable(Path(folder, record["file"])).write_bytes(image)
        description = f"Figure: {name.replace('_', ' ')}"
        self._show({"image/png": base64.b64encode(image).decode(), "text/plain": description}, **record)

    def panel(
        self, view: widgets.View, *, slow: bool = False, simulated: bool | str = False, **controls: Any
    ) -> None:
        """Show a `widgets.Panel`. Under `bbias run` nobody can move it, so it is not computed."""
        if run_folder():
            self._show({"text/plain": widgets.PLACEHOLDER})
        else:
            widgets.Panel(view, slow=slow, stamp=self._stamp(simulated), **controls).show()
