"""One self-contained HTML page from executed notebooks: the decision, the other answers, then the detail."""

from html import escape
from pathlib import Path
from typing import Any

import mistune
import numpy as np
import pandas as pd

from .. import markup
from ..workbook.parameters import SOURCES

LAB_ONLY = "lab-only"  # the tag of cells that the report leaves out: hand-sized cases, panels, pointers
ANSWER_ORDER = ("02", "08", "03", "06", "04", "07", "05", "01")
FILES = {
    "tables/06_labels.csv": "your labels",
    "tables/08_labels.csv": "the model's labels",
    "tables/02_close_calls.csv": "the items with the closest votes",
    "tables/02_trial.csv": "the trial's pages",
}
FACTS = {"parameters": "parameter given", "sha256": "input file (SHA-256)", "versions": "version of"}
HEAD = """<!doctype html><html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>In-batch bias report</title><style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white; max-width: 62rem;
       margin: 1rem auto; padding: 0 1rem; overflow-wrap: break-word }
section { border-top: 2px solid #ddd; margin-top: 2.5rem; overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; margin-bottom: 1rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #e4e4e4; vertical-align: top }
p:has(+ table) { margin-bottom: .2rem }
img { max-width: 100%; display: block; margin: 1rem 0 }
a { color: #0072b2 } code { background: #f2f2f2; padding: 0 .2em } pre { white-space: pre-wrap }
.answer { border-left: 4px solid #0072b2; background: #f4f8fb; padding: .5rem 1rem; margin: .7rem 0 }
.answer p { margin: .2rem 0 } .skipped { border-color: #aaa; background: #f7f7f7 }
header h1 { font-size: 1.4rem; margin: 0 } header p { margin: .45rem 0 }
header ol, header ul { margin: 0; padding-left: 1.4rem }
header img { width: 28rem; margin: 0 } header small { color: #555; display: block; max-width: 28rem }
.beside { display: flex; flex-wrap: wrap; gap: .2rem 2rem } .beside > div:last-child { flex: 1 1 20rem }
@media (max-width: 30rem) { body { font-size: 15px; line-height: 1.4 } }
</style></head><body>"""
READING = (
    "Dots are estimates and thick lines their 95% range. A finding needs the thin line to clear zero too."
)
_markdown = mistune.create_markdown(escape=True, plugins=["table"])


def _record(output: Any) -> dict[str, Any]:
    return output.get("metadata", {}).get("bbias", {})


def _marked(notebook: Any, mark: str) -> list[Any]:
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [output for output in outputs if _record(output).get(mark)]


def saved_files(notebook: Any) -> list[str]:
    return [_record(output)["file"] for output in _marked(notebook, "file")]


def answer_texts(notebook: Any) -> list[str]:
    return [output.data["text/plain"] for output in _marked(notebook, "answer")]


def _output(output: Any) -> str:
    data = output.get("data", {"text/plain": output.get("text", "")})
    if "application/vnd.jupyter.widget-view+json" in data:
        return ""
    if "image/png" in data:
        description = escape(data.get("text/plain", ""))
        return f'<img alt="{description}" src="data:image/png;base64,{data["image/png"].strip()}">'
    html = data.get("text/html") or f"<pre>{escape(data.get('text/plain', ''))}</pre>"
    if _record(output).get("answer"):
        return f'<div class="answer">{html}</div>'
    name = _record(output).get("file", "")
    return html + markup.Link(name)._repr_html_() if name.endswith(".csv") else html


def _title(notebook: Any) -> str:
    texts = [cell.source for cell in notebook.cells if cell.cell_type == "markdown" and cell.source.strip()]
    return texts[0].splitlines()[0].lstrip("# ") if texts else "Notebook"


def _section(name: str, notebook: Any) -> str:
    parts: list[str] = []
    for cell in notebook.cells:
        outputs = [output for output in cell.get("outputs", []) if output.output_type != "error"]
        if LAB_ONLY not in cell.metadata.get("tags", []):
            parts += [str(_markdown(cell.source))] if cell.cell_type == "markdown" else map(_output, outputs)
        if cell.metadata.get("papermill", {}).get("exception"):
            break  # the notebook stopped here, for want of an input
    return f'<section id="{escape(name)}">{"".join(parts)}</section>'


def _opening(notebooks: list[Any], record: dict[str, Any]) -> str:
    """For someone who must decide: the input and date, the finding and its cost, what to do, the files."""
    inputs = [given[name] for given in record["inputs"].values() for name in SOURCES if name in given]
    names = dict.fromkeys(Path(name).name for given in inputs for name in np.ravel(given))
    about = markup.paragraph(f"{', '.join(names) or 'The simulated example'}, {record['date']}")
    parts = dict.fromkeys(["finding", "figure", "advice"], "")
    for output in [output for notebook in notebooks for output in _marked(notebook, "opening")]:
        parts[_record(output)["opening"]] += (
            output.data.get("text/html") or f"{_output(output)}<small>{READING}</small>"
        )
    saved = {name for notebook in notebooks for name in saved_files(notebook)}
    links = [f'{words} in <a href="{name}">{name}</a>' for name, words in FILES.items() if name in saved]
    files = f"<p><strong>Files.</strong> You will find {'; '.join(links)}.</p>" if links else ""
    beside = f'<div class="beside"><div>{parts["figure"]}</div><div>{parts["advice"]}{files}</div></div>'
    body = parts["finding"] + (beside if parts["figure"] else files)
    return f"<header><h1>In-batch bias report</h1>{about}{body}</header>"


def render(notebooks: list[Any], record: dict[str, Any]) -> str:
    """`record` is what run.json holds: the `notebooks`' names, `date`, `inputs`, `parameters` and so on."""
    named = dict(zip(record["notebooks"], notebooks, strict=True))
    skipped = {name for name, notebook in named.items() if _marked(notebook, "skipped")}
    parts = [HEAD, _opening(notebooks, record)]
    decided = [name for name, notebook in named.items() if _marked(notebook, "opening")]
    if decided:
        parts.append("<section><h1>The other questions</h1>")
    for name in sorted(named, key=lambda n: (n in skipped, (*ANSWER_ORDER, n[:2]).index(n[:2]))):
        title = escape(_title(named[name]))
        said = "".join(output.data["text/html"] for output in _marked(named[name], "answer"))
        if name in decided:
            said = markup.paragraph("The evidence for the above.")
        if name in skipped:
            parts.append(f'<div class="answer skipped">{title}{said}</div>')
        else:
            parts.append(f'<div class="answer"><a href="#{escape(name)}">{title}</a>{said}</div>')
    if decided:
        parts.append("</section>")
    parts += [_section(name, notebook) for name, notebook in named.items() if name not in skipped]
    parts.append("<section><h1>This run</h1>")
    for key, heading in FACTS.items():
        if facts := record[key]:
            values = [str(value) for value in facts.values()]
            parts.append(markup.table(pd.DataFrame({heading: list(facts), "value": values})))
    return "\n".join([*parts, "</section></body></html>"])
