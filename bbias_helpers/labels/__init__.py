"""What is each item's label, and how well do workers agree?"""

from ..tables.errors import unknown_name as __getattr__
from .aggregation import aggregate, aggregate_with_workers
from .agreement import agreement, pairwise_kappa
from .buying import ask_again, buying_plans
from .methods_section import methods_section
from .scoring import score_methods
