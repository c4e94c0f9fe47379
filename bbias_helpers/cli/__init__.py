"""The `bbias` command, which runs notebooks in batch and writes a report.

command, notebooks          the flags; which notebooks run, and with what parameters
runner, workers, engine     one run; its processes; how one notebook is executed
results, report             the output folder; report.html
sweep, sweep_report         a run for each value of a parameter, and their joint report
"""

import sys

# papermill imports jsonschema, which builds this optional parser of web addresses if it can. That takes
# nearly as long as all our other imports, and a run has no use for it. With None here, jsonschema skips it.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]

from .command import init, main  # noqa: E402
