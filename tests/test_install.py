"""The installed workbook, in an empty folder and a new venv, at the newest and the lowest versions."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from zipfile import ZipFile

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from bbias_helpers.learning.embedding import SUGGESTED
from benchmarks.common import ROOT

pytestmark = pytest.mark.install
BRIEF = ["-p", "rounds", "1", "-p", "n_seeds", "1", "-p", "pilot_batches", "50", "-p", "study", "none"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = ("dask", "embedding")
USING_EXTRAS = f"""
from distributed import LocalCluster
from bbias_helpers.experiment.sweeps import sweep
from bbias_helpers.learning.embedding import Embedding

assert Embedding({SUGGESTED!r})(["soup"]).shape == (1, 384)
loopback = dict(host="127.0.0.1", dashboard_address="127.0.0.1:0", protocol="tcp")
with LocalCluster(n_workers=1, processes=False, **loopback) as cluster:
    assert list(sweep(abs, [(-1,), (2,)], scheduler=cluster.scheduler_address)) == [1, 2]
"""


def minimums(requirements):
    """By package, for those that state one."""
    parsed = map(Requirement, requirements)
    return {canonicalize_name(one.name): Version(bound.version) for one in parsed for bound in one.specifier}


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
    assert "Verdict: found. Answers are polarised" in printed
    assert "07_next_batches" in printed
    assert (empty / "output" / "report.html").read_text(encoding="utf-8").count("<img") >= 10
    bbias("init", "mine")
    assert "Verdict: found" in bbias(
        "run", "02", "-p", "judgments_file", "data/judgments.csv", cwd=empty / "mine"
    )


def test_every_cell_and_extra_runs_at_the_lowest_declared_versions(wheel, tmp_path):
    venv, uv = tmp_path / "venv", [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    # A Python later than our oldest has no wheels of some minimums, and takes the first that it has.
    lowest = ["--resolution=lowest-direct", "--only-binary=:all:", *(f"--extra={name}" for name in EXTRAS)]
    subprocess.run(
        [*uv, "pip", "install", "--python", venv, *lowest, "-r", ROOT / "pyproject.toml", wheel], check=True
    )
    listed = subprocess.check_output([*uv[:-1], "pip", "list", "--python", venv, "--format=json"])
    installed = {canonicalize_name(one["name"]): Version(one["version"]) for one in json.loads(listed)}
    extras = [one for name in EXTRAS for one in PROJECT["optional-dependencies"][name]]
    declared = minimums(PROJECT["dependencies"] + extras)
    if sys.version_info[:2] == (3, 11):
        assert {name: installed[name] for name in declared} == declared

    def run(program, *arguments):
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "BBIAS_CACHE": str(tmp_path)}
        command = [venv / "bin" / program, *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stderr
        return done

    run("bbias", "init", ".")
    for path in (tmp_path / "notebooks").iterdir():  # so that the teaching cells and the panels run too
        path.write_bytes(path.read_bytes().replace(b'"lab-only"', b'"not-in-report"'))
    done = run("bbias", "run", *BRIEF)
    assert "Verdict: found. Answers are polarised" in done.stdout
    assert done.stderr == ""
    executed = list((tmp_path / "output" / "notebooks").iterdir())
    assert len(executed) == 9
    assert [path.name for path in executed if b"Warning:" in path.read_bytes()] == []
    assert "240 judgments" in run("bbias", "run", "01", "-p", "judgments_file", "data/toloka.tsv").stdout
    run("python", "-c", USING_EXTRAS)


def test_the_conda_environment_has_our_minimums():
    listed = yaml.safe_load((ROOT / "environment.yml").read_text(encoding="utf-8"))["dependencies"]
    asked = minimums(one.replace("-base", "") for one in listed if isinstance(one, str))
    declared = minimums([f"python{PROJECT['requires-python']}", *PROJECT["dependencies"]])
    assert asked == {name: declared[name] for name in asked}


@pytest.mark.skipif(
    not shutil.which("micromamba"), reason="Solving environment.yml takes micromamba on PATH."
)
def test_the_conda_environment_solves(tmp_path):
    command = ["micromamba", "create", "--yes", "--dry-run", "--json", "--prefix", tmp_path / "conda"]
    solved = subprocess.run([*command, "--file", ROOT / "environment.yml"], capture_output=True, text=True)
    assert solved.returncode == 0, solved.stdout + solved.stderr
    assert "jupyterlab" in {package["name"] for package in json.loads(solved.stdout)["actions"]["LINK"]}


def test_the_last_commit_installs_the_same_files_by_git(wheel, tmp_path):
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", f"git+{ROOT.as_uri()}"]
    subprocess.run(command, cwd=tmp_path, check=True)
    with ZipFile(wheel) as built, ZipFile(next(tmp_path.glob("*.whl"))) as from_git:
        assert sorted(from_git.namelist()) == sorted(built.namelist())
