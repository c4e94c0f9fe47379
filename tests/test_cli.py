"""The command's own checks, which need no kernel."""

import ast

import nbformat
import pytest

from bbias_helpers import cli
from bbias_helpers.cli import command, notebooks, runner
from bbias_helpers.workbook import settings
from bbias_helpers.workbook.parameter_file import read_parameters
from benchmarks.common import ROOT

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-p judgements_file x.csv", "'judgments_file'"),
        ("-p rounds many", "`rounds`"),
        ("-p rounds 2.5", "`rounds`"),
        ("-p entropy_weight 2", "`entropy_weight`"),
        ("-p bias_strength nan", "`bias_strength`"),
        ("-p bias strong", "'none', 'polarised', 'quota', 'ranking'"),
        ("-p strategies MU,WAD", "'WAD'"),
        ("-p n_jobs 0", "`n_jobs`"),
        ("-p judgments_file x.csv -p columns text", "`columns`"),
        ("-p judgments_file absent.csv", "absent.csv"),
        ("-p items_file x.csv -p positive scam", "`item_positive`"),
        ("-f absent.yml", "absent.yml"),
        ("-p judgments_file x.csv -p positive 2 3", "'3'"),
        (__file__, "-p judgments_file"),
        ("01 -p seed 1 10", "'10'"),
        ("-p votes 1 -p votes 5", "--sweep votes"),
        ("-p votes 1 --sweep votes 3,5", "--sweep votes"),
        ("03 --sweep votes 3,many", "`votes`"),
        ("03 --sweep votes 3", "`--sweep votes`"),
        ("03 --sweep votes 3,,5", "`--sweep votes`"),
        ("03 --sweep vots 3,5", "'votes'"),
        ("03 --sweep bias_strength 2,2.0", "same"),
        ("03 --sweep rounds 2,3", "same"),
        ("03 --sweep votes 3,5 --sweep k 3,5 --sweep seed 1,2", "`--sweep`"),
        ("03 --sweep output_dir a,b", "--out"),
        (f"03 --sweep judgments_file {__file__},absent.csv", "absent.csv"),
        ("07 -p campaign_dir mine --sweep seed 1,2", "`campaign_dir`"),
        ("07 --sweep campaign_dir a,b", "`campaign_dir`"),
    ],
)
def test_a_bad_command_is_refused_before_anything_is_written(arguments, message, tmp_path, capsys):
    assert cli.main(["run", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_yaml_values_arrive_as_written_and_flags_override_them(tmp_path, monkeypatch):
    (tmp_path / "p.yml").write_text(
        "judgments_file: j\npositive: [007, no]\nregularization: 1e-3\nrounds: 3\nbias: none\nanswer: null"
    )
    seen = {}
    monkeypatch.setattr(command, "plan", lambda names, given: seen.update(settings.checked(given)))
    monkeypatch.setattr(runner, "run", lambda planned, out: out)
    assert cli.main(["run", "-f", "p.yml", "-p", "rounds", "4"]) == 0
    assert seen == {
        "judgments_file": "j",
        "positive": ["007", "no"],
        "regularization": 0.001,
        "rounds": 4,
        "bias": "none",
    }


def test_the_protocol_file_is_the_papers():
    given = read_parameters(ROOT / "data" / "paper_protocol.yml")
    settings.refuse_unknown(given)
    assert settings.checked(given).items() >= {"rounds": 20, "n_batches": 50, "k": 5, "votes": 5}.items()


def test_init_overwrites_nothing_and_its_copy_is_what_runs(tmp_path, capsys):
    assert cli.main(["init", "."]) == 0
    mine = tmp_path / "notebooks" / "02_bias_verification.ipynb"
    mine.write_text("my work")
    (tmp_path / "data" / "gold.csv").unlink()
    assert cli.main(["init", "."]) == 0
    assert mine.read_text() == "my work"
    assert (tmp_path / "data" / "gold.csv").is_file()
    assert notebooks.find_notebooks(["2"])[0].resolve() == mine
    assert cli.main(["run", "01", "--out", "."]) == 2
    assert "--out" in capsys.readouterr().err


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_has_known_literal_parameters_and_saved_outputs(path):
    notebook = nbformat.read(path, 4)
    (cell,) = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    defaults = {node.targets[0].id: ast.literal_eval(node.value) for node in ast.parse(cell.source).body}
    assert set(defaults) <= set(settings.taken_by(path.name[:2]))
    assert set(settings.checked(defaults)) == {name for name in defaults if defaults[name] is not None}
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert len(outputs) >= 3
    assert not [output for output in outputs if output.get("name") == "stderr"]
    assert "widgets" not in notebook.metadata
    assert "papermill" not in notebook.metadata


def test_every_parameter_is_in_the_manual():
    manual = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md"))
    assert [name for name in settings.TYPES if f"`{name}`" not in manual] == []
