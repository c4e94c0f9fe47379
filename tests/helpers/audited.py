"""Simulated jobs for the audit's tests. Each is simulated once, and audited once."""

from functools import cache

import bbias_helpers as bb
from benchmarks.crowds import Crowd
from benchmarks.effects import blind


@cache
def crowd_of(world):
    return Crowd(world, 1)


@cache
def _judgments(world):
    return crowd_of(world).judgments()


def job(world):
    """Return the judgments of this world's crowd, with gold, as a copy that a test may change."""
    return _judgments(world).copy()


@cache
def audit(world, gold=True):
    """Return `page_effects` of this world's judgments, with their gold or without."""
    return bb.page_effects(job(world) if gold else blind(job(world)))
