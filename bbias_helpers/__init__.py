"""Helpers behind the in-batch annotation bias workbook. The names in `__all__` are the stable interface."""

import sys

from .audit import adjusted_beta, page_test, position_effects
from .audit.ratios import rate_ratios
from .campaign import Campaign
from .crowds.example import example_items
from .crowds.simulated import SimulatedCrowd
from .experiment.protocol import compare_strategies
from .factor_graph.model import FactorGraph
from .labels.aggregation import aggregate
from .labels.features import text_features
from .old_paths import OldPaths
from .reading import read_features, read_items, read_judgments
from .selection import select_batches
from .selection.designs import paired_batches, random_batches
from .tables import DataError

__all__ = [
    "Campaign",
    "DataError",
    "FactorGraph",
    "SimulatedCrowd",
    "adjusted_beta",
    "aggregate",
    "compare_strategies",
    "example_items",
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
]

sys.meta_path.append(OldPaths())
