"""Which strategy does best? The paper's protocol, its metrics, and studies over it."""

from . import curves, studies
from .metrics import METRICS, PUBLISHED, evaluate
from .protocol import Arm, Comparison, compare_strategies, split
