"""`bbias run --sweep`: its tables and figures, going on after a stop, and what it never pays for."""

import shutil
import subprocess
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

from bbias_helpers import cli
from bbias_helpers.cli import runner
from bbias_helpers.plots.sweeps import DRAWINGS, side_by_side

from .helpers import in_process

pytestmark = pytest.mark.slow

FIRST_CELL = "judgments_file = None\nvotes = 5\nseed = 0\nn_jobs = 1\nword = 'a'\noutput_dir = None"
SAVING = """
from pathlib import Path
import pandas as pd
from bbias_helpers.workbook import read_settings, save
from bbias_helpers.workbook.data import Data

if Path(f"fail_at_{votes}").exists():
    raise KeyboardInterrupt
with open("log", "a") as log:
    log.write(f"{votes} ")
data = Data(read_settings("10", globals()))
table = pd.DataFrame({"item": ["007", "=1+1"], "seed": 9, "value": [-0.5 * votes, None]})
save(data, **{f"only_{votes}": table}, both=table, labels=table)
"""


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Runs a small notebook. Returns the exit status, and the `votes` of the runs that really ran."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runner, "side_by_side", in_process.one_by_one)
    first = nbformat.v4.new_code_cell(FIRST_CELL, metadata={"tags": ["parameters"]})
    notebook = nbformat.v4.new_notebook(cells=[first, nbformat.v4.new_code_cell(SAVING)])
    notebook.metadata["kernelspec"] = {"name": "python3", "language": "python", "display_name": "Python"}
    nbformat.write(notebook, "mine.ipynb")
    Path("job.csv").write_text("one")

    def command(words):
        Path("log").write_text("")
        status = cli.main(["run", "mine.ipynb", "-p", "judgments_file", "job.csv", *words.split()])
        return status, Path("log").read_text().split()

    return command


def test_two_parameters_give_one_table_whose_cells_are_the_runs_own(sweep):
    assert sweep("--sweep votes 1,3 --sweep seed 4,5") == (0, ["1", "1", "3", "3"])
    table = pd.read_csv("output/tables/10_both.csv", dtype={"item": str})
    assert table.columns.tolist() == ["votes", "swept_seed", "item", "seed", "value"]
    assert table.dropna().to_numpy().tolist() == [
        [1, 4, "007", 9, -0.5],
        [1, 5, "007", 9, -0.5],
        [3, 4, "007", 9, -1.5],
        [3, 5, "007", 9, -1.5],
    ]
    assert set(table["item"]) == {"007", "'=1+1"}
    assert pd.read_csv("output/tables/10_only_3.csv")["votes"].tolist() == [3] * 4


def test_a_stopped_sweep_goes_on_and_leaves_no_report_meanwhile(sweep):
    Path("fail_at_2").touch()
    assert sweep("--sweep votes 1,2,3") == (130, ["1"])
    assert not Path("output/report.html").exists()
    Path("fail_at_2").unlink()
    assert sweep("--sweep votes 1,2,3") == (0, ["2", "3"])
    assert sweep("--sweep votes 3,1,4 -p n_jobs 2") == (0, ["4"])
    assert pd.read_csv("output/tables/10_both.csv")["votes"].tolist() == [3, 3, 1, 1, 4, 4]
    assert not Path("output/tables/10_only_2.csv").exists()


def test_a_run_is_not_reused_once_anything_behind_it_has_changed(sweep):
    sweep("--sweep votes 1,2")
    Path("job.csv").write_text("two")
    assert sweep("--sweep votes 1,2") == (0, ["1", "2"])
    Path("mine.ipynb").write_text(Path("mine.ipynb").read_text().replace("-0.5", "-0.25"))
    assert sweep("--sweep votes 1,2") == (0, ["1", "2"])
    next(Path("output/runs").glob("votes_2_*/tables/10_both.csv")).unlink()
    assert sweep("--sweep votes 1,2") == (0, ["2"])
    Path("own.txt").write_text("one")
    assert sweep("--sweep votes 1,2 -p word own.txt") == (0, ["1", "2"])
    Path("own.txt").write_text("two")
    assert sweep("--sweep votes 1,2 -p word own.txt") == (0, ["1", "2"])


def test_an_input_that_changes_between_two_runs_gives_no_report(sweep):
    assert sweep("--sweep votes 1,2 -p word log")[0] == 2  # each run adds to that file
    assert not Path("output/report.html").exists()


