"""Which batches go out next? By a strategy, or by the design of an experiment."""

from .designs import paired_batches, random_batches, trial_batches, trial_sheet
from .quota import quota_of
from .select import STRATEGIES, resolve, select_batches
