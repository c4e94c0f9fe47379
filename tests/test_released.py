"""What users have from earlier releases: the tables that a run writes, and notebooks that they copied."""

from pathlib import Path

import pandas as pd
import pytest
import yaml

from bbias_helpers import DataError

FIXTURES = Path(__file__).parent / "fixtures"
BRIEF = {"rounds": 2, "n_batches": 50, "n_seeds": 1, "pilot_batches": 200, "n_jobs": 1, "study": "small"}


@pytest.mark.slow
def test_the_example_gives_every_released_table_with_its_columns(run):
    report = run("", **BRIEF)
    assert "Verdict: found. Answers are polarised" in report
    assert 'class="skipped"' not in report
    for name, columns in yaml.safe_load((FIXTURES / "released_tables.yml").read_text("utf-8")).items():
        written = pd.read_csv(f"output/tables/{name}", nrows=0).columns
        assert all(column in written or written.str.match(column).any() for column in columns), name
    parts = [
        "Figure 1:",
        "Figure 2:",
        "Figure 4(a):",
        "Figure 4(b):",
        "Figure 5:",
        "Table 2:",
        "Verdict: found",
        "The other questions",
    ]
    assert [report.index(part) for part in parts] == sorted(report.index(part) for part in parts)
    assert "Change nothing" not in report
    assert "$" not in report.split("</header>")[0]
    assert "$$" not in report
    assert report.count('<math xmlns="http://www.w3.org/1998/Math/MathML" display="block"') >= 12
    pictures = {path.stem for path in Path("output/figures").glob("*.png")}
    assert len(pictures) > 20
    assert pictures == {path.stem for path in Path("output/figures").glob("*.svg")}


@pytest.mark.parametrize("number", range(1, 10))
def test_a_notebook_of_the_last_release_stops_with_the_upgrade_step(number):
    imports = yaml.safe_load((FIXTURES / "released_imports.yml").read_text("utf-8"))[number]
    with pytest.raises(DataError, match="bbias init"):
        exec(imports, {})
