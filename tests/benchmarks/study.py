"""When does WDA win? On the simulated example: `python -m tests.benchmarks.study`."""

import bbias_helpers as bb
from bbias_helpers import plots
from bbias_helpers.experiment import studies

from .common import FIGURES, interval, markdown

FACTORS = {
    "λ": [0.01, 0.1, 0.5, 0.9],
    "ridge": [0.005, 0.05, 5],
    "bias": [-4, -2, 0, 2, 4],
    "clarity": [1.25, 3, 4],
    "positives kept": [0.1, 0.25, 0.5],
}

if __name__ == "__main__":
    items = bb.example_items()
    crowd = bb.SimulatedCrowd(items, bias="polarised")
    table = studies.wda_study(
        bb.text_features(items),
        crowd,
        FACTORS,
        seeds=range(200, 210),
        rounds=10,
        n_batches=50,
        n_jobs=-1,
        progress=True,
    )
    shown = table.assign(
        value=table["value"].map("{:g}".format), text=table.apply(interval, axis=1)
    ).pivot_table(index=["factor", "value"], columns="strategy", values="text", aggfunc="first", sort=False)
    print(f"Mean average precision less MU's, in points\n\n{markdown(shown)}")
    (FIGURES / "wda_study.png").write_bytes(plots.study(table).stamp("simulated data").image())
