"""The paper's section 5: its protocol, metrics, learning curves and case pairs, and an ablation."""

from . import cases, curves, studies
from .comparison import Comparison
from .metrics import METRICS, NAMES, PUBLISHED, evaluate
from .protocol import compare_strategies
from .run import Arm, split
