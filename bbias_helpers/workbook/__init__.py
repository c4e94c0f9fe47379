"""What a notebook needs beside the methods: its settings and input, its panels, its words, and its files."""

from ..campaign.desk import Desk
from ..campaign.labelling_page import LabellingPage
from . import answers, asking, campaigns, estimating, labelling, page_sizes, spending
from .checking import Checking
from .chooser import Chooser
from .crowd_panel import CrowdPanel, example_of
from .curves_panel import CurvesPanel
from .estimates_in_words import what_they_add_up_to
from .label_files import LabelFiles
from .methods_section import methods_section
from .model_labels import all_labels
from .notebook import load, read_settings, require, skip
from .overview import overview
from .panel import Panel
from .saving import download, save
