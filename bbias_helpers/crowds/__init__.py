"""Who answers when no person does? Simulated crowds, and the example items that they label."""

from ..checks import BIASES
from .example import example_items, plain_items
from .simulated import Crowd, SimulatedCrowd

__all__ = ["BIASES", "Crowd", "SimulatedCrowd", "example_items", "plain_items"]
