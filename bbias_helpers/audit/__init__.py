"""Does the page change the answers, by how much, and how well do workers agree?"""

from . import cases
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
from .beta import adjusted_beta
from .effects import PageEffects, page_effects
from .position import position_effects
from .ratios import rate_ratios
from .verdict import PageTest, page_test, page_tests
