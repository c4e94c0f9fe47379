"""What users have from the first release keeps working: its notebooks, their names, and its tables."""

import ast
import inspect
import shutil
from importlib import import_module
from pathlib import Path

import nbformat
import pandas as pd
import pytest
import yaml
from bbias_helpers.old_paths import MOVED

import bbias_helpers as bb
from bbias_helpers.workbook import Workbook

FIXTURES = Path(__file__).parent / "fixtures"
RELEASED = sorted((FIXTURES / "released_notebooks").glob("*.ipynb"))
BRIEF = {"rounds": 1, "n_batches": 40, "n_seeds": 1, "pilot_batches": 50, "n_jobs": 1}


def imported(tree):
    """What a notebook imports from the package, by the name that it gives each."""
    names = {"bb": bb}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("bbias_helpers"):
            exec(ast.unparse(node), names)
    return names


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_every_name_and_argument_is_still_there_in_branches_that_the_example_skips(path):
    cells = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    tree, book = ast.parse("\n".join(cells)), Workbook("00", {})
    names = imported(tree) | {"book": book, "data": book.data, "campaign": bb.Campaign}

    def find(node):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in names:
            return inspect.getattr_static(names[node.value.id], node.attr)
        return names.get(node.id) if isinstance(node, ast.Name) else None

    used = [node for node in ast.walk(tree) if find(node) is not None]
    for call in [node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.func in used]:
        function = find(call.func)
        if inspect.isfunction(function) or inspect.isclass(function):
            positional = [one for one in call.args if not isinstance(one, ast.Starred)]
            keywords = {keyword.arg: None for keyword in call.keywords if keyword.arg}
            inspect.signature(function).bind_partial(*positional, **keywords)
    assert len(used) > 15


@pytest.mark.parametrize("old", MOVED)
def test_an_old_path_is_the_same_module_as_the_new_one(old):
    assert import_module(f"bbias_helpers.{old}") is import_module(f"bbias_helpers.{MOVED[old]}")


@pytest.mark.parametrize("notebooks", ["released", "current"])
def test_the_example_gives_every_released_table_with_its_columns(notebooks, run):
    if notebooks == "released":
        shutil.copytree(FIXTURES / "released_notebooks", "notebooks")
    report = run("", **BRIEF)
    verdict = "polarised" if notebooks == "released" else "suspected"
    assert f"Verdict: {verdict}" in report and "Skipped" not in report
    assert ("Is there in-batch bias?" in report) == (notebooks == "released")
    for name, columns in yaml.safe_load((FIXTURES / "released_tables.yml").read_text("utf-8")).items():
        written = pd.read_csv(f"output/tables/{name}", nrows=0).columns
        assert all(column in written or written.str.match(column).any() for column in columns), name
