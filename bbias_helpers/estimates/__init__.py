"""Measure a job's labels from a random sample of items that a person has checked.

| job | files |
|---|---|
| draw the sample | `sample.py`, by the strata in `design.py` |
| read it back | `filled_sample.py`, `answer_coding.py`, and `sheet.py` for a notebook's files |
| the labels that are measured | `label_set.py` |
| the figures | `estimate.py` runs `quantities.py` over `stratified.py`, and gives `results.py` |
"""

from .estimate import estimate
from .sample import check_sample
