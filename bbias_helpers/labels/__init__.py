"""What is each item's label, and how well do workers agree?"""

from .aggregation import aggregate, aggregate_with_workers
from .agreement import agreement
from .annotators import annotators
from .scoring import calibration, label_scores, rating_scores
