"""Parameter files: those that users write for `bbias run -f`, and the one that holds notebook 01's choice."""

from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

import yaml

from ..reading import input_files
from ..reading.datasets import dataset_name
from ..reading.writing import write_whole
from ..tables import DataError
from .settings import FILES

CHOICE = "my_data.yml"  # the notebooks' `saved_choice`
VERSION = 2  # of the saved choice and the remembered ones. Version 1 had no blank, levels, sheet or header


def located(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Parameters that were written in `folder`, with the paths that exist there made absolute."""
    if folder.resolve() == Path.cwd():
        return given
    found = dict(given)
    with chdir(folder):
        for name in FILES:
            with suppress(DataError):
                if given.get(name) and not dataset_name(given[name]):
                    files = input_files(given[name])
                    if isinstance(given[name], str) and Path(given[name]).is_dir():
                        files = [Path(given[name])]  # results are named after it
                    paths = [str(path.resolve()) for path in files]
                    found[name] = paths[0] if len(paths) == 1 else paths
        if given.get("campaign_dir") and Path(given["campaign_dir"]).is_dir():
            found["campaign_dir"] = str(Path(given["campaign_dir"]).resolve())
    return found


def read_mapping(path: Path) -> tuple[dict[str, Any], str | None]:
    """A YAML file's content, and its `format_version` if it has one, which may not be past ours."""
    try:
        # Every value stays text, so that `007`, `no` and `1e-3` reach their parameter's own check unchanged.
        found = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise DataError(f"{path} is not valid YAML. Mend it: {' '.join(str(error).split())}") from None
    if not isinstance(found, dict):
        raise DataError(f"{path} must hold lines such as `rounds: 20`.")
    version = found.pop("format_version", None)
    if version not in (None, "1", "2"):
        raise DataError(f"{path} is stored in version {version}, past {VERSION}. Upgrade bbias.")
    return found, version


def read_parameters(path: Path) -> dict[str, Any]:
    """In a file with a `format_version`, as the saved choice is, paths start from the file's own folder."""
    found, version = read_mapping(path)
    given = {name: None if value in ("null", "~") else value for name, value in found.items()}
    return located(given, path.parent) if version else given


def save_choice(given: dict[str, Any], path: Path) -> None:
    text = yaml.safe_dump({"format_version": VERSION} | given, allow_unicode=True, sort_keys=False)
    write_whole(path, f"# Written by notebook 01. In batch: bbias run -f {path}\n{text}".encode())
