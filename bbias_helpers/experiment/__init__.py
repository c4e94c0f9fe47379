"""Which strategy does best? And which page size? The paper's protocol and studies, and a model's trial."""

from . import curves, studies
from .batch_size import SizeTrial
from .metrics import METRICS, PUBLISHED, evaluate
from .model_trial import label_everything, trial_pages, trial_sample
from .protocol import Arm, Comparison, compare_strategies, split
