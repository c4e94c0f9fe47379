"""Who answers when no person does? Simulated crowds, and the example items that they label."""

from ..checks import BIASES
from .example import example_items, plain_items
from .fitted import strength_of
from .simulated import Crowd, SimulatedCrowd
