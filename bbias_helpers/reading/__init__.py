"""Read judgments, items and features from files as platforms and people save them.

`sources` finds the files, and `containers` and `delimited` turn each into a `table` of text cells.
`platforms` recognises an export by its header, and `layouts` reads any other table as the user's `settings`
say. `values` and `labels` interpret the cells. `checks` may refuse a file, and `suggest` proposes settings.
"""

from .items import Reading, features_in, items_in, read_features, read_items
from .judgments import STATUSES, judgments_in, read_judgments
from .labels import MISSING
from .layouts import LAYOUTS
from .settings import NeedsSettings
from .sources import input_files
