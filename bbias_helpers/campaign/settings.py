"""What a campaign asks and how it chooses. Everything that could stop a later round is checked here."""

from dataclasses import dataclass, field, fields
from typing import Any, NoReturn

import pandas as pd

from .. import tables
from ..checks import RULES, check
from ..labels import classifier
from ..reading.labels import as_list
from ..reading.values import word
from ..selection import fast, resolve
from ..selection.select import ENTROPY_WEIGHT
from ..tables import DataError, some

CHANGEABLE = ("budget", "wanted_precision")  # a new value takes the stored one's place


def class_key(name: Any) -> str:
    """A class without its accidents of spelling. Yes, true and 1 are one class."""
    plain = word(str(name))
    return "1" if plain in tables.YES else "0" if plain in tables.NO else plain


def tidied(given: dict[str, Any]) -> dict[str, Any]:
    """The settings that were given, spelt as they are stored."""
    known = [one.name for one in fields(Settings)]
    if unknown := sorted(set(given) - set(known)):
        raise DataError(f"There is no setting {some(unknown)}. Choose from {some(known, 20)}.")
    given = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in given.items()}
    given = {name: value for name, value in given.items() if value not in (None, "", [])}
    if "strategy" in given:
        given["strategy"] = "auto" if str(given["strategy"]).lower() == "auto" else resolve(given["strategy"])
    if "embedding" in given:
        given["embedding"] = str(given["embedding"])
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
    pages: str = "fixed"
    embedding: str | None = None
    check_share: float = 0.2
    budget: int | None = None
    wanted_precision: float | None = None

    def __post_init__(self) -> None:
        def refuse(name: str, remedy: str) -> NoReturn:
            raise DataError(f"`{name}` is {getattr(self, name)!r}. {remedy}.")

        check(**{name: value for name, value in vars(self).items() if name in RULES and value is not None})
        m, distinct = len(self.classes), set(map(class_key, self.classes)) - {""}
        strategy, largest = resolve(self.strategy, m), fast.LARGEST_K["optimistic"]
        if not isinstance(self.question, str):
            refuse("question", "Give a sentence")
        if len(distinct) != m or not 2 <= m <= tables.MAX_CLASSES:
            refuse("classes", f"Set it to 2 to {tables.MAX_CLASSES} different choices, such as ham,spam")
        if any(set(name) & set("$|") or not name.isprintable() for name in self.classes):
            refuse("classes", "Label Studio cannot offer a choice that holds $, | or a line break. Rename it")
        if m > 2 and strategy == "VR":
            refuse("strategy", f"It takes two classes, not {m}. Use MU")
        if m > 2 and self.pilot != "none":
            refuse("pilot", f"It takes two classes, not {m}. Leave it out")
        if m > 2 and self.wanted_precision:
            refuse("wanted_precision", f"It takes two classes, not {m}. Leave it out")
        if strategy in ("DA", "WDA") and self.solver == "fast" and (m > 2 or self.k > largest):
            refuse("solver", f"It takes two classes and a `k` of up to {largest}. Set it to 'algorithm1'")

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
