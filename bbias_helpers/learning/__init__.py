"""Active learning: features, strategies, the loop that runs them, and the classifier to take away."""

from .classifier import Classifier
from .features import text_features
from .learner import Learner
from .selection import select_batches
