"""The `bbias` command."""

import argparse
import shutil
import sys
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml

from ..tables import DataError
from ..workbook import parameters
from . import runner


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bbias", description="Find, measure and correct in-batch annotation bias."
    )
    parser.add_argument("--version", action="version", version=version("bbias"))
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        help="run notebooks and write a report",
        epilog=f"parameters: {', '.join(parameters.PARAMETERS)}",
    )
    run.add_argument(
        "notebooks",
        nargs="*",
        metavar="NOTEBOOK",
        help="a number such as 02, a name or a path (default: all)",
    )
    run.add_argument(
        "-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a parameter"
    )
    run.add_argument(
        "-f",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="parameters in YAML; -p overrides them",
    )
    run.add_argument("--out", type=Path, metavar="DIR", help="where to write (default: output)")
    init = commands.add_parser("init", help="make an editable copy of the notebooks and samples")
    init.add_argument("folder", type=Path, metavar="DIR")
    return parser


def _read_parameters(path: Path) -> dict[str, Any]:
    try:
        # Every value stays text, so that `007`, `no` and `1e-3` reach their parameter's own check unchanged.
        found = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise DataError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(found, dict):
        raise DataError(f"{path} must hold lines such as `rounds: 20`.")
    return {name: None if value in ("null", "~") else value for name, value in found.items()}


def init(folder: Path) -> None:
    """Copy the notebooks and samples into a folder, keeping every file that is already there."""
    for name in ("notebooks", "data"):
        source = runner.bundled(name)
        for path in sorted(filter(Path.is_file, source.rglob("*"))):
            target = folder / name / path.relative_to(source)
            if ".ipynb_checkpoints" in path.parts:
                continue
            if target.exists() or target.is_symlink():
                print(f"Kept your {target}")
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, target)
    print(f"The workbook is in {folder}. From there, use `bbias run` or `jupyter lab notebooks`.")


def main(arguments: list[str] | None = None) -> int:
    """Exit with 0 on success, 1 if a notebook failed, and 2 if the command was refused before any started."""
    parser = _parser()
    options, late = parser.parse_known_args(arguments)
    # argparse takes only the first run of positional arguments, and notebooks may also follow the flags.
    if late and (options.command != "run" or any(word.startswith("-") for word in late)):
        parser.error(f"unrecognized arguments: {' '.join(late)}")
    leading = list(
        takewhile(lambda word: not word.startswith("-"), sys.argv[1:] if arguments is None else arguments)
    )
    try:
        if options.command == "init":
            init(options.folder)
            return 0
        for word in [word for word in options.notebooks + late if len(word) == 1 and word not in leading]:
            raise DataError(
                f"{word!r} stands alone. Write a list with commas (2,3), or a notebook as 0{word}."
            )
        given = {name: value for path in options.f for name, value in _read_parameters(path).items()} | dict(
            options.p
        )
        folder = parameters.checked({"output_dir": given.pop("output_dir", None)})["output_dir"]
        report = runner.run(options.notebooks + late, given, options.out or Path(folder or "output"))
    except (DataError, OSError, runner.NotebookFailed) as error:
        print(f"bbias: {error}", file=sys.stderr)
        return 1 if isinstance(error, runner.NotebookFailed) else 2
    print(f"Report: {report.resolve()}")
    return 0
