"""An upload button, and the folder where its files are kept. Its browser half is `upload.js`.

ipywidgets' own button sends a file of any size. Past 10 MiB Jupyter drops the connection, and says nothing.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from ..reading.writing import write_whole
from ..tables import DataError

UPLOADS = Path("uploads")
LIMIT = 10_000_000  # bytes in a file
DRAG = (
    "Drag it into JupyterLab's file browser beside this notebook, "
    "run all cells again, and pick it in the list."
)


def _holds(path: Path, files: dict[str, bytes]) -> bool:
    """Say whether the earlier upload at `path` has exactly the content of these `files`."""
    if len(files) == 1:
        return path.is_file() and path.read_bytes() in files.values()
    return {file.name: file.is_file() and file.read_bytes() for file in path.glob("*")} == files


def keep(files: dict[str, bytes]) -> Path:
    """Save one file in `uploads/`, or several in a folder there. Return its path.

    `files` has each file's content by its name. An earlier upload with other content is never replaced.
    """
    files = {Path(name).name: content for name, content in files.items()}
    first = min(files)
    several = len(files) > 1
    path = UPLOADS / (f"{Path(first).stem}_and_{len(files) - 1}_more" if several else first)
    while path.exists() and not _holds(path, files):
        path = path.with_name(f"new_{path.name}")
    for name, content in files.items():
        write_whole(path / name if several else path, content)
    return path


class Upload(anywidget.AnyWidget):
    """A button that keeps the files which a user picks.

    Parameters
    ----------
    kept : callable
        Takes the path of the file, or of the folder of several.
    refused : callable
        Takes the reason why nothing was kept.
    **traits
        `description`, and `multiple` to allow several files.
    """

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    description = traitlets.Unicode().tag(sync=True)
    multiple = traitlets.Bool(False).tag(sync=True)
    limit = traitlets.Int(LIMIT).tag(sync=True)

    def __init__(self, kept: Callable, refused: Callable, **traits: Any) -> None:
        super().__init__(**traits)
        self._kept = kept
        self._refused = refused
        self._files: dict = {}
        self.on_msg(self.receive)

    def receive(self, _widget: Any, message: dict[str, Any], buffers: list[Any]) -> None:
        """Take one message from the browser: a file, a refusal, or word that all files have been sent."""
        if message["event"] == "file":
            self._files[message["name"]] = b"".join(buffers)
        elif message["event"] == "too large":
            size = math.ceil(message["size"] / 100_000) / 10  # rounded up, to stay past the limit
            self._refused(f"{message['name']} has {size:,} MB, and the limit is 10 MB. {DRAG}")
        elif message["event"] == "unreadable":
            self._refused(f"The browser could not open that ({message['cause']}). {DRAG}")
        else:
            files = self._files
            self._files = {}
            try:
                path = keep(files)
            except (DataError, OSError) as error:
                self._refused(str(error))
            else:
                self._kept(path.as_posix())
