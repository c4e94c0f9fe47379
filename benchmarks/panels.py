"""How long the panels of notebooks 02, 03 and 04 take to redraw: `python -m benchmarks.panels`.

The times are the kernel's processor seconds, from a change of a control until the figure's image is set.
"""

import ast
import time

import nbformat
import pandas as pd

from .common import ROOT, markdown

CHANGES = [
    {"bias": "quota"},
    {"bias": "contrast"},
    {"bias_strength": 3},
    {"votes": 3},
    {"k": 3},
    {"votes": 9},
    {"k": 8},
    {"k": 8, "votes": 9},
]
REPEATS = 3


def notebook_cells(number, ids, **parameters):
    """Run a notebook's parameters, its setup and the cells with these ids.

    Returns the notebook's variables, and the value of the last expression.
    """
    (path,) = (ROOT / "notebooks").glob(f"{number}_*.ipynb")
    sources = {cell.id: cell.source for cell in nbformat.read(path, 4).cells}
    variables = {}
    exec(sources["cell-01"], variables)
    variables.update(parameters, saved_choice=None)
    *statements, last = ast.parse("\n".join(sources[one] for one in ["cell-02", *ids.split()])).body
    exec(ast.unparse(statements), variables)
    if isinstance(last, ast.Expr):
        return variables, eval(ast.unparse(last), variables)
    return variables, exec(ast.unparse(last), variables)


def set_controls(controls, values):
    """Give each named control its value."""
    for name, value in values.items():
        controls[name].value = value


def drawing_times(panel, act):
    """The seconds from `act()` to each new image."""
    times = []
    start = time.process_time()

    def record(_change):
        times.append(time.process_time() - start)

    panel.image.observe(record, "value")
    act()
    panel.image.unobserve(record, "value")
    return times


def redraw(panel, change):
    """The least seconds to the first and to the last image, when the last control of `change` moves."""
    before = {name: panel.controls[name].value for name in change}
    name = list(change)[-1]
    runs = []
    for _ in range(REPEATS):
        set_controls(panel.controls, change | {name: before[name]})
        times = drawing_times(panel, lambda: set_controls(panel.controls, change))
        runs.append((times[0], times[-1]))
    set_controls(panel.controls, before)
    return pd.DataFrame(runs).min()


def main():
    panels = {
        "02, ratios": (notebook_cells("02", "crowd-panel")[1], CHANGES),
        "03, β": (notebook_cells("03", "crowd-panel")[1], CHANGES),
        "03, β by hand": (notebook_cells("03", "crowd-panel implied-ratios shape-panel")[1], [{"β2": 1}]),
    }
    curves = notebook_cells("04", "cell-18 cell-19 cell-20 cell-53 cell-54", rounds=3)[1]
    panels["04, curves"] = curves, [{"metric": "auc"}]
    rows = []
    for name, (panel, changes) in panels.items():
        for change in changes:
            words = ", ".join(f"{control} {value}" for control, value in change.items())
            rows.append((name, words, *redraw(panel, change)))
    print(markdown(pd.DataFrame(rows, columns=["panel", "change", "first figure (s)", "whole result (s)"])))

    def run():
        curves.run_button.click()
        curves.thread.join()

    times = ", ".join(f"{seconds:.1f}" for seconds in drawing_times(curves, run))
    print(f"In 04, with five strategies and five seeds, rounds 1 to 3 are drawn after {times} seconds.")


if __name__ == "__main__":
    main()
