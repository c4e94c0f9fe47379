"""The manual's links lead somewhere, its map of the paper is true, and its Python runs."""

import doctest
import re
import shlex
import shutil
from importlib import import_module

import nbformat
import pytest
import yaml

from bbias_helpers import cli
from benchmarks.common import ROOT

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md"), ROOT / "data" / "README.md"]
WITH_EXAMPLES = sorted(
    path for path in (ROOT / "bbias_helpers").rglob("*.py") if b">>> " in path.read_bytes()
)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_has_its_target():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_map_of_the_paper_names_real_headings_and_files():
    text = (ROOT / "docs" / "paper.md").read_text(encoding="utf-8")
    places = re.findall(r'\| \[?(0\d)[^|"]*"([^"]+)" \|', text)
    for number, heading in places:
        (path,) = (ROOT / "notebooks").glob(f"{number}_*.ipynb")
        assert any(f"# {heading}" in cell.source for cell in nbformat.read(path, 4).cells), heading
    assert len(places) == 20
    assert all((ROOT / "bbias_helpers" / name).is_file() for name in re.findall(r"`(\S+\.py)`", text))


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_docstrings_examples_give_what_they_show(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    result = doctest.testmod(module, optionflags=doctest.ELLIPSIS)
    assert result.attempted > 0
    assert result.failed == 0


def test_the_citation_is_for_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert f'version = "{citation["version"]}"' in (ROOT / "pyproject.toml").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_python_pages_examples_run(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text("utf-8"), flags=re.DOTALL
    )
    for block in blocks:
        exec(block, names := {})
        assert "bb" in names


@pytest.mark.slow
def test_the_tutorials_commands_print_what_it_quotes(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    tutorial = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    lines = "".join(re.findall(r"```console\n(.*?)```", tutorial, flags=re.DOTALL)).splitlines()
    assert lines[0].startswith("$ bbias ")
    for line in lines:
        if line.startswith("$ bbias "):
            assert cli.main(shlex.split(line)[2:]) == 0
            printed = capsys.readouterr().out
        else:
            assert line in printed
