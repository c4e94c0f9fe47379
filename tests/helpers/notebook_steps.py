"""Steps of the notebooks, for tests that need no whole run."""

import bbias_helpers as bb
from bbias_helpers.workbook import LabelFiles
from bbias_helpers.workbook.loading import read_data
from bbias_helpers.workbook.settings import Settings
from benchmarks.panels import notebook_cells


def data_of(given, number=""):
    return read_data(Settings.of(given, number))


def labels_file(data):
    """Notebook 06's labels, before any corrections."""
    options = {"features": data.judged_features, "page_term": data.is_yes_no, "scale": data.scale}
    voted = bb.aggregate(data.judgments, method=data.settings.aggregation, **options)
    return LabelFiles(data).for_export(voted)


def in_09(given):
    """Notebook 09's variables once it has its `labels`, `groups` and `checks`."""
    return notebook_cells("09", "labels checks", **given)[0]


def measured(checks):
    """What notebook 09 estimates from a check sheet."""
    with checks.opened() as sample:
        return bb.estimate(checks.labels, sample, **checks.history)
