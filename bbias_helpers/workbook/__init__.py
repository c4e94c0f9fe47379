"""What does a notebook show? Its parameters and inputs, and its tables, plots, panels and answers."""

from . import answers, effect_plots, markup, plots
from .book import Workbook
from .chooser import Chooser
from .labelling import LabellingWidget
