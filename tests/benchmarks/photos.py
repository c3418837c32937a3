"""Photos: `python -m tests.benchmarks.photos FOLDER`, which has a folder for each class.

It times a first run, a later one and an audit, beside a plain script with the same network.
"""

import sys
from pathlib import Path

from tests.benchmarks.harness import ours, report, rounds, scratch_home, timed, train


def one_round(folder):
    with scratch_home():
        baselines = Path(__file__).with_name("baselines.py")
        return {
            "timm and scikit-learn": timed(sys.executable, baselines, "frozen_features", folder, 0),
            "a first run": train("--dataset", folder),
            "a later run": train("--dataset", folder, "--seed=1"),
            "an audit": ours("audit", "latest", "--json"),
        }


if __name__ == "__main__":
    turns = [one_round(sys.argv[1]) for _ in range(rounds(3))]
    for name in turns[0]:
        report(name, [each[name].wall for each in turns], " s")
