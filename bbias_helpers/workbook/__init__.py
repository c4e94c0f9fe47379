"""What does a notebook show? Its parameters and inputs, and its tables, plots, panels and answers."""

from .. import markup
from ..campaign.labelling_page import LabellingPage
from . import answers, asking, campaigns, effect_plots, page_sizes, plots
from .book import Workbook
from .chooser import Chooser
