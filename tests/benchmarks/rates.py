"""One epoch at the rate that find-rate suggests, against the best rate on a ×3 grid."""

import os
import tempfile
from functools import partial
from pathlib import Path

from mnist_tui.data.catalogue import dataset_for
from mnist_tui.data.recipe import suited
from mnist_tui.runs.events import completed
from mnist_tui.settings.config import resolve
from mnist_tui.settings.presets import PRESETS
from mnist_tui.training import launch
from mnist_tui.training.range_test import range_test
from tests.benchmarks.harness import main

SEED = 7  # the rule was chosen on seeds 0 to 2, and on validation


def accuracy(settings, data, rate):
    with tempfile.TemporaryDirectory() as root:
        run = launch.start(launch.prepare(settings.changed({"lr": rate}), data), Path(root))
        list(run.to_end(lambda: False, {}))
    return 100 * run.history.last.test_accuracy if run.history.last else 0


def presets():
    for preset in os.environ.get("PRESETS", " ".join(PRESETS)).split():
        flags = {"preset": preset, "epochs": 1, "seed": SEED, "threads": 1}
        if preset == "transfer" and not os.environ.get("PHOTOS"):
            continue
        flags |= {"dataset": os.environ["PHOTOS"]} if preset == "transfer" else {}
        data = dataset_for(resolve(flags))
        settings = resolve(flags, None, partial(suited, data))
        rate = completed(range_test(settings, data), lambda *_: None).suggested
        lowest = 0.003 if settings.optimizer == "sgd" else 0.001
        rates = [f"{lowest * 3**k:.2g}" for k in range(8 if settings.optimizer == "sgd" else 6)]
        grid = {each: accuracy(settings, data, each) for each in rates}
        best, found = max(grid, key=grid.get), accuracy(settings, data, rate)
        print(f"{preset}: {found:.2f}% at {rate}; {grid[best]:.2f}% at {best}", flush=True)


if __name__ == "__main__":
    main(presets)
