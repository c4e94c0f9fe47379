"""Cohen's κ for each pair of workers. For ratings it has quadratic weights, so a near miss costs little.

κ  =  1 − (the mean distance of the two workers' answers to one item) / (that of their answers to any two)
"""

import numpy as np
import pandas as pd
from scipy import sparse

from ..paper.designs import members
from ..tables import Votes, codes, renumber, totals
from .disagreement import agreement_by, distances

WORKERS_AT_ONCE = 25  # whose pairs are held in memory together


def _kappas(cells: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each pair of workers: their shared `items`, `kappa`, raw agreement, and intervals.

    `cells` is the pairs' contingency tables. Each row says on how many `items` the `worker` answered `first`
    while the `other` worker answered `second`.
    """
    n_items = cells["items"].to_numpy()
    first = cells["first"].to_numpy()
    second = cells["second"].to_numpy()
    pair = codes(cells, "worker", "other")
    share = n_items / totals(pair, n_items)
    answers = np.r_[first, second]
    # The mean distance of each answer from all the answers of the pair's other worker.
    from_second = distances(answers, np.tile(pair, 2), np.r_[0 * share, share])[: len(pair)]
    from_first = distances(answers, np.tile(pair, 2), np.r_[share, 0 * share])[len(pair) :]
    # Each cell's part in the distance by chance, in a linear form from which the interval can be computed.
    by_chance = from_first + from_second - totals(pair, share * from_first)
    differ = first != second
    observed = differ if first.dtype.kind == "i" else (first - second) ** 2
    kappa = agreement_by(pair, n_items, observed, by_chance.round(12)).clip(-1)
    raw = agreement_by(pair, n_items, differ).clip(0)
    table = cells.groupby(["worker", "other"])[["items"]].sum().round().astype(int)
    table[["kappa", "low", "high", "raw_agreement", "raw_low", "raw_high"]] = np.c_[kappa, raw]
    return table


def pair_table(votes: Votes) -> pd.DataFrame:
    """Return a row for each two workers who share an item, by their names."""
    answer = renumber(votes.worker, pd.factorize(votes.label)[0])  # a number for each worker and value
    said = sparse.csr_array((votes.weight, (answer, votes.item)))
    answers = votes.only(np.unique(answer, return_index=True)[1])
    parts = []
    for rows in members(answers.worker // WORKERS_AT_ONCE):
        met = (said[rows] @ said.T).tocoo()
        one = answers.only(rows[met.row])
        other = answers.only(met.col)
        cells = pd.DataFrame({"worker": one.worker, "other": other.worker, "items": met.data})
        cells = cells.assign(first=one.label, second=other.label)
        parts.append(_kappas(cells[one.worker <= other.worker]))
    return pd.concat(parts).query("worker < other").rename(dict(enumerate(votes.names)))
