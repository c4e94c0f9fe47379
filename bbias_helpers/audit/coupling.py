"""Do a worker's answers on a page pull each other?"""

import numpy as np
from scipy.special import ndtri

from ..tables import totals
from .answers import Answers, obstacle
from .coupling_z import Comparison, compare
from .estimate import Estimate
from .job import Job, moves
from .regression import Slope
from .remark import Remark
from .screen import screened

COLUMNS = {"drift": "time", "group taste": "group"}


def _rivals(found: Comparison, answers: Answers, critical: float) -> dict[str, Remark]:
    """The confounds that could have produced this z, and what stops the data from excluding each."""
    if found.z <= 0:
        # Drift and worker-by-group interaction only ever make a page's answers more alike.
        unknown = (answers.position < 0).mean() > 0.1
        return (
            {"position": Remark("confound not recorded", confound="position", column="position")}
            if unknown
            else {}
        )
    rivals = {}
    for name, z in found.z_without.items():
        if (getattr(answers, COLUMNS[name]) < 0).all():
            rivals[name] = Remark("confound not recorded", confound=name, column=COLUMNS[name])
        elif not z > critical:
            rivals[name] = Remark(f"weak control of {name}", confound=name)
    return rivals


def coupling(job: Job, level: float) -> Estimate | Remark:
    """A confound counts as ruled out at `level`. Page composition is left to the decision rule."""
    if job.has_fixed_answers:
        return Remark("fixed answers")
    if reason := obstacle(once := job.answers.once()):
        return reason
    found = compare(kept := screened(once))
    if found.shortage:
        return found.shortage
    answers = job.answers
    others = (totals(answers.page, job.yes) - job.yes) / np.maximum(answers.size - 1, 1)
    return Estimate(
        job,
        Slope(found.z * found.error, found.error, 1e9),
        "yeses",
        Remark("coupling"),
        exposure=(answers.size > 1) * (others - job.yes.mean()),
        fixed=moves(job, job.item_set).mean() < 0.5,
        caveats=tuple(_rivals(found, kept, -ndtri(level / 2)).values()),
        details=found,
    ).over_range(others[answers.size > 1].std(), 1.0, job.yes.mean())
