import pytest

from bbias_helpers import cli
from bbias_helpers.audit import coupling_result
from bbias_helpers.cli import runner
from benchmarks.common import NO_SHARED, SHARED

from .helpers import in_process, stand_in
from .helpers.browser import home, lab, page  # noqa: F401 (fixtures)


@pytest.fixture(scope="session")
def shared():
    """The folder of real crowd data, which may not be redistributed with the project."""
    if not SHARED.is_dir():
        pytest.skip(NO_SHARED)
    return SHARED


@pytest.fixture
def run(tmp_path, monkeypatch):
    """`bbias run` from an empty folder. Returns the report. Only `kernels` starts real ones."""
    monkeypatch.chdir(tmp_path)

    def report(words, *, kernels=False, **given):
        flags = [word for name, value in given.items() for word in ("-p", name, str(value))]
        with monkeypatch.context() as patch:
            if not kernels:
                patch.setattr(runner, "side_by_side", in_process.one_by_one)
                patch.setattr(
                    coupling_result, "SIMULATED_ANSWERS", 40_000
                )  # rougher, and seconds faster a verdict
            assert cli.main(["run", *words.split(), *flags]) == 0
        html = (tmp_path / "output" / "report.html").read_text(encoding="utf-8")
        assert "Warning" not in html
        return html

    return report


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A stand-in model server, which is also the default address, and an empty store of replies."""
    with stand_in.serving() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        monkeypatch.setenv("OPENAI_API_KEY", stand_in.KEY)
        monkeypatch.setenv("BBIAS_CACHE", str(tmp_path / "cache"))
        yield running
