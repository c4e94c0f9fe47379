"""What does a notebook need? Its parameters and inputs, and its tables, figures, panels and answers."""

from .book import Workbook

__all__ = ["Workbook"]
