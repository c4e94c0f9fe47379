"""The package's folders and the notebooks' cells keep the shape that docs/development.md describes."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name

import nbformat
import pytest

import bbias_helpers as bb
from benchmarks.common import ROOT

PACKAGE = ROOT / "bbias_helpers"
MANUAL = (ROOT / "docs" / "development.md").read_text(encoding="utf-8")
LAYERS = re.findall(r"^\| `(\w+)(?:/|\.py)` \|", MANUAL.partition("## Commands")[0], flags=re.MULTILINE)
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def code_cells(path):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def test_the_manual_lists_every_folder_and_imports_run_down_its_table():
    assert set(LAYERS) == {path.stem for path in PACKAGE.iterdir() if not path.name.startswith("_")}
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        parts = path.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                for name in node.names:
                    layer = f"{module}.{name.name}".split(".")[1]
                    assert LAYERS.index(layer) >= LAYERS.index(parts[1]), f"{path} imports {layer}"


@pytest.mark.slow
def test_slow_libraries_are_not_imported_before_they_are_needed():
    code = "import sys, bbias_helpers.workbook; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {
        "ipywidgets",
        "matplotlib",
        "sklearn",
        "scipy.stats",
        "scipy.optimize",
        "joblib",
        "openpyxl",
    }


def test_the_notebooks_use_few_names_and_the_manual_promises_each():
    source = "\n".join(cell for path in NOTEBOOKS for cell in code_cells(path))
    imported = {
        name.name
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("bbias_helpers")
        for name in node.names
    }
    assert len(imported) <= 20
    promised = (
        (ROOT / "docs" / "workbook.md").read_text(encoding="utf-8").partition("## What notebooks import")[2]
    )
    used = imported | set(re.findall(r"\b(?:plots|data|study)\.(\w+)", source)) - {"settings", "md"}
    assert [name for name in used if not re.search(rf"`\.?{name}\b", promised)] == []
    assert set(re.findall(r"\bbb\.(\w+)", source)) <= set(bb.__all__)


@pytest.mark.slow
def test_nothing_travels_by_attrs_and_no_cell_is_executed_by_us():
    for source in [path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py")] + [
        cell for path in NOTEBOOKS for cell in code_cells(path)
    ]:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
                assert getattr(node.value, "attr", "") != "attrs"
        assert not re.search(r"attrs\.get|user_ns|\bexec\(", source)
