"""What each remedy would gain, in wrong labels per 1,000, and what it would cost."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .estimate import Estimate
from .harm import share_of
from .job import Job
from .replica import Draw, Replica, Term, majority

N_DRAWS = 60
MORE = 2  # votes added or taken away at a time, which keeps an odd number odd
ORDER = ("previous", "position")


class Remedy(NamedTuple):
    gain: float  # fewer wrong labels per 1,000
    votes: int = 0  # more votes for a job of this size
    pages: int = 0  # more pages
    replayed: bool = False  # from the job's own answers and gold, rather than from its replica
    number: int = 0  # that it names: a page size, of items, or of votes an item


def _mean(replicas: list[Replica], gain: Callable[[Draw], float], rng: np.random.Generator) -> float:
    n_draws = max(N_DRAWS // len(replicas), 8)
    gains = [gain(replica.draw(rng)) for replica in replicas for _ in range(n_draws)]
    return share_of(replicas) * sum(gains) / n_draws


def _relaid(
    replicas: list[Replica], change: Callable[[Replica, Term], Term], rng: np.random.Generator
) -> float:
    """The gain from a layout that makes this `change` to each effect."""

    def gain(draw: Draw) -> float:
        terms = draw.replica.terms
        return draw.wrong(terms, rng) - draw.wrong([change(draw.replica, term) for term in terms], rng)

    return _mean(replicas, gain, rng)


def _dealing(
    kinds: list[str], within: np.ndarray, rng: np.random.Generator
) -> Callable[[Replica, Term], Term]:
    return lambda replica, term: term.dealt_again(within[replica.rows], rng) if term.kind in kinds else term


def _smaller_pages(replicas: list[Replica], size: Estimate, rng: np.random.Generator) -> dict[str, Remedy]:
    """The largest size that was tried and keeps three quarters of what the smallest would gain."""
    sizes = size.job.answers.size
    usual = np.bincount(sizes) >= min(0.05 * len(sizes), 100)
    best = int(sizes[usual[sizes] & (size.exposure <= size.exposure.mean() / 4)].max(initial=sizes.min()))
    cap = size.exposure[sizes == best][0]

    def capped(_: Replica, term: Term) -> Term:
        return replace(term, exposure=np.minimum(term.exposure, cap)) if term.kind == "size" else term

    pages = round((1 / np.minimum(sizes, best) - 1 / sizes).sum())
    return {"smaller pages": Remedy(_relaid(replicas, capped, rng), pages=pages, number=best)}


def close_calls(job: Job) -> np.ndarray:
    """The first answer to each item whose leading class is at most one vote ahead.

    Gold settles an item, except in a job with gold throughout, which stands for the next one without.
    """
    tally = pd.DataFrame({"item": job.answers.item, "value": job.value}).value_counts()
    rank, item = tally.groupby("item").cumcount().to_numpy(), tally.index.get_level_values("item")
    lead = np.bincount(item, tally * np.select([rank == 0, rank == 1], [1, -1]))
    first = np.unique(job.answers.item, return_index=True)[1]
    return first[(lead <= 1) & (job.has_gold | np.isnan(job.truth[first]))]


def _more_votes(replicas: list[Replica], rng: np.random.Generator) -> Remedy:
    """Two more votes on the close calls, each on another page."""
    job = replicas[0].job
    close = job.answers.item[close_calls(job)]
    asked = {id(r): np.bincount(r.item, np.isin(job.answers.item[r.rows], close)) > 0 for r in replicas}

    def gain(draw: Draw) -> float:
        replica, again = draw.replica, asked[id(draw.replica)]
        yeses = np.bincount(replica.item, replica.yes)
        terms = [term.dealt_again(job.group[replica.rows], rng) for term in replica.terms]
        chance = np.bincount(replica.item, replica.chances(draw.logit, terms, rng)) / replica.votes
        after = majority(yeses + again * rng.binomial(MORE, chance), replica.votes + again * MORE)
        return draw.wrong_among(majority(yeses, replica.votes)) - draw.wrong_among(after)

    return Remedy(_mean(replicas, gain, rng), MORE * len(close), number=len(close))


def _fewer(votes: np.ndarray) -> np.ndarray:
    """About half as many, and odd if they were."""
    return np.where(votes > MORE, votes - MORE * np.maximum(votes // 4, 1), votes)


def _fewer_votes(replicas: list[Replica], rng: np.random.Generator) -> Remedy:
    """Replay the job with some of each item's votes left out at random."""

    def gain(draw: Draw) -> float:
        votes = draw.replica.votes
        yeses = np.bincount(draw.replica.item, draw.replica.yes).astype(int)
        left = rng.hypergeometric(yeses, votes - yeses, _fewer(votes))
        return draw.wrong_among(majority(yeses, votes)) - draw.wrong_among(majority(left, _fewer(votes)))

    job = replicas[0].job
    votes = np.bincount(job.answers.item)
    usual = int(np.quantile(_fewer(votes), 0.5, method="lower"))
    return Remedy(_mean(replicas, gain, rng), int((_fewer(votes) - votes).sum()), 0, job.has_gold, usual)


def _kept_fixed(replica: Replica, term: Term) -> Term:
    """Every vote on an item with the exposure of its first."""
    first = np.unique(replica.item, return_index=True)[1][replica.item]
    return replace(term, exposure=term.exposure[first], unseen=term.unseen[first], source=term.source[first])


def remedies(
    replicas: list[Replica], shown: dict[str, Estimate], rng: np.random.Generator
) -> dict[str, Remedy]:
    """Those that apply to this job, whether or not they help. `shown` are the effects that it has."""
    job, found = replicas[0].job, {}
    votes = np.median(np.bincount(job.answers.item))
    # New other items on the page or a new order for each vote can only help where an item has several.
    fixed = [kind for kind, estimate in shown.items() if estimate.fixed and votes > 1]
    if ordered := [kind for kind in fixed if kind in ORDER]:
        found["shuffle"] = Remedy(_relaid(replicas, _dealing(ordered, job.answers.page, rng), rng))
    if "context" in fixed:
        found["re-deal"] = Remedy(_relaid(replicas, _dealing(fixed, job.group, rng), rng))
    if "context" in shown and votes > 1 and job.group.any():
        mixing = _dealing(["context", *fixed], np.zeros_like(job.group), rng)
        found["re-deal across groups"] = Remedy(_relaid(replicas, mixing, rng))
    if shown and not fixed and votes > 1 and "size" not in shown:
        found["fixed pages"] = Remedy(_relaid(replicas, _kept_fixed, rng))
    if "size" in shown and shown["size"].slope.value > 0:
        found |= _smaller_pages(replicas, shown["size"], rng)
    if votes > 1:
        found["ask again"] = _more_votes(replicas, rng)
    if votes > MORE:
        found["fewer votes"] = _fewer_votes(replicas, rng)
    return found
