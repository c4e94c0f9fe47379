"""One seed of the paper's protocol on the example: its processor time and peak memory, as JSON.

`speed` runs this in a process of its own, here and in a clone of the last release.
"""

import json
import sys
import time
import tracemalloc

import bbias_helpers as bb

if __name__ == "__main__":
    strategies, bias = sys.argv[1:]
    items = bb.example_items()
    world = items, bb.text_features(items), bb.SimulatedCrowd(items, bias=bias, bias_strength=2)
    bb.compare_strategies(*world, strategies=strategies, rounds=1, n_seeds=1)  # for the late imports
    times = []
    for seed in (1000, 1001, 1002):
        start = time.process_time()
        bb.compare_strategies(*world, strategies=strategies, n_seeds=1, seed=seed)
        times.append(time.process_time() - start)
    tracemalloc.start()
    bb.compare_strategies(*world, strategies=strategies, n_seeds=1, seed=1000)
    print(json.dumps({"seconds": sum(times) / len(times), "MB": tracemalloc.get_traced_memory()[1] / 1e6}))
