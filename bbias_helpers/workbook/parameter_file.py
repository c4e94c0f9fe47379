"""Parameter files: those that users write for `bbias run -f`, and the one that holds notebook 01's choice."""

from contextlib import chdir, suppress
from pathlib import Path

import yaml

from ..reading import input_files
from ..reading.datasets import dataset_name
from ..reading.writing import write_whole
from ..tables import DataError
from .settings import FILES, Given

CHOICE = "my_data.yml"  # the notebooks' `saved_choice`
VERSION = 2  # of the saved choice and the remembered ones. Version 1 had no blank, levels, sheet or header


def located(given: Given, folder: Path) -> Given:
    """Return parameters whose paths start from `folder`, with those paths made absolute.

    For example, `judgments_file: job.csv` in notebooks/my_data.yml means notebooks/job.csv, wherever the
    command is run. A path that does not exist there, and the name of a public data set, stay as they are.
    """
    if folder.resolve() == Path.cwd():
        return given
    found = dict(given)
    with chdir(folder):
        for name, value in given.items():
            is_path = value and (name in FILES or name == "campaign_dir")
            if is_path and isinstance(value, str) and Path(value).is_dir():
                found[name] = str(Path(value).resolve())  # results are named after a folder, so it stays one
            elif is_path and name in FILES:
                with suppress(DataError):
                    if not dataset_name(value):
                        paths = [str(path.resolve()) for path in input_files(value)]
                        found[name] = paths[0] if len(paths) == 1 else paths
    return found


def read_mapping(path: Path) -> Given:
    """Read a YAML file of names and values. Refuse one whose `format_version` is past ours."""
    try:
        # Every value stays text, so that `007`, `no` and `1e-3` reach their parameter's own check unchanged.
        found = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise DataError(f"{path} is not valid YAML. Mend it: {' '.join(str(error).split())}") from None
    if not isinstance(found, dict):
        raise DataError(f"{path} must hold lines such as `rounds: 20`.")
    if found.get("format_version") not in (None, "1", "2"):
        raise DataError(f"{path} is stored in version {found['format_version']}. Upgrade bbias.")
    return found


def write_mapping(content: Given, path: Path, comment: str) -> None:
    """Write one of the panel's YAML files, with its `format_version` and a `comment` on top."""
    text = yaml.safe_dump({"format_version": VERSION} | content, allow_unicode=True, sort_keys=False)
    write_whole(path, f"# Written by notebook 01. {comment}\n{text}".encode())


def read_parameters(path: Path) -> Given:
    """Read a parameter file. In one with a `format_version`, paths start from the file's own folder."""
    given = {name: None if value in ("null", "~") else value for name, value in read_mapping(path).items()}
    return located(given, path.parent) if given.pop("format_version", None) else given
