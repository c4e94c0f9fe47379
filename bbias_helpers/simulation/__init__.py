"""Simulated items, crowds and language models."""

from .crowd import Crowd, SimulatedCrowd
from .example import example_items, plain_items
from .fitted import fitted_crowd
from .language_model import simulated_model
from .paper_world import PAPER_RIDGE, paper_crowd, paper_features, paper_items
