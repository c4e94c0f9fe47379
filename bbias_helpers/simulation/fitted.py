"""A simulated crowd that resembles the one behind some real judgments."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from ..audit import adjusted_beta, page_test
from ..labels.aggregation import aggregate_with_workers
from ..paper import counts
from ..tables import DataError, commonest_size
from .crowd import SimulatedCrowd

# Logistic-normal approximation: noise of variance σ² shrinks log-odds by √(1 + πσ²/8).
BLUR = np.pi / 8 * SimulatedCrowd.difficulty_sd**2


def strength_of(beta: pd.DataFrame) -> float:
    """The multiple of the standard quota shape nearest to one size's β. It is negative when polarised."""
    shape = counts.bias_shape(len(beta) - 1)
    return float(shape @ beta["beta"].to_numpy() / (shape @ shape))


def fitted_crowd(items: pd.DataFrame, judgments: pd.DataFrame, **options: Any) -> SimulatedCrowd:
    """A crowd for `items` with the error rates and the workload of each worker in yes/no `judgments`.

    It has a page effect only if the page test finds one, and then of the adjusted β's strength. The spread
    of the items' difficulty is assumed, not fitted. `options` go to `SimulatedCrowd` and override the fit.
    """
    workers = aggregate_with_workers(judgments).workers
    on_yes, on_no = logit(workers["sensitivity"]), -logit(workers["specificity"])
    clarity = SimulatedCrowd.clarity
    half_gap = ((on_yes - on_no) / 2).clip(-0.95 * clarity / np.sqrt(BLUR), 0.95 * clarity / np.sqrt(BLUR))
    skill = half_gap / np.sqrt(clarity**2 - BLUR * half_gap**2)
    lean = (on_yes + on_no) / 2 * np.sqrt(1 + BLUR * skill**2)
    workers = pd.DataFrame({"lean": lean, "skill": skill, "activity": workers["judgments"]}).round(6)
    # Copies leave the mix as it is, and let a few real workers give many votes a batch.
    copies = math.ceil(2 * options.get("votes", SimulatedCrowd.votes) / len(workers))
    fitted: dict[str, Any] = {"workers": pd.concat([workers] * copies), "quiz": 0, "group_sd": 0}
    verdict = None if "bias" in options else page_test(judgments, sensitivity=False).verdict
    if verdict in ("polarised", "quota"):
        fitted["bias"] = verdict
        with suppress(DataError):  # without an adjusted β, the default strength stands
            beta = adjusted_beta(judgments)
            size = commonest_size(judgments, beta["size"])
            fitted["bias_strength"] = round(abs(strength_of(beta[beta["size"] == size])), 2)
    return SimulatedCrowd(items, **fitted | options)
