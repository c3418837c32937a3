"""What the benchmarks share: a scratch home, timed commands, and reporting."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import mnist_tui
from mnist_tui.runs import store
from tests.terminal import COMMAND


@dataclass
class Timed:
    wall: float
    lines: list[dict]  # of JSON, each with the time that it came "at"

    @property
    def epochs(self):
        return [line for line in self.lines if "seconds" in line]

    @property
    def seconds(self):
        return sum(row["seconds"] for row in self.epochs)

    @property
    def accuracy(self):
        return self.epochs[-1]["test_accuracy"]


def timed(*command, **environment):
    began = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | environment,
        )
        lines = [
            json.loads(line) | {"at": time.perf_counter()}
            for line in process.stdout
            if line[:1] == b"{"
        ]
        status = process.wait()
        errors.seek(0)
        assert status == 0, errors.read()
    return Timed(time.perf_counter() - began, lines)


def ours(*words, **environment):
    return timed(*COMMAND, *words, **environment)


def train(*words, **environment):
    return ours("train", "--json", *words, **environment)


@contextmanager
def a_busy_core():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as hog:
        try:
            yield
        finally:
            hog.kill()


def rounds(usual):
    """How often to repeat a measurement. On a slow machine, ROUNDS can set a lower limit."""
    return min(usual, int(os.environ.get("ROUNDS", usual)))


def confidence(count):
    """The mean probability of the answers on the test set, over the newest `count` runs."""
    runs = [mnist_tui.open_run(each.folder.path) for each in store.summaries()[:count]]
    return statistics.fmean(each.confidence for run in runs for each in run.evaluate().samples)


def report(name, values, unit=""):
    """The median, and the range if there are several values."""
    values = list(values) if hasattr(values, "__iter__") else [values]
    spread = f" ({min(values):.3g} to {max(values):.3g}, n={len(values)})" if values[1:] else ""
    print(f"{name}: {statistics.median(values):.4g}{unit}{spread}", flush=True)


@contextmanager
def scratch_home():
    with tempfile.TemporaryDirectory() as home:
        os.environ["MNIST_TUI_HOME"] = home
        yield Path(home).resolve()


def main(*parts):
    """Run the parts named on the command line, or all of them, each in a home of its own."""
    named = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or named:
        with scratch_home():
            print(f"== {name}", flush=True)
            named[name]()
