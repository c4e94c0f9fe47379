"""The page test as one kind of page effect: do a worker's answers on a page pull each other?"""

import numpy as np
from scipy.special import ndtri

from ..tables import totals
from .answers import obstacle
from .coupling_test import rivals_of
from .coupling_z import compare
from .estimate import Estimate
from .job import Job, moves
from .regression import Slope
from .remark import Remark
from .screen import screened


def coupling(job: Job, level: float) -> Estimate | Remark:
    """A confound counts as ruled out at `level`. Page composition is left to the decision rule."""
    if reason := obstacle(job.answers):
        return reason
    kept = screened(job.answers)
    found = compare(kept)
    if found.shortage:
        return found.shortage
    rivals = rivals_of(found, kept, -ndtri(level / 2))
    rivals.pop("page composition", None)
    answers = job.answers
    others = (totals(answers.page, job.yes) - job.yes) / np.maximum(answers.size - 1, 1)
    return Estimate(
        job,
        Slope(found.z * found.error, found.error, 1e9),
        "yeses",
        Remark("coupling" if job.n_classes else "coupling of ratings"),
        exposure=(answers.size > 1) * (others - job.yes.mean()),
        fixed=moves(job, job.item_set).mean() < 0.5,
        caveats=tuple(rivals.values()),
    )
