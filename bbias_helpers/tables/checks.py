"""What each setting may be. Functions, campaigns and notebook parameters are all checked by this table."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

from .errors import DataError, some
from .judgments import MAX_PAGE_SIZE

# The most items in a batch that the paper's model can be fitted to, or that a selection strategy can choose.
LARGEST_BATCH = 50
# The kinds of bias that a simulated crowd can be given.
BIASES = ("none", "polarised", "quota", "ranking", "contrast", "assimilation", "previous", "position", "size")


class Rule(NamedTuple):
    """A setting's type, a test of its value, and the words that tell a user what is `wanted`."""

    kind: type  # Integral, Real or str
    allows: Callable
    wanted: str

    def accepts(self, value: Any) -> bool:
        """Whether a value keeps to the rule."""
        return isinstance(value, self.kind) and not isinstance(value, bool) and self.allows(value)

    def check(self, name: str, value: Any) -> None:
        """Refuse a value of the setting `name` that breaks the rule."""
        if not self.accepts(value):
            raise DataError(f"`{name}` is {value!r}. It must be {self.wanted}.")


def _one_of(*choices: str) -> Rule:
    """Return the rule for one of some words."""
    return Rule(str, lambda value: value in choices, f"one of {some(choices, 10)}")


def _from(low: float, high: float, noun: str = "a number", kind: type = Real) -> Rule:
    """Return the rule for a number from `low` to `high`, both included."""
    return Rule(kind, lambda x: low <= x <= high, f"{noun} from {low} to {high}")


COUNT = Rule(Integral, lambda n: n >= 1, "a whole number of at least 1")
PAGE_SIZE = _from(1, MAX_PAGE_SIZE, "whole numbers", Integral)
NOT_NEGATIVE = Rule(Real, lambda x: 0 <= x < math.inf, "a number of at least 0")
# Each key lists the names of the settings that share a rule, with spaces between them.
_RULES = {
    "votes n_workers rounds close_round n_seeds n_batches n_pairs max_per_group pilot_batches deals": COUNT,
    "max_iter n_items n_checks trial_items max_tokens_total concurrency budget": COUNT,
    "seed thinking_tokens": Rule(Integral, lambda n: n >= 0, "a whole number of at least 0"),
    "k": _from(1, LARGEST_BATCH, "a whole number", Integral),
    "n_jobs": Rule(Integral, lambda n: n >= 1 or n == -1, "a number of processes, or -1 for all cores"),
    "regularization timeout step": Rule(Real, lambda x: 0 < x < math.inf, "a number above 0"),
    "tol clarity leniency_sd skill_sd activity_sd difficulty_sd group_sd drift_sd taste_sd": NOT_NEGATIVE,
    "price reply_price": NOT_NEGATIVE._replace(wanted="the price of a million tokens, such as 0.4"),
    "accepted_loss": Rule(Real, lambda x: 0 < x <= 100, "above 0: percentage points, or points of a scale"),
    "quota positive_rate base_rate base_tpr base_fpr wanted_precision level": Rule(
        Real, lambda x: 0 < x < 1, "a share between 0 and 1"
    ),
    "ratio tpr_ratio fpr_ratio": Rule(
        Real, lambda x: 0 < x != 1, "a ratio above 0 other than 1, such as 0.8 or 1.5"
    ),
    "position_effect": Rule(Real, math.isfinite, "a number of log-odds"),
    "spammers quiz": _from(0, 1, "a share"),
    "check_share": _from(0, 0.5, "a share"),
    "threshold": _from(0, 1, "a probability"),
    "power": _from(0.5, 0.99, "a probability"),
    "entropy_weight": _from(0, 1),
    "temperature": _from(0, 2),
    "bias_strength": _from(0, 10),
    "aggregation method": _one_of("dawid-skene", "majority"),
    "bias": _one_of(*BIASES),
    "by": _one_of("size", "positives"),
    "dealt": _one_of("random"),
    "example_world": _one_of("comments", "paper"),
    "extraction": _one_of("columns", "totals"),
    "objective": _one_of("optimistic", "expected"),
    "optimizer": _one_of("lbfgs", "gradient"),
    "pages": _one_of("fixed", "redealt"),
    "pilot": _one_of("none", "positives", "size", "both"),
    "scale": _one_of("rating", "classes"),
    "shape": _one_of("auto", "free", "quadratic", "none"),
    "solver": _one_of("fast", "algorithm1"),
    "study": _one_of("small", "none"),
    "utility": _one_of("batch", "pool"),
}
RULES = {name: rule for names, rule in _RULES.items() for name in names.split()}


def check(**settings: Any) -> None:
    """Refuse the first setting that breaks its rule."""
    for name, value in settings.items():
        RULES[name].check(name, value)
