"""The methods give the numbers in tests/fixtures/frozen_numbers.json, on the samples and the real data."""

import json

import pytest

from . import frozen

pytestmark = pytest.mark.slow
SAVED = json.loads(frozen.FILE.read_bytes())


def assert_holds(name, found):
    assert found.keys() == SAVED[name].keys()
    for analysis, numbers in SAVED[name].items():
        assert found[analysis] == pytest.approx(numbers, rel=1e-4, abs=1e-6), analysis


@pytest.mark.parametrize("name", frozen.OURS)
def test_on_the_samples(name):
    assert_holds(name, frozen.OURS[name]())


@pytest.mark.parametrize("name", frozen.REAL)
def test_on_real_data(name, shared):
    assert_holds(name, frozen.REAL[name]())
