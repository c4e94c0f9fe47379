"""Read judgments, items and features from files as platforms and people save them.

A file passes through these modules in turn:

1. `sources` finds the files. `containers` and `delimited` turn each into a `table` of text cells.
2. `platforms` recognises an export by its header. `layouts` reads any other table as the `settings` say.
3. `roles` and `values` interpret the cells.
4. `checks` may refuse the file, and `suggest` then proposes settings. `gathering` runs steps 1 to 4.
5. `tables.Coding` codes the answers, and `accounting` rebuilds the pages. `judgments` runs all the steps.

`items` and `checked` read the tables that have one row an item, and `writing` writes files.
"""

from .items import Reading, features_in, items_in, read_features, read_items
from .judgments import judgments_in, read_judgments
from .layouts import LAYOUTS
from .roles import STATUSES
from .settings import NeedsSettings
from .sources import input_files
