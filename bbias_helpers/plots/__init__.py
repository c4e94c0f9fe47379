"""Figures. Each function takes a result, computes nothing, and returns a `Chart`, which shows itself.

Given a result that was skipped or has no rows, a function draws nothing and returns None.
"""

from .audit import effects, profile
from .campaign import quality, votes_by_round
from .chart import Chart, row
from .jobs import calibration, corrected, cost_and_error, page_sizes, pages, threshold, workers
from .model import betas, convergence, factor_graph, graph, page_counts
from .rate_ratios import figures_1_and_2, ratios
from .strategies import gains, learning_curves, relaxation, single_runs
