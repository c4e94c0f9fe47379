"""Cohen's κ for each pair of workers. For ratings it has quadratic weights, so a near miss costs little."""

import numpy as np
import pandas as pd
from scipy import sparse

from ..tables import codes, renumber, totals
from .disagreement import agreement_by, distances
from .vote_sums import vote_weights

COLUMNS = ["kappa", "low", "high", "raw_agreement", "raw_low", "raw_high"]
WORKERS_AT_ONCE = 25  # whose pairs are held in memory together


def _kappas(cells: pd.DataFrame) -> pd.DataFrame:
    """From the number of `items` on which a `worker` said `first` and an `other` said `second`."""
    n_items, first, second = (cells[name].to_numpy() for name in ("items", "first", "second"))
    pair = codes(cells, "worker", "other")
    share = n_items / totals(pair, n_items)
    answers = np.r_[first, second]
    # The mean distance of each answer from all the answers of the pair's other worker.
    from_second = distances(answers, np.r_[pair, pair], np.r_[0 * share, share])[: len(pair)]
    from_first = distances(answers, np.r_[pair, pair], np.r_[share, 0 * share])[len(pair) :]
    by_chance = from_first + from_second - totals(pair, share * from_first)
    differ = first != second
    observed = differ if first.dtype.kind == "i" else (first - second) ** 2
    kappa = agreement_by(pair, n_items, observed, by_chance.round(12)).clip(-1)
    raw = agreement_by(pair, n_items, differ).clip(0)
    table = cells.groupby(["worker", "other"])[["items"]].sum().round().astype(int)
    table[COLUMNS] = np.r_[kappa, raw].T
    return table


def pair_table(item: np.ndarray, worker: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    """A row for each two workers who share an item, by their numbers.

    Integer `values` are classes, and floats are ratings. A worker's repeats together weigh as one answer.
    """
    answer = renumber(worker, pd.factorize(values)[0])  # a number for each worker and value
    said = sparse.csr_array((vote_weights(item, worker), (answer, item)))
    example = np.unique(answer, return_index=True)[1]
    worker = worker[example]
    values = values[example]
    parts = []
    for block in np.unique(worker // WORKERS_AT_ONCE):
        rows = np.flatnonzero(worker // WORKERS_AT_ONCE == block)
        met = (said[rows] @ said.T).tocoo()
        own = rows[met.row]
        cells = pd.DataFrame({"worker": worker[own], "other": worker[met.col], "items": met.data})
        cells = cells.assign(first=values[own], second=values[met.col])
        parts.append(_kappas(cells[cells["worker"] <= cells["other"]]))
    return pd.concat(parts).query("worker < other")
