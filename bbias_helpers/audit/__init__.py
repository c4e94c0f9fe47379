"""Does the page change the answers, and by how much?

`design` reads a job into `answers`. `effects`, `position` and `coupling` test the five kinds of page effect.
`verdict` weighs them together, and adds their `harm`, a `trial` for what is left open, and the `wording`.
"""

from .beta import adjusted_beta
from .coupling_result import PageTest
from .position import position_effects
from .trial import trial_batches, trial_sheet  # an older notebook imports `trial_sheet`
from .verdict import PageEffects, page_effects, page_test, page_tests
