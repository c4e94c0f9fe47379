"""Helpers behind the in-batch annotation bias workbook. The names in `__all__` are the stable interface."""

import sys

from .audit import adjusted_beta, page_effects, page_test, position_effects, rate_ratios
from .campaign import Campaign
from .crowds import LanguageModel, SimulatedCrowd, example_items
from .experiment import compare_strategies
from .factor_graph import FactorGraph
from .labels import Classifier, aggregate, text_features
from .old_paths import OldPaths
from .reading import read_features, read_items, read_judgments
from .selection import paired_batches, random_batches, select_batches, trial_batches
from .tables import DataError

__all__ = [
    "Campaign",
    "Classifier",
    "DataError",
    "FactorGraph",
    "LanguageModel",
    "SimulatedCrowd",
    "adjusted_beta",
    "aggregate",
    "compare_strategies",
    "example_items",
    "page_effects",
    "page_test",
    "paired_batches",
    "position_effects",
    "random_batches",
    "rate_ratios",
    "read_features",
    "read_items",
    "read_judgments",
    "select_batches",
    "text_features",
    "trial_batches",
]

sys.meta_path.append(OldPaths())
