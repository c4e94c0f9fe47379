"""The reference shows every public name as its docstring has it, and those docstrings are complete."""

import inspect
import re

import pytest

import bbias_helpers as bb
from docs import make_reference as reference

ENTRIES = [found for _, names in reference.PAGES.values() for found in reference.entries(names)]
CALLED = [
    pytest.param(documented, id=heading)
    for level, heading, documented in ENTRIES
    if reference.signature(documented) is not None and not (level == 3 and inspect.isclass(documented))
]


def test_every_public_name_is_in_the_reference():
    assert sorted(heading for level, heading, _ in ENTRIES if level == 2) == sorted(bb.__all__)


def test_the_saved_pages_are_those_that_make_reference_writes():
    saved = {path: path.read_text(encoding="utf-8") for path in reference.FOLDER.iterdir()}
    assert saved == reference.pages()


@pytest.mark.parametrize("documented", CALLED)
def test_each_parameter_and_result_is_described(documented):
    sections = reference.sections(documented)
    heads = re.findall(r"^\S[^:\n]*", sections.get("Parameters", ""), flags=re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(heads))) >= set(reference.signature(documented).parameters)
    if not inspect.isclass(documented) and documented.__annotations__["return"] not in (None, "None"):
        assert "Returns" in sections


def test_each_name_is_used_in_an_example_of_its_page():
    unused = []
    for _, names in reference.PAGES.values():
        entries = list(reference.entries(names))
        examples = "\n".join(reference.sections(found).get("Examples", "") for *_, found in entries)
        for level, heading, documented in entries:
            is_result = level == 3 and inspect.isclass(documented)
            if not is_result and not re.search(rf"\.{heading.rpartition('.')[2]}\b", examples):
                unused.append(heading)
    assert unused == []
