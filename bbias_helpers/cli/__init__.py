"""How do I run it in batch? The `bbias` command, its runner and its report."""

import sys

# papermill imports jsonschema, which builds this optional parser of web addresses if it can. That takes as
# long as all our other imports, and no notebook needs it. None makes its import fail, which jsonschema allows.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]

from .command import init, main  # noqa: E402
