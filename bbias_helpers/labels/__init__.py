"""What is each item's label, and how well do workers agree?"""

from .aggregation import aggregate, aggregate_with_workers
from .agreement import (
    calibration,
    fleiss_kappa,
    is_scale,
    label_scores,
    ordinal_alpha,
    ordinary,
    pairwise_kappa,
    rating_scores,
)
