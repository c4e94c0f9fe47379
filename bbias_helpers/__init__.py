"""Helpers behind the in-batch annotation bias workbook. The names in `__all__` are the stable interface."""

from .audit import adjusted_beta, page_effects, page_test, position_effects, trial_batches
from .campaign import Campaign
from .estimates import check_sample, estimate
from .experiment import compare_strategies
from .labels import aggregate, agreement
from .learning import Classifier, select_batches, text_features
from .llm import LanguageModel
from .paper import FactorGraph, paired_batches, random_batches, rate_ratios, study_size
from .reading import read_features, read_items, read_judgments
from .simulation import SimulatedCrowd, example_items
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
    "agreement",
    "check_sample",
    "compare_strategies",
    "estimate",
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
    "study_size",
    "text_features",
    "trial_batches",
]
