"""The paper's section 5: its protocol, metrics, learning curves and case pairs, and studies of WDA."""

from . import cases, curves, studies
from .metrics import METRICS, PUBLISHED, evaluate
from .protocol import Arm, Comparison, compare_strategies, split
