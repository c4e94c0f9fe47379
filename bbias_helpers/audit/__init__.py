"""The audit, which tests whether the page changes the workers' answers, and by how much.

A *page* is the set of items that one worker answered at one time. There are five kinds of page effect: the
other items on the page (context), the item just before, the position on the page, the page's size, and the
worker's own other answers on the page (coupling).

Start at `verdict.py`, which runs the tests and weighs them together. `design.py` reads a table of judgments
into the arrays of `answers.py`. The tests are in `effects.py`, `position.py` and `coupling.py`. `harm.py`
counts the labels that an effect made wrong, `trial.py` plans an experiment for what the job leaves open, and
`wording.py` has the sentences.
"""

from .beta import adjusted_beta
from .coupling_result import PageTest
from .position import position_effects
from .trial import trial_batches, trial_sheet  # an older notebook imports `trial_sheet`
from .verdict import PageEffects, page_effects, page_test, page_tests
