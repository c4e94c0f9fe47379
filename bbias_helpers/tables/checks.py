"""What each setting may be. Functions, campaigns and notebook parameters are all checked by this table."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

from .errors import DataError, some
from .judgments import MAX_PAGE_SIZE

LARGEST_BATCH = 50  # that the paper's model fits and the strategies choose
BIASES = ("none", "polarised", "quota", "ranking", "contrast", "assimilation", "previous", "position", "size")


class Rule(NamedTuple):
    kind: type  # Integral, Real or str
    allows: Callable[[Any], bool]
    wanted: str

    def accepts(self, value: Any) -> bool:
        return isinstance(value, self.kind) and not isinstance(value, bool) and self.allows(value)

    def check(self, name: str, value: Any) -> None:
        if not self.accepts(value):
            raise DataError(f"`{name}` is {value!r}. It must be {self.wanted}.")


def one_of(*choices: str) -> Rule:
    return Rule(str, lambda value: value in choices, f"one of {some(choices, 10)}")


COUNT = Rule(Integral, lambda n: n >= 1, "a whole number of at least 1")
PAGE_SIZE = Rule(Integral, lambda n: 1 <= n <= MAX_PAGE_SIZE, f"whole numbers from 1 to {MAX_PAGE_SIZE}")
NOT_NEGATIVE = Rule(Real, lambda x: 0 <= x < math.inf, "a number of at least 0")
SHARE = Rule(Real, lambda x: 0 <= x <= 1, "a share from 0 to 1")
METHOD = one_of("dawid-skene", "majority")
RULES = {
    **dict.fromkeys(["votes", "n_workers", "rounds", "close_round", "n_seeds"], COUNT),
    **dict.fromkeys(["n_batches", "n_pairs", "max_per_group", "pilot_batches", "deals"], COUNT),
    **dict.fromkeys(["max_iter", "n_items", "dimensions", "n_checks"], COUNT),
    **dict.fromkeys(["trial_items", "max_tokens_total", "concurrency", "budget"], COUNT),
    **dict.fromkeys(
        ["seed", "thinking_tokens"], Rule(Integral, lambda n: n >= 0, "a whole number of at least 0")
    ),
    **dict.fromkeys(
        ["regularization", "timeout", "step"], Rule(Real, lambda x: 0 < x < math.inf, "a number above 0")
    ),
    "accepted_loss": Rule(
        Real, lambda x: 0 < x <= 100, "above 0: labels in 100, or points of a rating scale"
    ),
    **dict.fromkeys(
        ["price", "reply_price"],
        Rule(Real, lambda x: 0 <= x < math.inf, "the price of a million tokens, such as 0.4"),
    ),
    "temperature": Rule(Real, lambda x: 0 <= x <= 2, "a number from 0 to 2"),
    "k": Rule(Integral, lambda n: 1 <= n <= LARGEST_BATCH, f"a whole number from 1 to {LARGEST_BATCH}"),
    "n_jobs": Rule(Integral, lambda n: n >= 1 or n == -1, "a number of processes, or -1 for all cores"),
    "bias_strength": Rule(Real, lambda x: 0 <= x <= 10, "a number from 0 to 10"),
    "entropy_weight": Rule(Real, lambda x: 0 <= x <= 1, "a number from 0 to 1"),
    **dict.fromkeys(
        ["quota", "positive_rate", "base_rate", "base_tpr", "base_fpr"],
        Rule(Real, lambda x: 0 < x < 1, "a share between 0 and 1, such as 0.2"),
    ),
    **dict.fromkeys(
        ["ratio", "tpr_ratio", "fpr_ratio"],
        Rule(Real, lambda x: x > 0 and x != 1, "a ratio above 0 other than 1, such as 0.8 or 1.5"),
    ),
    "power": Rule(Real, lambda x: 0.5 <= x <= 0.99, "a chance from 0.5 to 0.99, such as 0.8"),
    **dict.fromkeys(["tol", "clarity", "leniency_sd", "skill_sd", "activity_sd"], NOT_NEGATIVE),
    **dict.fromkeys(["difficulty_sd", "group_sd", "drift_sd", "taste_sd"], NOT_NEGATIVE),
    **dict.fromkeys(["spammers", "quiz"], SHARE),
    "position_effect": Rule(Real, math.isfinite, "a number of log-odds"),
    "threshold": Rule(Real, lambda x: 0 <= x <= 1, "a probability from 0 to 1"),
    "wanted_precision": Rule(Real, lambda x: 0 < x < 1, "a share between 0 and 1, such as 0.9"),
    "check_share": Rule(Real, lambda x: 0 <= x <= 0.5, "a share from 0 to 0.5, such as 0.2"),
    "level": Rule(Real, lambda x: 0 < x < 1, "a false alarm rate between 0 and 1, such as 0.05"),
    "aggregation": METHOD,
    "method": METHOD,
    "bias": one_of(*BIASES),
    "by": one_of("size", "positives"),
    "dealt": one_of("random"),
    "example_world": one_of("comments", "paper"),
    "extraction": one_of("columns", "totals"),
    "objective": one_of("optimistic", "expected"),
    "optimizer": one_of("lbfgs", "gradient"),
    "pages": one_of("fixed", "redealt"),
    "pilot": one_of("none", "positives", "size", "both"),
    "scale": one_of("rating", "classes"),
    "shape": one_of("auto", "free", "quadratic", "none"),
    "solver": one_of("fast", "algorithm1"),
    "study": one_of("small", "none"),
    "utility": one_of("batch", "pool"),
}


def check(**settings: Any) -> None:
    """Refuse the first setting that breaks its rule."""
    for name, value in settings.items():
        RULES[name].check(name, value)
