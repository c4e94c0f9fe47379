"""What is each item's label, and how well do workers agree?"""

from ..tables.errors import unknown_name as __getattr__
from .aggregation import aggregate
from .agreement import agreement
from .annotators import annotators
from .buying import ask_again, buying_plans
from .methods_section import methods_section
from .scoring import score_methods
