"""A user's copy of the workbook, and the ways to work notebook 01's panel without a browser."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bbias_helpers import cli
from bbias_helpers.workbook import Chooser, read_settings
from bbias_helpers.workbook.parameter_file import read_parameters

from .in_process import run_all

CHOICE_V1 = Path(__file__).parents[1] / "fixtures" / "my_data_v1.yml"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A copy made by `bbias init`. As in JupyterLab, the current folder is its notebooks'."""
    cli.init(tmp_path)
    monkeypatch.chdir(tmp_path / "notebooks")
    return tmp_path


def notebook(home, number):
    return next((home / "notebooks").glob(f"{number}_*.ipynb"))


def shown(home, number):
    executed, _ = run_all(notebook(home, number))
    return [
        output.data.get("text/plain", "") for cell in executed.cells for output in cell.get("outputs", [])
    ]


def settings(number, **given):
    return read_settings(number, {"saved_choice": "my_data.yml"} | given)


def new_chooser():
    return Chooser(settings("01"))


def within(box):
    for child in getattr(box, "children", []):
        yield child
        yield from within(child)


def control(chooser, label):
    return next(widget for widget in within(chooser) if getattr(widget, "description", "") == label)


def upload_all(chooser, files, to="judgments_file"):
    """The messages that the browser sends."""
    for name, content in files.items():
        chooser.uploads[to].receive(None, {"event": "file", "name": name}, [memoryview(content)])
    chooser.uploads[to].receive(None, {"event": "sent"}, [])


def upload(chooser, name, content, to="judgments_file"):
    upload_all(chooser, {name: content}, to)


def said(chooser):
    text = re.sub(r"<style>.*?</style>|<[^>]+>", " ", chooser.said.value)
    return " ".join(html.unescape(text).split())


def saved():
    return read_parameters(Path("my_data.yml"))


def team_sheet(n=30):
    """Simulated answers, with a column for each annotator and no column under a name of ours."""
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame({"ref": [f"r{number}" for number in range(n)]})
    sheet["remark"] = "a simulated remark, " + sheet["ref"]
    sheet["forum"] = rng.choice(["cars", "cats"], n)
    for name in ("Imke", "Joao", "Mei", "expert"):
        sheet[name] = rng.choice(["spam", "ok"], n)
    return sheet
