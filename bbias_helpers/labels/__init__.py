"""What is each item's label, how well do workers agree, and how good are the labels?"""

from .aggregation import aggregate, aggregate_with_workers
from .agreement import agreement, pairwise_kappa
from .check_sample import check_sample
from .estimates import estimate
from .scoring import calibration, label_scores, rating_scores
