"""Which notebooks a run takes, and the parameters that each is given.

A notebook's first cell is the one that is tagged "parameters". Inputs are the parameters that name the user's
files or say how to read them, and SOURCES are those of them that name a main file. A parameter can be set in
the first cell or by the command, and the command wins.
"""

import ast
import sys
from pathlib import Path
from symtable import symtable

import nbformat
import yaml

from ..tables import DataError, some
from ..workbook.loading import read_data
from ..workbook.parameter_file import CHOICE, located
from ..workbook.settings import (
    INPUTS,
    SOURCES,
    Given,
    Settings,
    checked,
    inputs_among,
    refuse_unknown,
    taken_by,
)

Plan = dict[Path, Given]  # each notebook to run, with its parameters


def bundled(folder: str) -> Path:
    """Return our folder of `notebooks` or `data`: inside a wheel, or beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "bundled" / folder if (package / "bundled").is_dir() else package.parent / folder


def find_notebooks(names: list[str]) -> list[Path]:
    """Find notebooks by number, name or path, or else all. A copy made by `bbias init` comes before ours."""
    copy = Path("notebooks/01_data.ipynb")
    is_copied = copy.is_file() and b"bbias_helpers" in copy.read_bytes()
    folder = copy.parent if is_copied else bundled("notebooks")
    known = sorted(folder.glob("[0-9][0-9]_*.ipynb"))
    found = []
    for name in names:
        matches = [path for path in known if name.zfill(2) in (path.name[:2], path.stem, path.name)]
        if name.endswith(".ipynb") and Path(name).is_file():
            matches = [Path(name)]
        if not matches:
            raise DataError(
                f"There is no notebook {name!r}. Choose from {some((path.stem for path in known), 20)}. "
                "For a file of crowd labels, write: -p judgments_file FILE"
            )
        found.append(matches[0])
    return found or known


def is_unedited(path: Path) -> bool:
    """Say whether a notebook is one of ours, just as we give it out."""
    original = bundled("notebooks") / path.name
    return original.is_file() and original.read_bytes() == path.read_bytes()


def assigned(source: str) -> set[str]:
    """Return the names that some code sets."""
    return {name.get_name() for name in symtable(source, "cell", "exec").get_symbols() if name.is_assigned()}


def _inputs_in(source: str, path: Path, given: Given) -> Given:
    """Return the input parameters that the `source` of a first cell sets. The cell is read, and not run.

    A value that the cell computes is refused, unless the command has `given` one in its place.
    """
    values = {}
    for statement in ast.parse(source).body:
        for name in assigned(ast.unparse(statement)).intersection(INPUTS):
            try:
                values[name] = ast.literal_eval(getattr(statement, "value", statement))
            except ValueError:
                if name not in given:
                    raise DataError(
                        f"The first cell of {path} computes `{name}`. "
                        "Write its value out, as text or a list, or give it with -p."
                    ) from None
    return inputs_among(values)


def _first_cell(path: Path, given: Given) -> tuple[set[str], Given]:
    """Return the parameters that a notebook takes, and the inputs that its user has set among them.

    A notebook that declares one of our input files reads its settings as ours do, and so takes ours.
    """
    try:
        cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        tagged = [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])]
        source = "\n".join(tagged)
        names = assigned(source)
    except (ValueError, SyntaxError, nbformat.ValidationError) as error:
        raise DataError(f"{path} cannot be read as a notebook with parameters: {error}") from None
    if not tagged:
        raise DataError(f"{path} has no cell tagged 'parameters', so it would ignore them. Add the tag.")
    if names.intersection(SOURCES):
        names.update(taken_by(path.name[:2]))
    return names, located(_inputs_in(source, path, given), path.parent)


def _goes_with(inputs: Given, given: Given) -> bool:
    """Say whether a first cell's `inputs` can be used together with the parameters `given` by the command.

    Suppose that the cell sets `judgments_file` to a.csv and `answer` to verdict, and the command gives b.csv.
    Then b.csv is read with that `answer`, and the result is False if it cannot be.
    """
    try:
        if inputs.keys() & given.keys() & set(SOURCES):
            read_data(Settings.of(inputs | given))
    except DataError:
        return False
    return True


def plan(names: list[str], typed: Given) -> Plan:
    """Return each notebook to run, with its checked parameters. Either all have real input, or none has.

    `typed` are the command's parameters. A notebook whose first cell names no file takes the files of the
    first notebook that does.
    """
    cells = {path: _first_cell(path, typed) for path in find_notebooks(names)}
    declared = {name for takes, _ in cells.values() for name in takes}
    refuse_unknown(typed, declared)
    unused = sorted(typed.keys() - declared)
    if unused:
        print(f"Not used by these notebooks: {', '.join(unused)}", file=sys.stderr)
    given = {name: value for name, value in typed.items() if value not in (None, "")}
    first = next((inputs for _, inputs in cells.values() if inputs.keys() & SOURCES), {})
    choice = next(iter(cells)).parent / CHOICE
    if choice.is_file() and not (first | given).keys() & SOURCES:
        print(f"This is the example. For the data chosen in notebook 01, add: -f {choice}", file=sys.stderr)
    planned = {}
    for path, (takes, own) in cells.items():
        inputs = own if own.keys() & SOURCES else first | own
        if not _goes_with(inputs, given):
            print(f"{path.stem}: the command's input replaces all of the first cell's.", file=sys.stderr)
            inputs = {}
        number = path.name[:2]
        # The saved choice is turned off, and so is any input of the first cell that is not to be used.
        values = dict.fromkeys(["saved_choice", *own]) | checked(inputs | given, number)
        for name in takes.intersection(typed).difference(taken_by(number)):  # a user's own parameter
            values[name] = yaml.safe_load(typed[name]) if isinstance(typed[name], str) else typed[name]
        planned[path] = {name: value for name, value in values.items() if name in takes}
    return planned
