"""What a notebook needs beside the methods: its settings and input, its panels, and its files.

These are the names that notebooks import, and they keep working in later releases.
"""

from importlib import import_module
from typing import Any

from ..markup import Note, Overview, Skipped
from ..tables.errors import unknown_name
from .asking import ModelSetup
from .check_sheet import CheckSheet
from .label_files import LabelFiles
from .notebook import attempt, load, read_settings, stop
from .saving import download, save

_WIDGETS = {
    "Chooser": "chooser",
    "CrowdPanel": "crowd_panel",
    "CurvesPanel": "curves_panel",
    "Panel": "panel",
}


def __getattr__(name: str) -> Any:
    """Import a widget on its first use, since a batch run has no use for its libraries."""
    if name in _WIDGETS:
        return getattr(import_module(f".{_WIDGETS[name]}", __name__), name)
    return unknown_name(name)
