"""Which notebooks a run takes, and the parameters that each is given."""

import ast
import sys
from pathlib import Path
from typing import Any

import nbformat
import yaml

from ..tables import DataError, some
from ..workbook import parameters
from ..workbook.inputs import Inputs
from ..workbook.parameter_file import located
from ..workbook.parameters import INPUTS, SOURCES, inputs_among

CHOICE = "my_data.yml"  # the notebooks' `saved_choice`


def bundled(folder: str) -> Path:
    """The `notebooks` or `data` that come with the package: inside a wheel, or beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "bundled" / folder if (package / "bundled").is_dir() else package.parent / folder


def find_notebooks(names: list[str]) -> list[Path]:
    """Notebooks by number, name or path; all by default. A copy made by `bbias init` comes before ours."""
    first = Path("notebooks/01_data.ipynb")
    folder = (
        first.parent if first.is_file() and b"bbias_helpers" in first.read_bytes() else bundled("notebooks")
    )
    known = sorted(folder.glob("[0-9][0-9]_*.ipynb"))

    def find(name: str) -> Path:
        if name.endswith(".ipynb") and Path(name).is_file():
            return Path(name)
        for path in known:
            if name.zfill(2) in (path.name[:2], path.stem, path.name):
                return path
        if Path(name).is_file():
            raise DataError(f"{name} is no notebook. For crowd labels, write: -p judgments_file {name}")
        raise DataError(f"There is no notebook {name!r}. Choose from {some((p.stem for p in known), 20)}.")

    return list(dict.fromkeys(map(find, names))) or known


def _inputs_in(source: str, path: Path, given: dict[str, Any]) -> dict[str, Any]:
    """The inputs that a parameters cell sets. The cell is read, and not run."""
    values: dict[str, Any] = {}
    for statement in ast.parse(source).body:
        for name in {*parameters.assigned(ast.unparse(statement))} & {*INPUTS}:
            try:
                values[name] = ast.literal_eval(getattr(statement, "value", statement))
            except ValueError:
                if name in given:
                    continue
                remedy = "Write its value out, as text or a list, or give it with -p."
                raise DataError(f"The first cell of {path} computes `{name}`. {remedy}") from None
    return inputs_among(values)


def _first_cell(path: Path, given: dict[str, Any]) -> tuple[list[str], dict[str, Any]]:
    """The parameters that a notebook declares, and the inputs that its user has set among them."""
    try:
        cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        tagged = [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])]
        names = parameters.assigned("\n".join(tagged))
    except (ValueError, SyntaxError, nbformat.ValidationError) as error:
        raise DataError(f"{path} cannot be read as a notebook with parameters: {error}") from None
    if not tagged:
        raise DataError(f"{path} has no cell tagged 'parameters', so it would ignore them. Add the tag.")
    return names, located(_inputs_in("\n".join(tagged), path, given), path.parent)


def _goes_with(inputs: dict[str, Any], given: dict[str, Any]) -> bool:
    """Whether a first cell's inputs still read when the command names another file in place of one."""
    try:
        if inputs.keys() & given.keys() & set(SOURCES):
            Inputs(parameters.checked(inputs | given)).notes()
    except DataError:
        return False
    return True


def plan(names: list[str], given: dict[str, Any]) -> dict[Path, dict[str, Any]]:
    """Each notebook to run, with its parameters. Either all of them have real input, or none has.

    A notebook whose first cell names no file takes those of the first that does.
    """
    cells = {path: _first_cell(path, given) for path in find_notebooks(names)}
    declared = {name for names, _ in cells.values() for name in names}
    parameters.refuse_unknown(given, declared)
    if unused := sorted(given.keys() - declared):
        print(f"Not used by these notebooks: {', '.join(unused)}", file=sys.stderr)
    typed = given
    given = {name: value for name, value in given.items() if value not in (None, "")}
    first = next((inputs for _, inputs in cells.values() if inputs.keys() & SOURCES), {})
    real = any((first | given).get(name) for name in SOURCES if name in declared)
    choice = next(iter(cells)).parent / CHOICE
    if choice.is_file() and not real:
        print(f"This is the example. For the data chosen in notebook 01, add: -f {choice}", file=sys.stderr)
    planned = {}
    for path, (takes, own) in cells.items():
        inputs = own if own.keys() & SOURCES else first | own
        if not _goes_with(inputs, given):
            print(f"{path.stem}: the command's input replaces all of the first cell's.", file=sys.stderr)
            inputs = dict.fromkeys(own)
        ours = parameters.parsers_of(path.name[:2])
        taken = {n: value for n, value in parameters.checked(inputs | given, ours).items() if n in takes}
        added = {name: value for name, value in typed.items() if name in takes and name not in ours}
        taken |= {n: yaml.safe_load(value) if isinstance(value, str) else value for n, value in added.items()}
        if real and set(takes) & set(SOURCES) and not any(map(taken.get, SOURCES)):
            print(f"{path.stem} is left out: it takes none of this run's input.", file=sys.stderr)
        else:
            planned[path] = taken | dict.fromkeys({"saved_choice"} & {*takes})
    return planned
