"""The paper's section 5: its protocol, metrics, learning curves and case pairs, and the built-in example."""

from ..tables.errors import unknown_name as __getattr__
from .cases import CasePairs
from .comparison import Comparison
from .metrics import METRICS, NAMES, PUBLISHED, evaluate
from .protocol import compare_strategies
from .run import parse_strategy, split
