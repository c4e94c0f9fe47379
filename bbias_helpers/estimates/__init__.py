"""How good are the labels, and what do they add up to? A random sample of checked items tells."""

from .estimate import estimate
from .sample import check_sample
