"""What the notebooks of one `bbias run` make once, and leave for each other in their `shared_dir`."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from ..reading.writing import write_whole
from .settings import Settings


def shared_table(settings: Settings, key: Any, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Return the table that `make` gives. Only the first notebook of a run to ask for a `key` calls it."""
    if not settings.shared_dir:
        return make()
    path = Path(settings.shared_dir, hashlib.sha256(repr(key).encode()).hexdigest())
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            write_whole(path, make().to_parquet())
    return pd.read_parquet(path)
