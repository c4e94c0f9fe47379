"""What a campaign asks and how it chooses. Everything that could stop a later round is checked here."""

from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from .. import tables
from ..labels import classifier
from ..reading.labels import as_list
from ..reading.values import word
from ..selection import fast, resolve
from ..selection.select import ENTROPY_WEIGHT, SOLVERS
from ..tables import DataError, some

PILOTS = ("none", "positives", "size")


def class_key(name: Any) -> str:
    """A class without its accidents of spelling. Yes, true and 1 are one class."""
    plain = word(str(name))
    return "1" if plain in tables.YES else "0" if plain in tables.NO else plain


def tidied(given: dict[str, Any]) -> dict[str, Any]:
    """The settings that were given, spelt as they are stored."""
    if unknown := sorted(set(given) - set(known := [one.name for one in fields(Settings)])):
        raise DataError(f"There is no setting {some(unknown)}. Choose from {some(known, 20)}.")
    given = {name: getattr(value, "tolist", lambda v=value: v)() for name, value in given.items()}
    given = {name: value for name, value in given.items() if value not in (None, "", [])}
    if "strategy" in given:
        given["strategy"] = "auto" if str(given["strategy"]).lower() == "auto" else resolve(given["strategy"])
    if "classes" in given:
        given["classes"] = [name.strip() for name in as_list(given["classes"])]
        if sorted(map(class_key, given["classes"])) == ["0", "1"]:
            given["classes"].sort(key=class_key)
    return given


@dataclass(frozen=True)
class Settings:
    """`classes` are the choices that workers see, and `votes` is how many workers should answer a batch."""

    question: str = "Choose a label for each item."
    classes: list[str] = field(default_factory=lambda: ["no", "yes"])
    strategy: str = "auto"
    k: int = 5
    n_batches: int = 50
    max_per_group: int = 1
    votes: int = 5
    seed: int = 0
    solver: str = "fast"
    regularization: float = classifier.REGULARIZATION
    entropy_weight: float = ENTROPY_WEIGHT
    pilot: str = "none"
    pilot_batches: int = 200

    def __post_init__(self) -> None:
        def require(name: str, valid: bool, remedy: str) -> None:
            if not valid:
                raise DataError(f"`{name}` is {getattr(self, name)!r}. {remedy}.")

        for name in ("k", "n_batches", "max_per_group", "votes", "pilot_batches", "seed"):
            value, least = getattr(self, name), int(name != "seed")
            require(name, type(value) is int and value >= least, f"Give a whole number of at least {least}")
        for name in ("regularization", "entropy_weight"):
            require(name, type(getattr(self, name)) in (int, float), "Give a number")
        m, keys = len(self.classes), set(map(class_key, self.classes)) - {""}
        require("question", isinstance(self.question, str), "Give a sentence")
        require("k", self.k <= tables.MAX_PAGE_SIZE, f"A page holds at most {tables.MAX_PAGE_SIZE} items")
        require("regularization", self.regularization > 0, "Give a number above 0")
        require("entropy_weight", 0 <= self.entropy_weight <= 1, "Give a number from 0 to 1")
        require("solver", self.solver in SOLVERS, f"Choose one of {some(SOLVERS)}")
        require("pilot", self.pilot in PILOTS, f"Choose one of {some(PILOTS)}")
        require(
            "classes",
            2 <= len(keys) == m <= tables.MAX_CLASSES,
            f"Set it to 2 to {tables.MAX_CLASSES} different choices, such as ham,spam",
        )
        require(
            "classes",
            all(name.isprintable() and not set(name) & set("$|") for name in self.classes),
            "Label Studio cannot offer a choice that holds $, | or a line break. Rename it",
        )
        strategy = resolve(self.strategy, m)
        require("strategy", strategy != "VR" or m == 2, f"It takes two classes, not {m}. Use MU")
        require("pilot", self.pilot == "none" or m == 2, f"It takes two classes, not {m}. Leave it out")
        largest = fast.LARGEST_K["optimistic"]
        require(
            "solver",
            strategy not in ("DA", "WDA") or self.solver != "fast" or (m == 2 and self.k <= largest),
            f"It takes two classes and a `k` of up to {largest}. Set it to 'algorithm1'",
        )

    @property
    def labels(self) -> list[Any]:
        """Each class as the tables write it: 0 and 1 for no and yes, and otherwise its name."""
        return [0, 1] if list(map(class_key, self.classes)) == ["0", "1"] else self.classes

    def coded(self, answers: pd.Series) -> pd.Series:
        """Answers as `labels`, and missing where one is no class."""
        labels = dict(zip(map(class_key, self.classes), self.labels, strict=True))
        written = tables.as_text(answers)
        found = written.map({answer: labels.get(class_key(answer)) for answer in written.dropna().unique()})
        return found.astype("Int64" if self.labels == [0, 1] else "str")
