"""Who answers when no person does? Language models, simulated crowds, and the example items."""

from ..checks import BIASES
from .example import example_items, plain_items
from .fitted import strength_of
from .language_model import LanguageModel
from .paper_world import PAPER_RIDGE, paper_crowd, paper_features, paper_items
from .simulated import Crowd, SimulatedCrowd
from .simulated_model import simulated_model
