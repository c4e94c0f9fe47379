"""One self-contained HTML page from executed notebooks: the verdict, the other answers, then the detail.

Where no pages are recorded, notebook 06's overview stands in place of the verdict.
A cell's tags say where it goes: see `TAGS`. Equations become MathML, so the page needs no script.
"""

from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import mistune
import numpy as np
from latex2mathml.converter import convert

from ..audit.wording import NO_PAGES
from ..workbook.parameters import SOURCES

TAGS = {
    "lab-only": "is not run or shown: small teaching cases, panels and pointers",
    "not-in-report": "is run, and not shown",
    "answer": "is also shown among the answers at the top, and printed by the command",
    "verdict": "opens the report",
    "paper-figure": "follows the verdict, in the example's report",
}
LAB_ONLY, NOT_IN_REPORT, ANSWER, VERDICT, PAPER_FIGURE = TAGS
OVERVIEW = "overview"  # the mark of an output that opens the report if no verdict can
ANSWER_ORDER = ("02", "08", "03", "06", "09", "04", "07", "05", "01")
FILES = {
    "tables/06_labels.csv": "your labels",
    "tables/08_labels.csv": "the model's labels",
    "tables/06_check_sample.csv": "the items to check",
    "tables/08_check_sample.csv": "the model's items to check",
    "tables/06_ask_again.csv": "the items most worth another vote",
    "tables/02_trial.csv": "the trial's pages",
}
FACTS = {"parameters": "parameter given", "sha256": "input file (SHA-256)", "versions": "version of"}


class Prose(mistune.HTMLRenderer):
    """Markdown whose HTML stays text, and whose equations are typeset."""

    def inline_math(self, text: str, display: str = "inline") -> str:
        # A formula is the notebook's own text, but \text{} would carry its tags into the page.
        return convert(text.replace("<", r"\lt ").replace(">", r"\gt "), display=display)

    def block_math(self, text: str) -> str:
        return f'<div class="equation">{self.inline_math(text, "block")}</div>'


class Chapter(NamedTuple):
    """One notebook, as the template takes it. All but `name`, `title` and `skipped` is HTML."""

    name: str
    title: str
    skipped: bool
    answer: str
    opening: list[str]
    figures: list[str]
    body: str


def _record(output: Any) -> dict[str, Any]:
    return output.get("metadata", {}).get("bbias", {})


def _cells(notebook: Any) -> list[Any]:
    """The cells that the report shows, up to where the notebook stopped for want of an input."""
    cells = []
    for cell in notebook.cells:
        if not {LAB_ONLY, NOT_IN_REPORT} & {*cell.metadata.get("tags", [])}:
            cells.append(cell)
        if cell.metadata.get("papermill", {}).get("exception"):
            break
    return cells


def _marked(notebook: Any, mark: str) -> list[Any]:
    """The outputs of cells with this tag, and those that a stop marked so itself."""
    return [
        output
        for cell in _cells(notebook)
        for output in cell.get("outputs", [])
        if "data" in output and (mark in cell.metadata.get("tags", []) or _record(output).get(mark))
    ]


def saved_files(notebook: Any) -> list[str]:
    """What an executed notebook saved, from its output folder."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [str(name) for output in outputs for name in np.ravel(_record(output).get("file", []))]


def _answers(notebook: Any) -> list[Any]:
    return _marked(notebook, "skipped") or _marked(notebook, ANSWER)


def answer_texts(notebook: Any) -> list[str]:
    """An executed notebook's answer, as plain lines."""
    return [line for output in _answers(notebook) for line in output.data["text/plain"].splitlines()]


def _html(output: Any) -> str:
    data = output.get("data", {"text/plain": output.get("text", "")})
    if "application/vnd.jupyter.widget-view+json" in data or not data.get("text/plain", "").strip():
        return ""
    if "image/png" in data:
        description, image = escape(data["text/plain"]), data["image/png"].strip()
        return f'<img alt="{description}" src="data:image/png;base64,{image}">'
    if files := _record(output).get("file"):
        links = ", ".join(f'<a href="{escape(name)}">{escape(name)}</a>' for name in files)
        return f'<p class="files">Saved as {links}.</p>'
    return data.get("text/html") or f"<pre>{escape(data['text/plain'])}</pre>"


def _paper_figures(notebook: Any, markdown: Any) -> list[str]:
    """Each, under the last heading before it."""
    figures, heading = [], ""
    for cell in _cells(notebook):
        if cell.cell_type == "markdown":
            heading = [heading, *(line for line in cell.source.splitlines() if line.startswith("#"))][-1]
        elif PAPER_FIGURE in cell.metadata.get("tags", []) and cell.outputs:
            title = markdown(f"### {heading.lstrip('# ')}") if heading else ""
            figures.append(title + "".join(map(_html, cell.outputs)))
            heading = ""  # a caption that follows goes under the same one
    return figures


def title_of(notebook: Any) -> str:
    """A notebook's first heading."""
    texts = [cell.source for cell in notebook.cells if cell.cell_type == "markdown" and cell.source.strip()]
    return texts[0].splitlines()[0].lstrip("# ") if texts else "Notebook"


def _chapter(name: str, notebook: Any, opening: str) -> Chapter:
    markdown: Any = mistune.create_markdown(renderer=Prose(escape=True), plugins=["table", "math"])
    parts = []
    for cell in _cells(notebook):
        html = (
            markdown(cell.source)
            if cell.cell_type == "markdown"
            else "".join(map(_html, cell.get("outputs", [])))
        )
        parts.append(f'<div class="answer">{html}</div>' if ANSWER in cell.metadata.get("tags", []) else html)
    return Chapter(
        name,
        title=title_of(notebook),
        skipped=bool(_marked(notebook, "skipped")),
        answer="".join(map(_html, _answers(notebook))),
        opening=[_html(output) for output in _marked(notebook, opening)],
        figures=_paper_figures(notebook, markdown),
        body="".join(parts),
    )


def page(template: str, record: dict[str, Any], **values: Any) -> str:
    """Fill one of this folder's templates with `values`, and with the date and the facts of a `record`."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    pages = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    facts = {heading: record[key] for key, heading in FACTS.items() if record[key]}
    return pages.get_template(template).render(date=record["date"], facts=facts, **values)


def render(notebooks: list[Any], record: dict[str, Any]) -> str:
    """The page. `record` is what run.json holds: the `notebooks`' names, `date`, `inputs` and so on."""
    shown = list(zip(record["notebooks"], notebooks, strict=True))
    if has_overview := any(_marked(notebook, OVERVIEW) for notebook in notebooks):
        # Its last line speaks for the notebooks that could only say that they need pages.
        shown = [(name, one) for name, one in shown if NO_PAGES not in " ".join(answer_texts(one))]
    opening = OVERVIEW if has_overview and not any(_marked(one, VERDICT) for _, one in shown) else VERDICT
    chapters = [_chapter(name, notebook, opening) for name, notebook in shown]
    inputs = [given[name] for given in record["inputs"].values() for name in SOURCES if name in given]
    saved = {name for _, notebook in shown for name in saved_files(notebook)}
    return page(
        "report.html",
        record,
        inputs=list(dict.fromkeys(Path(name).name for given in inputs for name in np.ravel(given))),
        title="Label report" if opening == OVERVIEW else "In-batch bias report",
        chapters=chapters,
        by_importance=sorted(
            chapters, key=lambda c: (c.skipped, (*ANSWER_ORDER, c.name[:2]).index(c.name[:2]))
        ),
        files={name: words for name, words in FILES.items() if name in saved},
    )
