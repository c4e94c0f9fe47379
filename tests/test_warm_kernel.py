"""Notebooks as people use them in JupyterLab: cells run again, out of order, and after a failure."""

import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from IPython import get_ipython

import bbias_helpers as bb
from bbias_helpers import cli
from bbias_helpers.cli import runner
from bbias_helpers.cli.notebooks import assigned
from bbias_helpers.markup import Answer, Overview
from bbias_helpers.workbook.settings import taken_by
from benchmarks.common import ROOT

from .helpers.in_process import EXAMPLE, run_all

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def code_cells(path):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_no_later_cell_reuses_a_parameters_name(path):
    _, *later = code_cells(path)
    assert not assigned("\n".join(later)).intersection(taken_by(path.name[:2]))


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_any_cell_can_be_run_again(path):
    brief = {"rounds": 1, "n_seeds": 1, "pilot_batches": 50} if path.name[:2] in ("04", "05") else {}
    run_all(path, brief | {"shared_dir": EXAMPLE.name})
    _, setup, *later = code_cells(path)
    for source in [*later[::-1], setup, *later]:
        get_ipython().run_cell(source).raise_error()


@pytest.mark.slow
@pytest.mark.parametrize("fault", [{"judgments_file": "absent.csv"}, {"seed": "many"}])
def test_after_a_failed_read_no_cell_reports_or_saves_the_previous_files_results(fault):
    given = {"judgments_file": str(ROOT / "data" / "snow.tsv"), "output_dir": "out"}
    run_all(NOTEBOOKS[5], given, skip="lab-only")
    shutil.rmtree("out")
    with pytest.raises(bb.DataError):
        run_all(NOTEBOOKS[5], given | fault, warm=True)
    shell = get_ipython()
    for source in code_cells(NOTEBOOKS[5])[2:]:
        result = shell.run_cell(source).result
        if isinstance(result, pd.DataFrame | pd.Series | Answer | Overview):
            assert shell.display_formatter.format(result)[0]["text/plain"].startswith("Not shown.")
        assert type(result).__name__ not in ("Saved", "Link")
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_our_notebooks_share_a_process_without_its_variables_and_a_users_own_shares_none(
    tmp_path, monkeypatch
):
    about = {"kernelspec": {"name": "python3", "language": "python", "display_name": "Python"}}
    code = "import os; display(f'{os.getpid()} {\"left\" in globals()}'); left = 1"
    for folder, name in [("ours", "a"), ("ours", "b"), ("theirs", "c"), ("ours", "d"), ("out", "")]:
        Path(folder).mkdir(exist_ok=True)
        if name:
            notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=about)
            nbformat.write(notebook, f"{folder}/{name}.ipynb")
    monkeypatch.setattr(cli.notebooks, "bundled", lambda _: tmp_path / "ours")
    planned = {path: {} for path in sorted(tmp_path.glob("*/*.ipynb"), key=lambda path: path.name)}
    a, b, c, d = (
        done.cells[0].outputs[0].data["text/plain"]
        for done, _ in runner.side_by_side(planned, tmp_path / "out", 1)
    )
    assert a == b == d != c
    assert "False" in d


def test_a_first_cell_is_read_and_not_run(capsys):
    first = "open('ran', 'w').close()\njudgments_file = 'a' + '.csv'"
    cell = nbformat.v4.new_code_cell(first, metadata={"tags": ["parameters"]})
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), "mine.ipynb")
    assert cli.main(["run", "mine.ipynb"]) == 2
    assert not Path("ran").exists()
    assert "`judgments_file`" in capsys.readouterr().err
