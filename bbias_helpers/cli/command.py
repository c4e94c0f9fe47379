"""The `bbias` command."""

import argparse
import io
import shutil
import sys
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path

from ..learning.file_predictions import predict_file
from ..tables import DataError
from ..workbook.parameter_file import read_parameters
from ..workbook.settings import TYPES
from . import runner
from .notebooks import bundled, plan


def _parser() -> argparse.ArgumentParser:
    """Declare the commands `run`, `init` and `predict`, with their flags."""
    parser = argparse.ArgumentParser("bbias", description="Find, measure and correct in-batch bias.")
    parser.add_argument("--version", action="version", version=version("bbias"))
    commands = parser.add_subparsers(dest="command", required=True)
    listed = f"parameters: {', '.join(TYPES)}"
    run = commands.add_parser("run", help="run notebooks and write a report", epilog=listed)
    run.set_defaults(p=[], f=[], sweep=[])
    run.add_argument("notebooks", nargs="*", metavar="NOTEBOOK", help="a number, name or path (default: all)")
    run.add_argument("-p", nargs=2, action="append", metavar=("NAME", "VALUE"), help="set a parameter")
    run.add_argument(
        "--sweep",
        nargs=2,
        action="append",
        metavar=("NAME", "VALUES"),
        help="run once for each value, such as 0,2,4",
    )
    run.add_argument("-f", action="append", type=Path, metavar="FILE", help="YAML parameters; -p overrides")
    run.add_argument("--out", type=Path, metavar="DIR", help="where to write (default: output)")
    init = commands.add_parser("init", help="make an editable copy of the notebooks and samples")
    init.add_argument("folder", type=Path, metavar="DIR")
    scoring = commands.add_parser("predict", help="label new items with a saved classifier")
    scoring.add_argument("classifier", type=Path, metavar="CLASSIFIER.json")
    scoring.add_argument("items", metavar="ITEMS_FILE")
    scoring.add_argument("--out", type=Path, default=Path("predictions.csv"), help="the file to write")
    scoring.add_argument("--columns", help="our names for the file's, such as item=id,text=body")
    scoring.add_argument("--encoding", help="of the file, if the detected one is wrong")
    scoring.add_argument("--features", help="a file of the items' numbers, if it was trained on numbers")
    scoring.add_argument("--threshold", type=float, help="a probability, in place of the stored one")
    scoring.add_argument("--embedding", help="where its embedding model is, if that has moved")
    return parser


def init(folder: Path) -> None:
    """Copy the notebooks and samples into a folder, keeping every file that is already there."""
    for path in sorted([*bundled("notebooks").glob("*.ipynb"), *bundled("data").glob("*.*")]):
        target = folder / path.parent.name / path.name
        if target.exists() or target.is_symlink():
            print(f"Kept your {target}")
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    print(f"The workbook is in {folder}. From there, use `bbias run` or `jupyter lab notebooks`.")


def _run(notebooks: list[str], options: argparse.Namespace) -> Path:
    """Run the notebooks once, or once for each swept value, and return the report's path."""
    names = [name for name, _ in options.p + options.sweep]
    for name in names:
        if names.count(name) > 1:
            raise DataError(f"`{name}` is set twice. To compare values, give only `--sweep {name} A,B`.")
    given = {name: value for path in options.f for name, value in read_parameters(path).items()}
    if options.sweep:
        given.pop("dry_run", None)  # a file that agreed to pay for one run has not agreed to several
    given.update(options.p)
    folder = given.pop("output_dir", None) or "output"
    out = options.out or Path(str(folder))
    if options.sweep:
        from .sweep import sweep  # slow to import

        return sweep(notebooks, given, dict(options.sweep), out)
    return runner.run(plan(notebooks, given), out)


def main(arguments: list[str] | None = None) -> int:
    """Carry out a command, and return its exit status.

    The status is 0 on success, 1 if a notebook failed, 2 if the command was refused, and 130 on Ctrl-C.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console may lack β
    words = sys.argv[1:] if arguments is None else arguments
    parser = _parser()
    # argparse takes only the first run of positional arguments, and notebooks may also follow the flags.
    options, late = parser.parse_known_args(words)
    command = vars(options).pop("command")
    if late and (command != "run" or any(word.startswith("-") for word in late)):
        parser.error(f"unrecognized arguments: {' '.join(late)}")
    try:
        if command == "init":
            init(options.folder)
        elif command == "predict":
            print(*predict_file(**vars(options)), sep="\n")
        else:
            notebooks = options.notebooks + late
            # After a flag, the 3 of `-p positive 2 3` would pass for notebook 03.
            leading = list(takewhile(lambda word: not word.startswith("-"), words))
            for word in notebooks:
                if len(word) == 1 and word not in leading:
                    raise DataError(
                        f"{word!r} stands alone. Write a list with commas, or a notebook as 0{word}."
                    )
            print(f"Report: {_run(notebooks, options).resolve()}")
    except (DataError, OSError, runner.NotebookFailed) as error:
        print(f"bbias: {error}", file=sys.stderr)
        return 1 if isinstance(error, runner.NotebookFailed) else 2
    except KeyboardInterrupt:
        print("bbias: Stopped. Earlier results are as they were.", file=sys.stderr)
        if getattr(options, "sweep", None):
            print("The same command goes on with the runs that are not finished.", file=sys.stderr)
        return 130
    return 0
