"""A language model as a labeller: its prompts, its calls and stored replies, and a trial of page sizes."""

from ..tables.errors import unknown_name as __getattr__
from .budget import Prices
from .model import LanguageModel
from .quote import Quote
from .sending import label_everything
from .size_trial import SizeTrial
from .staged_trial import PageSizeTrial
