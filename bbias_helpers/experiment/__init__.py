"""Which strategy does best? The paper's protocol, its metrics, and studies over it."""

from .protocol import Arm, Comparison, compare_strategies, split

__all__ = ["Arm", "Comparison", "compare_strategies", "split"]
