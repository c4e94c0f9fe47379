"""One self-contained HTML page from executed notebooks: the answers first, and the evidence folded below.

A cell's tags say where it goes: see docs/development.md. The template report.html lays the page out.
Equations become MathML, so the page needs no script.
"""

import json
from html import escape
from pathlib import Path
from typing import Any

import jinja2
import mistune
import nbformat
import numpy as np

from ..markup import paragraph
from ..workbook.data import described
from ..workbook.settings import SOURCES, Given

LAB_ONLY = "lab-only"  # small teaching cases, panels and pointers, which a batch run leaves out
ANSWER = "answer"
NEXT_STEP = "next-step"


class Prose(mistune.HTMLRenderer):
    """Markdown whose HTML stays text, and whose equations are typeset."""

    def inline_math(self, text: str, display: str = "inline") -> str:
        """Turn a formula in LaTeX into MathML."""
        from latex2mathml.converter import convert  # slow to import

        # A formula is the notebook's own text, but \text{} would carry its tags into the page.
        return convert(text.replace("<", r"\lt ").replace(">", r"\gt "), display=display)

    def block_math(self, text: str) -> str:
        """Turn an equation between `$$` into MathML, on a line of its own."""
        return f'<div class="equation">{self.inline_math(text, "block")}</div>'

    def link(self, text: str, url: str, title: str | None = None) -> str:
        """Keep a link to the web. Any other would lead nowhere from the report, and becomes plain text."""
        return super().link(text, url, title) if "://" in url else text


markdown: Any = mistune.create_markdown(renderer=Prose(escape=True), plugins=["table", "math"])


def _tags(cell: Any) -> set[str]:
    """Return a cell's tags."""
    return set(cell.metadata.get("tags", []))


def _marks(output: Any) -> dict[str, Any]:
    """Return what our own code put in an output's metadata: `answer`, `skipped` or `file`."""
    return output.get("metadata", {}).get("bbias", {})


def _html(output: Any) -> str:
    """Turn a cell's output into HTML. A widget gives nothing."""
    data = output.get("data", {"text/plain": output.get("text", "")})
    if "application/vnd.jupyter.widget-view+json" in data or not data.get("text/plain", "").strip():
        return ""
    if "image/png" in data:
        description = escape(data["text/plain"])
        return f'<img alt="{description}" src="data:image/png;base64,{data["image/png"].strip()}">'
    if "file" in _marks(output):
        links = ", ".join(f'<a href="{escape(name)}">{escape(name)}</a>' for name in _marks(output)["file"])
        return f'<p class="files">Saved as {links}.</p>'
    return data.get("text/html") or f"<pre>{escape(data['text/plain'])}</pre>"


def _heading(cell: Any) -> str:
    """Return the last heading in a cell of prose, or nothing."""
    headings = [line.lstrip("# ") for line in cell.source.splitlines() if line.startswith("#")]
    return headings[-1] if headings else ""


class Chapter:
    """An executed notebook, as the report shows it.

    Attributes
    ----------
    steps : list
        Each cell of prose, with the code cells that follow it, up to where the notebook stopped.
    answers, next_steps : list
        The outputs that are its answer, and those that say what to do next.
    skipped : str or None
        Why the notebook has no answer.
    files : list of str
        The files that it saved, as paths from its output folder.
    """

    def __init__(self, name: str, notebook: Any) -> None:
        self.name = name
        self.number = name[:2]
        self.steps: list[tuple] = [(nbformat.v4.new_markdown_cell(), [])]
        for cell in notebook.cells:
            if not _tags(cell) & {LAB_ONLY, "not-in-report"}:
                if cell.cell_type == "markdown":
                    self.steps.append((cell, []))
                elif cell.cell_type == "code":
                    self.steps[-1][1].append(cell)
            if cell.metadata.get("papermill", {}).get("exception"):
                break
        texts = [prose.source for prose, _ in self.steps if prose.source.strip()]
        self.title = texts[0].splitlines()[0].lstrip("# ") if texts else "Notebook"
        self.answers = self.tagged(ANSWER)
        self.next_steps = self.tagged(NEXT_STEP)
        self.skipped = _marks(self.answers[-1]).get("skipped") if self.answers else None
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        self.files = [str(name) for output in outputs for name in np.ravel(_marks(output).get("file", []))]

    def tagged(self, tag: str) -> list:
        """Return the outputs of cells with this tag, and those that are marked so in their metadata."""
        return [
            output
            for _, cells in self.steps
            for cell in cells
            for output in cell.outputs
            if "data" in output and (tag in _tags(cell) or tag in _marks(output))
        ]

    def lines(self) -> list[str]:
        """Return the answer and the next steps as lines of plain text."""
        return [
            line for one in self.answers + self.next_steps for line in one.data["text/plain"].splitlines()
        ]

    def evidence(self) -> str:
        """Return the prose and the results as HTML. A step whose results were all skipped loses its prose."""
        parts = []
        for prose, cells in self.steps:
            cells = [cell for cell in cells if not _tags(cell) & {ANSWER, NEXT_STEP}]
            outputs = [output for cell in cells for output in cell.outputs if ANSWER not in _marks(output)]
            reasons = [_marks(output)["skipped"] for output in outputs if "skipped" in _marks(output)]
            results = [_html(output) for output in outputs if "skipped" not in _marks(output)]
            if any(results) or not reasons:
                parts.append(markdown(prose.source))
            parts += results
            for reason in filter(None, dict.fromkeys(reasons)):
                topic = "" if any(results) else _heading(prose)
                parts.append(paragraph(reason, lead=f"Skipped: {topic}." if topic else "Skipped."))
        return "".join(parts)


def write(draft: Path, template: str, record: Given, **values: Any) -> None:
    """Write the `record` of a run as run.json, and report.html from a template, the record and `values`."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    pages = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    pages.filters |= {"html": _html, "heading": _heading, "paragraph": paragraph, "about_input": _about_input}
    page = pages.get_template(template).render(record=record, **values)
    (draft / "report.html").write_text(page, encoding="utf-8")
    (draft / "run.json").write_text(json.dumps(record, indent=2, default=str) + "\n")


def _about_input(inputs: Given) -> str:
    """Name a notebook's input files, and then the settings that they were read with."""
    names = [Path(path).name for name in SOURCES for path in np.ravel(inputs.get(name, []))]
    settings = described({name: value for name, value in inputs.items() if name not in SOURCES})
    return (", ".join(names) or "the simulated example") + (f" ({settings})" if settings else "")
