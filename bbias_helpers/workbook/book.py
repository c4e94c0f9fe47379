"""What every notebook starts with: its checked parameters, its inputs, and a way to show and save results."""

import base64
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display

from ..reading.writing import write_csv
from ..tables import DataError
from . import markup, parameters, plots
from .inputs import Inputs


def _check_injected(namespace: dict[str, Any]) -> None:
    """Check the cell that papermill injects, since papermill itself lets a misspelt name pass."""
    for declared, injected in pairwise(namespace.get("In", [])):
        if injected.startswith("# Parameters\n"):
            parameters.refuse_unknown(parameters.assigned(injected), parameters.assigned(declared))


class Workbook:
    """`Workbook("02", globals())` checks the notebook's parameters and puts them back in their own types.

    `data` holds the inputs. Whatever is shown through `say`, `answer`, `table` and `figure` also reaches the
    report, and with `output_dir` set, named tables and figures are saved there after the notebook's number.
    """

    def __init__(self, number: str, namespace: dict[str, Any]) -> None:
        _check_injected(namespace)
        self.parameters = parameters.checked(namespace)
        namespace.update(self.parameters)
        self.number, self.data = number, Inputs(self.parameters)

    def _show(self, html: str, text: str, **record: Any) -> None:
        display(
            {"text/html": html, "text/plain": text}, raw=True, metadata={"bbias": record} if record else None
        )

    def _file(self, folder: str, name: str) -> Path | None:
        if not self.parameters.get("output_dir"):
            return None
        path = Path(self.parameters["output_dir"], folder, f"{self.number}_{name}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DataError(
                f"Cannot write to {path.parent}: {error.strerror}. Choose another `output_dir`."
            ) from None
        return path

    def _simulated(self, simulated: bool | str) -> str:
        """The stamp for an output. Text names the part that is simulated, such as "crowd"."""
        if self.data.simulated or simulated is True:
            return "simulated data"
        return f"simulated {simulated}" if simulated else ""

    def say(self, *sentences: str) -> None:
        for sentence in sentences:
            self._show(markup.paragraph(sentence), sentence)

    def answer(self, lead: str, text: str = "", *, simulated: bool | str = False) -> None:
        """The notebook's answer in plain words, which the report repeats at its top."""
        if stamp := self._simulated(simulated):
            text = f"{text} ({stamp.capitalize()}.)".strip()
        self._show(markup.paragraph(text, lead=lead), f"{lead} {text}", answer=True)

    def ready(self, lacking: str | None, *, whole: bool = False) -> bool:
        """True if nothing is `lacking`. Else say why the section, or the `whole` notebook, is skipped."""
        if lacking:
            self._show(
                markup.paragraph(lacking, lead="Skipped."), f"Skipped. {lacking}", answer=whole, skipped=whole
            )
        return not lacking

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
    ) -> None:
        """Show the first `most` rows, and save them all as `name`. With `most=0` they are only saved."""
        frame, stamp, record = pd.DataFrame(frame), self._simulated(simulated), {}
        if name and (path := self._file("tables", f"{name}.csv")):
            saved = frame.reset_index() if any(frame.index.names) else frame
            write_csv(saved.assign(source=stamp) if stamp and "source" not in saved else saved, path)
            record["file"] = f"tables/{path.name}"
        if not most:
            self._show("", caption, **record)
            return
        asides = [stamp, f"first {most} of {len(frame):,} rows" * (len(frame) > most)]
        caption += f" ({'; '.join(filter(None, asides))})" * any(asides)
        shown = markup.cells(frame.head(most), digits)
        text = "\n".join(
            [caption, *(" | ".join(map(str, row)) for row in [shown.columns, *shown.to_numpy()])]
        )
        self._show(markup.table(shown, caption.strip(), mark_last=mark_last), text, **record)

    def figure(self, name: str, axes: Any, *, simulated: bool | str = False) -> None:
        """Show the figure that holds `axes`, and save it as `name`."""
        image, record = plots.png(axes, self._simulated(simulated)), {}
        if path := self._file("figures", f"{name}.png"):
            path.write_bytes(image)
            record["file"] = f"figures/{path.name}"
        data = {
            "image/png": base64.b64encode(image).decode(),
            "text/plain": f"Figure: {name.replace('_', ' ')}",
        }
        display(data, raw=True, metadata={"bbias": record} if record else None)
