"""How a change in notebook 01's panel alters the choice, and what is remembered of each file."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..reading.settings import listing
from ..reading.table import NAMES, parse_columns
from ..reading.writing import write_whole
from ..tables import DataError
from .parameter_file import VERSION, read_mapping
from .settings import DESCRIBING, checked, inputs_among

ITEMS = ("items_file", *DESCRIBING["items_file"])
# The parameters that go with a file. Ids may mean other items in another job, so the items go too.
BELONGING = {
    "judgments_file": (*DESCRIBING["judgments_file"], "missing", "encoding", "scale", "dealt", *ITEMS),
    "items_file": DESCRIBING["items_file"],
}
# What a new value of each parameter makes meaningless.
RESETS = {
    **BELONGING,
    **dict.fromkeys(["layout", "sheet", "header"], ("answer", "columns", "positive", "scale")),
    "answer": ("positive", "scale"),
    "positive": ("scale",),
    "scale": ("positive",),
}
# The parts of `columns` that have a control of their own.
ROLES = {role: f"{role.title()} column" for role in ("worker", "item", "text", "group", "gold", "batch")}
NO_COLUMN = "(none)"


def as_typed(value: Any) -> str:
    """A parameter's value as one would type it: `a,b` for a list, and `a=b,c=d` for a mapping."""
    parts = [f"{name}={part}" for name, part in value.items()] if isinstance(value, dict) else np.ravel(value)
    return ",".join(map(str, parts))


def roles_among(chosen: dict[str, Any]) -> dict[str, Any]:
    """The column of each role that `columns` names."""
    with suppress(DataError):  # the preview reports it
        roles = parse_columns(chosen.get("columns"), NAMES, "`columns`")
        return {role: name or NO_COLUMN for role, name in roles.items()}
    return {}


class Remembered:
    """The settings that each file had when it was last chosen.

    Parameters
    ----------
    choice : Path
        The saved choice, such as my_data.yml. These are kept beside it, in my_data_remembered.yml.
    """

    def __init__(self, choice: Path) -> None:
        self.path = choice.with_stem(f"{choice.stem}_remembered")
        self.files: dict[str, dict[str, Any]] = {source: {} for source in BELONGING}
        self.problem = ""  # why the stored file is neither used nor replaced
        try:
            if self.path.exists():
                self.files = self._read()
        except (DataError, OSError) as error:
            self.problem = (
                f"Each file's choices are not remembered until you mend or delete {self.path}. {error}"
            )

    def _read(self) -> dict[str, dict[str, Any]]:
        stored, _ = read_mapping(self.path)
        files = {source: stored.get(source, {}) for source in BELONGING}
        for source, by_path in files.items():
            if not (isinstance(by_path, dict) and all(isinstance(one, dict) for one in by_path.values())):
                raise DataError(f"`{source}` must hold each file's path, and under that its settings.")
            for path, settings in by_path.items():
                checked(settings | {source: path})
        return files

    def note(self, chosen: dict[str, Any]) -> None:
        """Take in the settings of the files that are `chosen`."""
        for source in BELONGING.keys() & chosen:
            own = {name: chosen[name] for name in BELONGING[source] if name in chosen}
            self.files[source][as_typed(chosen[source])] = own

    def save(self, chosen: dict[str, Any]) -> None:
        """Write the `chosen` settings and all that was noted, unless the stored file has a `problem`."""
        self.note(chosen)
        if not self.problem:
            text = yaml.safe_dump(
                {"format_version": VERSION} | self.files, allow_unicode=True, sort_keys=False
            )
            write_whole(self.path, f"# Written by notebook 01: the choices for each file.\n{text}".encode())

    def changed(self, chosen: dict[str, Any], name: str, value: Any) -> dict[str, Any]:
        """The choice with one parameter or role set or cleared. A file comes back with its settings."""
        self.note(chosen)
        stale = {name, *RESETS.get(name, ())}
        if name in ROLES:
            roles = roles_among(chosen) | {name: value}
            value = as_typed({role: one for role, one in roles.items() if one}).replace(NO_COLUMN, "")
            name = "columns"
        elif name == "answer" and isinstance(value, list):
            value = listing(value)
            stale = set()  # other annotators answer the same question
        earlier = self.files.get(name, {}).get(as_typed(value), {})
        if name == "judgments_file" and name not in chosen and "items_file" not in earlier:
            stale -= {*ITEMS}  # they were chosen first, for the crowd labels that now follow
        kept = {other: setting for other, setting in chosen.items() if other not in stale}
        return inputs_among(checked(kept | earlier | {name: value or None}))
