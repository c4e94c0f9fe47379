"""Figures can be read, and come out the same in whatever order their files are made."""

import numpy as np
import pandas as pd
import pytest

from bbias_helpers import plots
from bbias_helpers.plots.audit import WHERE


def five_effects(**options):
    """With the longest names and words that the figure can have."""
    table = pd.DataFrame({"effect": [-40, -1, 0, 2, 40], "status": "suspected"}, index=list(WHERE))
    table["low"] = table["joint_low"] = table["effect"] - 5
    table["high"] = table["joint_high"] = table["effect"] + 5
    return plots.effects(table.assign(word="confounded", measure="disagreement"), **options)


@pytest.mark.parametrize("ratings", [False, True])
def test_the_words_of_the_effects_stand_in_the_margins(ratings):
    chart = five_effects(ratings=ratings)
    chart.image()
    (ax,) = chart.axes
    boxes = [text.get_window_extent() for text in [*ax.texts, *ax.get_yticklabels(), ax.xaxis.label]]
    assert len(boxes) == 11
    assert ax.bbox.count_overlaps(boxes) == 0
    assert min(box.x0 for box in boxes) >= 0
    assert max(box.x1 for box in boxes) <= chart.bbox.x1


def test_an_image_does_not_depend_on_the_files_made_before_it():
    chart, fresh = (plots.threshold(pd.Series([0.2, 0.9]), 0.5, "chance") for _ in range(2))
    chart.image("pdf")
    assert chart.image("png") == fresh.image("png")


def test_a_ratio_with_no_upper_end_has_an_arrow_and_a_narrow_axis_has_ticks():
    rows = {"rate": ["TPR", "FPR"], "threshold": 2, "comparison": "same items", "low": 0.9}
    endless, narrow = plots.ratios(pd.DataFrame(rows | {"ratio": [9, 1], "high": [np.inf, 1.2]}), "size").axes
    (arrow,) = [line for line in endless.lines if line.get_marker() == "^"]
    assert arrow.get_ydata() == pytest.approx(endless.get_ylim()[1])
    bottom, top = narrow.get_ylim()
    assert sum(bottom <= tick <= top for tick in narrow.get_yticks()) >= 3
