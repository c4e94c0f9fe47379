"""How do I run it in batch? The `bbias` command, its runner and its report."""

import sys

# papermill imports jsonschema, which builds this optional parser of web addresses if it can. That takes
# nearly as long as all our other imports, and a run has no use for it. With None here, jsonschema skips it.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]

from .command import init, main  # noqa: E402
