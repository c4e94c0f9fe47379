"""Helpers behind the in-batch annotation bias workbook. The names in `__all__` are the stable interface."""

from .audit import adjusted_beta, page_effects, page_test, position_effects, trial_batches
from .campaign import Campaign
from .estimates import check_sample, estimate
from .experiment import CasePairs, compare_strategies
from .labels import aggregate, agreement, annotators, ask_again, buying_plans, methods_section, score_methods
from .learning import Classifier, select_batches, text_features
from .llm import LanguageModel, PageSizeTrial
from .paper import FactorGraph, paired_batches, random_batches, rate_ratios, study_size
from .reading import read_features, read_items, read_judgments
from .simulation import SimulatedCrowd, example_items
from .tables import DataError

__all__ = [
    "Campaign",
    "CasePairs",
    "Classifier",
    "DataError",
    "FactorGraph",
    "LanguageModel",
    "PageSizeTrial",
    "SimulatedCrowd",
    "adjusted_beta",
    "aggregate",
    "agreement",
    "annotators",
    "ask_again",
    "buying_plans",
    "check_sample",
    "compare_strategies",
    "estimate",
    "example_items",
    "methods_section",
    "page_effects",
    "page_test",
    "paired_batches",
    "position_effects",
    "random_batches",
    "rate_ratios",
    "read_features",
    "read_items",
    "read_judgments",
    "score_methods",
    "select_batches",
    "study_size",
    "text_features",
    "trial_batches",
]
