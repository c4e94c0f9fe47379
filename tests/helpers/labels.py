"""What the tests of labels, workers and agreement share."""

import re

import pandas as pd


def long(answers, workers=None):
    """Judgments from an array of (item, worker), in which NaN is no answer."""
    wide = pd.DataFrame(answers, columns=workers).reset_index(names="item")
    return wide.melt("item", var_name="worker", value_name="label").dropna()


def figures(answer):
    """The numbers in a summary, in their order."""
    return [float(number.replace(",", "")) for number in re.findall(r"\d+(?:[,.]\d+)*", repr(answer))]
