"""The installed workbook, in an empty folder and a new venv."""

import os
import subprocess
import sys
from zipfile import ZipFile

import pytest

from .benchmarks.common import ROOT

pytestmark = pytest.mark.install
BRIEF = ["-p", "rounds", "1", "-p", "n_seeds", "1", "-p", "pilot_batches", "50", "-p", "study", "none"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def test_an_installed_workbook_runs_anywhere(wheel, tmp_path):
    venv, empty = tmp_path / "venv", tmp_path / "empty"
    empty.mkdir()
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    # Compiling only the modules that get imported takes a fraction of the time.
    subprocess.run([venv / "bin" / "pip", "install", "--quiet", "--no-compile", wheel], check=True)
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}

    def bbias(*arguments, cwd=empty):
        return subprocess.check_output(
            [venv / "bin" / "bbias", *arguments], cwd=cwd, env=environment, text=True
        )

    printed = bbias("run", *BRIEF)
    assert "Verdict: found. Answers are polarised" in printed and "07_next_batches" in printed
    assert (empty / "output" / "report.html").read_text(encoding="utf-8").count("<img") >= 10
    bbias("init", "mine")
    assert "Verdict: found" in bbias(
        "run", "02", "-p", "judgments_file", "data/judgments.csv", cwd=empty / "mine"
    )


def test_the_last_commit_installs_the_same_files_by_git(wheel, tmp_path):
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", f"git+{ROOT.as_uri()}"]
    subprocess.run(command, cwd=tmp_path, check=True)
    with ZipFile(wheel) as built, ZipFile(next(tmp_path.glob("*.whl"))) as from_git:
        assert sorted(from_git.namelist()) == sorted(built.namelist())
