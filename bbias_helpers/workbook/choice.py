"""How a change in notebook 01's panel alters the chosen parameters, and what is remembered of each file.

`chosen` is the input parameters that are set, by name, such as {"judgments_file": "job.csv", "answer":
"verdict"}. A role is what a column holds, such as the worker or the item. The parameter `columns` names the
column of each role, as in `worker=rater,item=id`.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..reading.settings import listing
from ..reading.table import NAMES, parse_columns
from ..tables import DataError
from .parameter_file import read_mapping, write_mapping
from .settings import DESCRIBING, Given, checked, inputs_among

ITEMS = ("items_file", *DESCRIBING["items_file"])
# The parameters that go with a file. Ids may mean other items in another job, so the items go too.
BELONGING = DESCRIBING | {
    "judgments_file": (*DESCRIBING["judgments_file"], "missing", "encoding", "scale", "dealt", *ITEMS)
}
# What a new value of each parameter makes meaningless.
RESETS = {
    **BELONGING,
    **dict.fromkeys(["layout", "sheet", "header"], ("answer", "columns", "positive", "scale")),
    "answer": ("positive", "scale"),
    "positive": ("scale",),
    "scale": ("positive",),
}
ROLES = ("worker", "item", "text", "group", "gold", "batch")  # the parts of `columns` that have a control
NO_COLUMN = "(none)"


def as_typed(value: Any) -> str:
    """Write a parameter's value as one would type it: `a,b` for a list, and `a=b,c=d` for a mapping."""
    parts = [f"{name}={part}" for name, part in value.items()] if isinstance(value, dict) else np.ravel(value)
    return ",".join(map(str, parts))


def roles_among(chosen: Given) -> Given:
    """Return the column of each role that the parameter `columns` names."""
    with suppress(DataError):  # the preview reports it
        roles = parse_columns(chosen.get("columns"), NAMES, "`columns`")
        return {role: name or NO_COLUMN for role, name in roles.items()}
    return {}


class Remembered:
    """The settings that each file had when it was last chosen.

    They are stored beside the saved `choice`: for my_data.yml, in my_data_remembered.yml. `files` holds them
    by parameter and then by path. If the stored file cannot be read, `problem` says so, and it is left alone.
    """

    def __init__(self, choice: Path) -> None:
        self.path = choice.with_stem(f"{choice.stem}_remembered")
        self.files: Given = {source: {} for source in BELONGING}
        self.problem = ""
        try:
            stored = read_mapping(self.path) if self.path.exists() else {}
            for source in BELONGING:
                for path, settings in stored.get(source, {}).items():
                    checked(settings | {source: path})
                    self.files[source][path] = settings
        except (DataError, OSError, AttributeError, TypeError) as error:
            self.problem = (
                f"Each file's choices are not remembered until you mend or delete {self.path}. {error}"
            )

    def _note(self, chosen: Given) -> None:
        """Put the settings of the files that are `chosen` into `files`."""
        for source in BELONGING.keys() & chosen:
            own = {name: chosen[name] for name in BELONGING[source] if name in chosen}
            self.files[source][as_typed(chosen[source])] = own

    def save(self, chosen: Given) -> None:
        """Store the `chosen` settings with all the others, unless the stored file has a `problem`."""
        self._note(chosen)
        if not self.problem:
            write_mapping(self.files, self.path, "It holds the choices for each file.")

    def changed(self, chosen: Given, name: str, value: Any) -> Given:
        """Return `chosen` with the parameter or role `name` set to `value`, or cleared if that is empty.

        The parameters that the change makes meaningless (see RESETS) are dropped. If `value` is a file that
        was chosen before, the settings that it had then are restored.
        """
        self._note(chosen)
        stale = {name, *RESETS.get(name, ())}
        if name in ROLES:
            roles = roles_among(chosen) | {name: value}
            value = as_typed({role: column for role, column in roles.items() if column}).replace(
                NO_COLUMN, ""
            )
            name = "columns"
        elif name == "answer" and isinstance(value, list):
            value = listing(value)
            stale = set()  # other annotators answer the same question
        earlier = self.files.get(name, {}).get(as_typed(value), {})
        if name == "judgments_file" and name not in chosen and "items_file" not in earlier:
            stale -= set(ITEMS)  # they were chosen first, for the crowd labels that now follow
        kept = {other: setting for other, setting in chosen.items() if other not in stale}
        return inputs_among(checked(kept | earlier | {name: value or None}))
