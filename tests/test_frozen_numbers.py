"""The methods give the numbers in tests/fixtures/frozen_numbers.json, on the samples and the real data."""

import json

import pytest

from . import frozen

pytestmark = pytest.mark.slow
SAVED = json.loads(frozen.FILE.read_bytes())


def assert_holds(name, found):
    expected = {
        analysis: {
            k: pytest.approx(v, rel=1e-4, abs=1e-6) if isinstance(v, float) else v for k, v in row.items()
        }
        for analysis, row in SAVED[name].items()
    }
    assert found == expected


@pytest.mark.parametrize("name", frozen.OURS)
def test_on_the_samples(name):
    assert_holds(name, frozen.OURS[name]())


@pytest.mark.parametrize("name", frozen.REAL)
def test_on_real_data(name, shared):
    assert_holds(name, frozen.REAL[name]())
