"""What is each item's label? From its votes, its features and a classifier."""

from .aggregation import aggregate, aggregate_with_workers
from .features import text_features
from .portable import Classifier
