"""Who answers when no person does? Simulated crowds, and the example items that they label."""

from .example import example_items, plain_items
from .simulated import BIASES, Crowd, SimulatedCrowd

__all__ = ["BIASES", "Crowd", "SimulatedCrowd", "example_items", "plain_items"]
