"""The default recipe beside scikit-learn's SVC: `python -m tests.benchmarks.own_data [PATH FLAG…]`.

Without a path, it takes 1,000 and 200 MNIST digits in folders.
"""

import sys
import time
from pathlib import Path
from statistics import fmean

from sklearn.svm import SVC

from mnist_tui.data.catalogue import load_dataset
from tests.benchmarks.harness import confidence, rounds, scratch_home, train
from tests.support import write_folders

MOST_FOR_SVC = 10_000  # training images: its time grows with their square


def measure(path, *words):
    seeds = range(rounds(5))
    runs = [train("--dataset", path, f"--seed={seed}", *words) for seed in seeds]
    scores = [100 * run.accuracy for run in runs]
    line = f"{Path(path).name} {' '.join(words)}: {fmean(scores):.2f}% ({min(scores):.2f} to "
    line += f"{max(scores):.2f}), {confidence(len(runs)):.1%} sure, "
    line += f"training {fmean(run.seconds for run in runs):.1f} s"
    data, began = load_dataset(str(path)), time.perf_counter()
    if len(data.train) <= MOST_FOR_SVC:
        rows, tests = (
            each.reshape(len(each), -1) for each in (data.train.images, data.test.images)
        )
        score = SVC().fit(rows, data.train.labels).score(tests, data.test.labels)
        line += f"; SVC {score:.2%} in {time.perf_counter() - began:.1f} s"
    print(line, flush=True)


if __name__ == "__main__":
    with scratch_home() as home:
        if sys.argv[1:]:
            measure(*sys.argv[1:])
        for count in () if sys.argv[1:] else (1000, 200):
            mnist, root = load_dataset("mnist"), home / f"{count}-digits"
            write_folders(root / "train", mnist.train.images[:count], mnist.train.labels[:count])
            write_folders(root / "test", mnist.test.images, mnist.test.labels)
            measure(root)
