"""Which job a run is. Checks and corrections are kept under the job's name, and count for no other."""

from pathlib import Path

import numpy as np

from ..reading.families import answer_columns
from ..tables import as_list
from .data import Data

# The columns by which a labels file of ours says whose it is, and which of its rows were edited.
MARKS = {"job_name", "as_saved", "key"}


def job_name(data: Data) -> str:
    """Return the name under which a run's checks and corrections are kept.

    It is the user's `job_name`, or the one in a labels file of ours, or the input file and its question.
    The question is the one that a model is asked, or else the first answer column. The labels play no part.

    For example, the column `verdict` of data/job.csv gives the name "data/job.csv: verdict".
    """
    settings = data.settings
    if settings.job_name:
        return settings.job_name
    if settings.number == "08":
        question = [settings.question or "model"]
    elif data.labels is None:
        question = answer_columns(data.reading.columns, data.reading.answer) or as_list(data.reading.answer)
    elif MARKS.issubset(data.labels):
        return data.labels["job_name"].max()
    else:
        question = as_list(settings.roles.get("label", "label"))
    file = Path(np.ravel(settings.source or "simulated example")[0]).as_posix()
    file = file.removeprefix(f"{Path.cwd().as_posix()}/")
    name = ": ".join([file, *as_list(settings.sheet)[:1], *question[:1]])
    return " ".join(name.split())
