"""What is each item's label, and how well do workers agree?"""

from .aggregation import aggregate, aggregate_with_workers
from .agreement import agreement, pairwise_kappa
from .buying import ask_again, buying_plans, unsureness
from .scoring import calibration, label_scores, rating_scores
