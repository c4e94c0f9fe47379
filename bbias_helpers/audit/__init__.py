"""Does the page change the answers, and by how much?"""

from .beta import adjusted_beta
from .coupling_test import PageTest, page_test, page_tests
from .effects import PageEffects, page_effects
from .slot_table import position_effects
from .trial import trial_batches, trial_sheet
