"""Figures. Each function takes a result, computes nothing, and returns a `Chart`, which shows itself.

Given a result that was skipped or has no rows, it draws nothing and returns None.
"""

from .audit import effects, profile
from .buying import cost_and_error
from .chart import Chart, row
from .estimates import corrected
from .jobs import calibration, page_sizes, pages, quality, threshold, votes_by_round, workers
from .model import betas, convergence, factor_graph, graph, page_counts
from .rate_ratios import figures_1_and_2, ratios
from .strategies import (
    gains,
    learning_curves,
    relaxation,
    single_runs,
)
