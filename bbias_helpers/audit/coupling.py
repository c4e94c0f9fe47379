"""The page test as one kind of page effect: do a worker's answers on a page pull each other?"""

import numpy as np
from scipy.special import ndtri

from .answers import obstacle, totals
from .comparison import compare
from .estimate import Estimate
from .job import Job, moves
from .regression import Slope
from .screen import screened
from .verdict import CONFOUNDS, rivals_of


def coupling(job: Job, level: float, *, composition_matters: bool) -> Estimate | str:
    """A confound counts as ruled out at `level`, and page composition if the other tests have cleared it."""
    if reason := obstacle(job.answers):
        return reason
    kept = screened(job.answers)
    found = compare(kept)
    if found.shortage:
        return found.shortage
    rivals = rivals_of("polarised" if found.z > 0 else "quota", found, kept, -ndtri(level / 2))
    rivals.pop("page composition", None)
    doubts = [f"It could also come from {CONFOUNDS[name]}: {why}." for name, why in rivals.items()]
    if composition_matters and found.z > 0:
        doubts = ["What the page-mates are can shift a whole page, which looks the same."]
    answers = job.answers
    others = (totals(answers.page, job.yes) - job.yes) / np.maximum(answers.size - 1, 1)
    ends = ("yes", "no") if job.n_classes else ("high", "low")
    return Estimate(
        job,
        Slope(found.z * found.error, found.error, 1e9),
        "yeses",
        f"when the worker's other answers on the page are all {ends[0]} than when they are all {ends[1]}",
        exposure=(answers.size > 1) * (others - job.yes.mean()),
        fixed=moves(job, job.company).mean() < 0.5,
        doubt=" ".join(doubts),
    )
