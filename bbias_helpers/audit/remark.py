"""What an estimator has to say besides its numbers. `wording` turns each remark into words."""

from typing import Any


class Remark:
    """A `key` of `wording.PHRASES`, and the numbers that go into that phrase."""

    def __init__(self, key: str, **values: Any) -> None:
        self.key, self.values = key, values

    def __repr__(self) -> str:
        return f"Remark({self.key!r}, {self.values})"
