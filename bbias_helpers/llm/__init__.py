"""A language model as a labeller: its prompts, its stored replies, and a trial of page sizes."""

from .model import LanguageModel
from .sending import label_everything, trial_pages, trial_sample
from .size_trial import SizeTrial
