"""What does a notebook show? Its parameters and inputs, and its tables, plots, panels and answers."""

from . import answers, asking, effect_plots, markup, page_sizes, plots
from .book import Workbook
from .chooser import Chooser
from .labelling import LabellingWidget