def test_a_sweep_and_a_plain_run_leave_no_stale_table_and_keep_the_users_labels(sweep):
    sweep("-p votes 7")
    Path("output/tables/10_labels.csv").write_text("corrected by hand")
    sweep("--sweep votes 1,2")
    assert Path("output/tables/10_labels.csv").read_text() == "corrected by hand"
    assert not Path("output/tables/10_only_7.csv").exists()
    sweep("-p votes 7")
    assert not Path("output/tables/10_only_1.csv").exists()


def test_swept_values_stay_text(sweep):
    assert sweep("--sweep word ../<b>x,y;+1+cmd")[0] == 0
    assert "<b>" not in Path("output/report.html").read_text(encoding="utf-8")
    assert set(pd.read_csv("output/tables/10_both.csv")["word"]) == {"../<b>x,y", "'+1+cmd"}
    assert len(list(Path("output/runs").iterdir())) == 2


def test_a_model_is_paid_only_on_the_commands_own_word(sweep, server):
    pd.DataFrame({"text": [f"comment {n}" for n in range(6)]}).to_csv("texts.csv", index=False)
    Path("pay.yml").write_text("dry_run: no")
    asking = ["run", "08", "-p", "items_file", "texts.csv", "-p", "base_url", server.url]
    asking += ["-p", "label_all", "yes", "--sweep", "question", "Spam?,Rude?"]
    assert cli.main([*asking, "-p", "model", "m"]) == 2
    assert cli.main([*asking, "-p", "model", "m", "-f", "pay.yml"]) == 2
    cli.init(Path())
    (copy,) = Path("notebooks").glob("08*")
    copy.write_bytes(copy.read_bytes().replace(b'"model = None', b"\"model = 'm'"))
    assert cli.main(asking) == 0
    assert not server.requests
    assert cli.main([*asking, "-p", "dry_run", "no"]) == 0
    assert server.requests


def test_panels_share_axes_that_hold_every_value_and_an_endless_interval():
    rows = {"rate": "TPR", "comparison": "same items", "threshold": [2, 3], "low": 0.5}
    tables = {
        "small": pd.DataFrame(rows | {"ratio": [0.8, 0.9], "high": [1.1, np.inf]}),
        "large": pd.DataFrame(rows | {"ratio": [3, 4], "high": 6}),
    }
    chart = side_by_side(tables, DRAWINGS["02_ratios_by_size"], 2)
    assert [ax.lines[0].get_ydata().tolist() for ax in chart.axes] == [[0.8, 0.9], [3, 4]]
    assert [ax.get_ylim() for ax in chart.axes] == [pytest.approx((0.5, 6), abs=0.3)] * 2
    assert b"/CIDFontType2" in chart.image("pdf")
    assert b"/Type3" not in chart.image("pdf")


def test_a_swept_value_gives_the_numbers_of_a_plain_run(run):
    brief = {"rounds": 2, "n_batches": 5, "n_seeds": 2, "strategies": "RND,MU"}
    run("04", votes=3, **brief)
    alone = pd.read_csv("output/tables/04_curves.csv")
    report = run("04 --sweep votes 1,3", **brief)
    swept = pd.read_csv("output/tables/04_curves.csv")
    at_three = swept[swept.pop("swept_votes") == 3].reset_index(drop=True)
    pd.testing.assert_frame_equal(at_three, alone)
    for name in ("04_learning_curves", "04_gains"):
        assert f"figures/{name}.pdf" in report
        assert Path(f"output/figures/{name}.pdf").is_file()


def test_table_2_is_latex_in_which_a_strategys_name_stays_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli.init(Path())
    (path,) = Path("notebooks").glob("04*")
    notebook = nbformat.read(path, 4)
    (first,) = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    first.source += r"""
import bbias_helpers as bb
def own(items, features, labels, **options):
    return bb.select_batches(items, features, labels, strategy="RND", **options)
own.__name__ = r"a_b & 5% #$\input{x}"
strategies = ["MU", own]
"""
    nbformat.write(notebook, path)
    in_process.run_all(path, {"rounds": 1, "n_batches": 5, "n_seeds": 2, "output_dir": "."}, skip="lab-only")
    assert r"a\_b \& 5\% \#\$\textbackslash input\{x\}" in Path("tables/04_table_2.tex").read_text("utf-8")
    if not shutil.which("pdflatex") or subprocess.run(["kpsewhich", "booktabs.sty"]).returncode:
        pytest.skip("The escapes are right, but compiling the table needs pdflatex and booktabs.")
    paper = (
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{tables/04_table_2}\end{document}"
    )
    Path("paper.tex").write_text(paper)
    assert subprocess.run(["pdflatex", "-halt-on-error", "paper"], stdin=subprocess.DEVNULL).returncode == 0
