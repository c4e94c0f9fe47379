"""The remedies that apply to a job, what each would cost, and where gold can tell, what it would gain."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .estimate import Estimate
from .harm import share_of
from .job import Job
from .replica import Draw, Replica, Term

N_DRAWS = 60
ORDER = ("previous", "position")


class Remedy(NamedTuple):
    gain: float  # fewer wrong labels per 1,000, or NaN without gold
    pages: int = 0  # more pages
    number: int = 0  # the page size that it names


def _mean(replicas: list[Replica], gain: Callable[[Draw], float], rng: np.random.Generator) -> float:
    if not replicas:
        return np.nan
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


def _reshuffling(
    kinds: list[str], within: np.ndarray, rng: np.random.Generator
) -> Callable[[Replica, Term], Term]:
    return lambda replica, term: term.reshuffled(within[replica.rows], rng) if term.kind in kinds else term


def _smaller_pages(replicas: list[Replica], size: Estimate, rng: np.random.Generator) -> dict[str, Remedy]:
    """The largest size that was tried and keeps three quarters of what the smallest would gain."""
    sizes = size.job.size
    usual = np.bincount(sizes) >= min(0.05 * len(sizes), 100)
    best = int(sizes[usual[sizes] & (size.exposure <= size.exposure.mean() / 4)].max(initial=sizes.min()))
    cap = size.exposure[sizes == best][0]

    def capped(_: Replica, term: Term) -> Term:
        return replace(term, exposure=np.minimum(term.exposure, cap)) if term.kind == "size" else term

    pages = round((1 / np.minimum(sizes, best) - 1 / sizes).sum())
    return {"smaller pages": Remedy(_relaid(replicas, capped, rng), pages=pages, number=best)}


def _kept_fixed(replica: Replica, term: Term) -> Term:
    """Every vote on an item with the exposure of its first."""
    first = np.unique(replica.item, return_index=True)[1][replica.item]
    return replace(term, exposure=term.exposure[first], unseen=term.unseen[first], source=term.source[first])


def remedies(
    job: Job, replicas: list[Replica], shown: dict[str, Estimate], rng: np.random.Generator
) -> dict[str, Remedy]:
    """Those that apply to this job, whether or not they help. `shown` are its effects, at least one.

    Without `replicas`, which take gold, they have no gain.
    """
    found = {}
    votes = np.median(np.bincount(job.item))
    # A new page or a new order for each vote can only help where an item has several.
    fixed = [kind for kind, estimate in shown.items() if estimate.fixed and votes > 1]
    if ordered := [kind for kind in fixed if kind in ORDER]:
        found["shuffle"] = Remedy(_relaid(replicas, _reshuffling(ordered, job.answers.page, rng), rng))
    # Under a quota, an item that always shares its page with positives is always passed over.
    if "context" in fixed or ("coupling" in fixed and shown["coupling"].slope.value < 0):
        found["reshuffle"] = Remedy(_relaid(replicas, _reshuffling(fixed, job.group, rng), rng))
    if "context" in shown and votes > 1 and job.group.any() and replicas:
        mixing = _reshuffling(["context", *fixed], np.zeros_like(job.group), rng)
        found["reshuffle across groups"] = Remedy(_relaid(replicas, mixing, rng))
    if not fixed and votes > 1 and "size" not in shown and replicas:
        found["fixed pages"] = Remedy(_relaid(replicas, _kept_fixed, rng))
    if "size" in shown and shown["size"].slope.value > 0:
        found |= _smaller_pages(replicas, shown["size"], rng)
    return found
