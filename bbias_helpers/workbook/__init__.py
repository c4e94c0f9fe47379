"""What a notebook needs beside the methods: its settings and input, its panels, its words, and its files."""

from ..campaign.labelling_page import LabellingPage
from . import answers, asking, campaigns, labelling, page_sizes
from .chooser import Chooser
from .methods_section import methods_section
from .notebook import load, read_settings, require, skip
from .panel import Panel
from .saving import download, save
