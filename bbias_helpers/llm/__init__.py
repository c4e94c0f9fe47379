"""A language model as a labeller, and a trial of how many items may share a prompt.

A page is the items of one prompt. Start reading at `model.py` or at `trial.py`.

| job | files |
|---|---|
| the public model | `model.py`, with `quote.py` for its cost and `model_labels.py` for its labels |
| a notebook's settings as the model's input | `choices.py`, `item_files.py` |
| one page | `pages.py`, `prompts.py`, `cut_prompts.py` |
| one call | `server.py` with `address.py`, or `own_function.py` |
| many calls | `job.py` finds what is missing, and `calls.py` asks for it under `budget.py` |
| stored replies | `replies.py` |
| the trial | `trial.py` runs it, and `trial_*.py` make its pages, measure them and word the advice |
"""

from ..tables.errors import unknown_name as __getattr__
from .model import LanguageModel
from .quote import Quote
from .trial import PageSizeTrial
