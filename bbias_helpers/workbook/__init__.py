"""What does a notebook show? Its parameters and inputs, and its tables, plots, panels and answers."""

from . import answers, asking, campaigns, effect_plots, markup, page_sizes, plots
from .book import Workbook
from .chooser import Chooser
from .labelling import LabellingWidget
from .labelling_page import LabellingPage
