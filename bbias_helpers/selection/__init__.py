"""Which batches go out next? By a strategy, or by the design of an experiment."""

from .designs import paired_batches, random_batches
from .select import STRATEGIES, resolve, select_batches
