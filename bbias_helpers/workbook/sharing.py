"""What the notebooks of one `bbias run` make once, and leave for each other in their `shared_dir`."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from ..reading import Reading
from .settings import Settings


def shared_reading(settings: Settings, key: Any, read: Callable[[], Reading]) -> Reading:
    """What `read` gives. Only the first notebook to ask for a `key` calls it."""
    if not settings.shared_dir:
        return read()
    path = Path(settings.shared_dir, hashlib.sha256(repr(key).encode()).hexdigest())
    about = path.with_suffix(".json")
    with FileLock(path.with_suffix(".lock")):
        if not about.exists():
            table, *facts = read()
            table.to_parquet(path)
            about.write_text(json.dumps(facts))
    return Reading(pd.read_parquet(path), *json.loads(about.read_text()))


def shared_table(settings: Settings, key: Any, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """What `make` gives, in the same way."""
    return shared_reading(settings, key, lambda: Reading(make(), "", [])).table
