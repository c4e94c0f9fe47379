"""A run replaces the old results whole, or not at all."""

import itertools
import os
import shutil
import signal
import subprocess
import sys

import nbformat
import pytest

from bbias_helpers import DataError, cli
from bbias_helpers.cli import notebooks, results

from .helpers.campaigns import contents

FILES = ["report.html", "run.json", "tables/06_labels.csv", "figures/06_doubt.png"]


def filled(folder, text):
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_a_failure_at_each_move_leaves_the_old_results(tmp_path, monkeypatch):
    filled(tmp_path, "old")
    move = shutil.move
    for failing in itertools.count():
        turns = itertools.count()

        def fragile(*paths, failing=failing, turns=turns):
            if next(turns) == failing:
                raise OSError(28, "No space left on device")
            move(*paths)

        monkeypatch.setattr(shutil, "move", fragile)
        with results.drafting(tmp_path) as draft:
            filled(draft, "new")
            try:
                results.publish(draft, tmp_path, [])
                break
            except DataError:
                assert {(tmp_path / name).read_text() for name in FILES} == {"old"}
    assert failing == 8
    assert {(tmp_path / name).read_text() for name in FILES} == {"new"}


def test_a_second_run_and_a_blocked_folder_are_refused(tmp_path, capsys):
    filled(tmp_path, "old")
    with results.drafting(tmp_path) as draft:
        assert cli.main(["run", "06", "--out", str(tmp_path)]) == 2
        assert draft.is_dir()
    assert "--out" in capsys.readouterr().err
    shutil.rmtree(tmp_path / "figures")
    (tmp_path / "figures").write_text("in the way")
    before = contents(tmp_path)
    assert cli.main(["run", "06", "--out", str(tmp_path)]) == 2
    assert contents(tmp_path) == before


def test_an_unrelated_notebook_of_the_same_name_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notebooks").mkdir()
    nbformat.write(nbformat.v4.new_notebook(), "notebooks/01_data.ipynb")
    assert notebooks.find_notebooks(["02"])[0].parent == notebooks.bundled("notebooks")


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="It sends a signal.")
def test_braces_a_narrow_console_and_ctrl_c(tmp_path):
    answer = "display({'text/plain': 'β is 1'}, raw=True, metadata={'bbias': {'answer': True}})"
    for name, code in {"quick": answer, "slow": "import time; time.sleep(600)"}.items():
        cells = [nbformat.v4.new_code_cell("seed = 0", metadata={"tags": ["parameters"]})]
        about = {"kernelspec": {"name": "python3", "language": "python", "display_name": "Python"}}
        notebook = nbformat.v4.new_notebook(cells=[*cells, nbformat.v4.new_code_cell(code)], metadata=about)
        nbformat.write(notebook, tmp_path / f"{name}.ipynb")
    start = (
        "import signal, sys; from bbias_helpers import cli; signal.signal(2, signal.default_int_handler); "
    )
    command = [sys.executable, "-c", f"{start}sys.exit(cli.main())", "run", "quick.ipynb", "slow.ipynb"]
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "text": True}
    with subprocess.Popen([*command, "--out", "{a}"], stdout=-1, stderr=-1, **options) as running:
        lines = [running.stdout.readline() for _ in range(2)]
        running.send_signal(signal.SIGINT)
        _, said = running.communicate(timeout=120)
    assert lines[1].strip() == "? is 1"
    assert (tmp_path / "{a}/.unfinished/notebooks/quick.ipynb").is_file()
    assert (running.returncode, said) == (130, "bbias: Stopped. Earlier results are as they were.\n")
