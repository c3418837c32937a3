"""How quickly the app answers on a real 120×36 terminal, and how it bears large runs."""

import re
import shutil
import time
from unittest import mock

import numpy as np

import mnist_tui
from mnist_tui.data.catalogue import load_dataset
from mnist_tui.runs import store
from mnist_tui.system.storage import cache_folder, home
from tests.benchmarks.harness import main, ours, report, train
from tests.terminal import Terminal


def answer(terminal, key, wanted):
    """Milliseconds from a key until `wanted` has been written to the terminal."""
    terminal.idle(0.25)
    start, began = len(terminal.output), time.perf_counter()
    terminal.send(key)
    return 1000 * (terminal.wait_for_bytes(wanted, start) - began)


def settles(terminal, key):
    """Milliseconds from a key until an otherwise idle screen has finished changing."""
    terminal.idle(0.1)
    began = time.perf_counter()
    terminal.send(key)
    assert terminal.read(30), f"{key} changed nothing"
    last = time.perf_counter()
    while terminal.read(0.5):
        last = time.perf_counter()
    return 1000 * (last - began)


def first_frame(*words, wanted="true 7"):
    with Terminal(*words) as terminal:
        seconds = terminal.wait_for_bytes(wanted) - terminal.launched_at
        terminal.idle(0.5)
        for process in terminal.family():  # A worker that is still loading would slow the next.
            process.kill()
    return seconds


def launch():
    cold = []
    for _ in range(5):
        shutil.rmtree(cache_folder(), ignore_errors=True)
        cold.append(first_frame())
    report("first frame with its image, first launch ever", cold, " s")
    report("first frame with its image", [first_frame() for _ in range(9)], " s")
    report("--help", [ours("--help").wall for _ in range(9)], " s")


def cpu_share(terminal):
    terminal.idle(10)  # for the worker to load PyTorch
    family = terminal.family()
    before = sum(sum(each.cpu_times()[:2]) for each in family)
    terminal.idle(10)
    return 10 * (sum(sum(each.cpu_times()[:2]) for each in family) - before)


def during_training():
    for preset in ("tutorial", "fast"):
        with Terminal(f"--preset={preset}", "--epochs=500") as terminal:
            report("idle", cpu_share(terminal), "% of a core")
            terminal.send("space")
            terminal.wait_for("epoch 2/")
            terminal.press("n", pause=1)  # Choosing an image stops the inspector's own tour.
            shown = int(re.search(r"#(\d+)", terminal.text())[1])
            report(
                f"{preset}: next sample",
                [answer(terminal, "n", f"#{n} ") for n in range(shown + 1, shown + 21)],
                " ms",
            )
            pauses = []
            for _ in range(15):
                pauses.append(answer(terminal, "space", "PAUSED"))
                answer(terminal, "space", "TRAINING")
            report(f"{preset}: pause", pauses, " ms")
            times = []
            for _ in range(8):
                times.append(answer(terminal, "v", "against"))
                terminal.press("v")
            report(f"{preset}: evidence", times, " ms")
            terminal.press("4", pause=1)
            times = []
            for _ in range(10):
                terminal.press("enter")
                times.append(answer(terminal, "down", "predicted"))
                terminal.press("delete")
            report(f"{preset}: a stroke's answer", times, " ms")
            terminal.press("escape", "space")
            report("paused", cpu_share(terminal), "% of a core")


def inside():
    for preset in ("tutorial", "fast"):
        train(f"--preset={preset}", "--epochs=2")
        whole = {"3": "excite it most", "222": "most alike", "44": f"% {preset}", "66": "Suggested"}
        times = {name: [] for name in (*whole, "units", "neighbours", "distort", "step")}
        with Terminal("open", "latest") as terminal:
            answer(terminal, "33", "dense 1")  # so that PyTorch has loaded
            for _ in range(5):
                for key, wanted in whole.items():
                    terminal.press("escape")
                    times[key].append(answer(terminal, key, wanted))
                    name, then = {"3": ("units", "n"), "222": ("neighbours", "n")}.get(
                        key, ("distort", "right")
                    )
                    times[name] += [settles(terminal, then) for _ in range(3 * (key != "66"))]
            terminal.press("escape", "e", *["down"] * 3, "0.02", "enter")
            answer(terminal, ".", "afterwards")
            times["step"] = [answer(terminal, ".", f"Step {step} ") for step in range(2, 17)]
        for name, values in times.items():
            report(f"{preset}: {name}", values, " ms")


def the_map():
    for preset, hidden in (("tutorial", "dense 4"), ("fast", "dense 1")):
        train(f"--preset={preset}", "--epochs=2")
        first, following = [], []
        for _ in range(3):
            with Terminal("open", "latest") as terminal:
                answer(terminal, "33", "dense 1")  # so that PyTorch has loaded
                terminal.press("3", pause=5)  # and scikit-learn, which loads as this tab opens
                first.append(answer(terminal, "3", "mistakes among"))
                for key, title in (("[", "logits · epoch 1"), ("left", f"{hidden} · epoch 1")):
                    terminal.idle(0.5)
                    following.append(answer(terminal, key, f"Map · {title}"))
        report(f"{preset}: the first layout", first, " ms")
        report(f"{preset}: another layer or epoch", following, " ms")


def recording():
    """The share of training that goes to emptying the tally, which records each batch's figures."""
    from mnist_tui.training.tally import Tally

    spent = []
    empty = Tally._empty_buffers

    def timed(tally):
        began = time.perf_counter()
        empty(tally)
        spent.append(time.perf_counter() - began)

    with mock.patch.object(Tally, "_empty_buffers", timed):
        for preset in ("quick", "fast", "tutorial"):
            shares = []
            for _ in range(5):
                spent.clear()
                seconds = mnist_tui.train(preset=preset, epochs=1).epochs[0].seconds
                shares.append(100 * sum(spent) / seconds)
            report(preset, shares, "%")


def memory():
    with Terminal("--epochs=31", "--start") as terminal:
        for epoch in (2, 10, 30):
            terminal.wait_for_bytes(f"epoch {epoch + 1}/", seconds=20 * epoch + 60)
            app, worker = (each.memory_info().rss / 1e6 for each in terminal.family())
            print(f"epoch {epoch}: app {app:.0f} MB, worker {worker:.0f} MB", flush=True)


def tour(name):
    """Every way of looking at the latest run, each used for the first time."""
    report(f"{name}: open", first_frame("open", "latest", wanted="predicted"), " s")
    with Terminal("open", "latest") as terminal:
        terminal.idle(2.5)
        times = {key: settles(terminal, key) for key in "ynm[]23"}
        terminal.press("escape")
        for choices in (
            "forgotten",
            "never",
            "sort enter loss",
            "sort enter least",
            "num enter 77",
        ):
            terminal.press("f", *choices.split(), pause=0.3)
            times[choices] = settles(terminal, "enter")
    print(
        f"{name}, ms:", ", ".join(f"{key} {value:.0f}" for key, value in times.items()), flush=True
    )


def large_runs():
    train("--model=linear", "--epochs=100", "--train-size=2000")
    tour("100 epochs")
    train("--model=linear", "--epochs=1000", "--train-size=1000", "--batch-size=1", "--lr=0.001")
    tour("1,000 epochs and a million steps")
    mnist, random = load_dataset("mnist"), np.random.default_rng(0)
    np.savez(
        home() / "d.npz",
        x_train=mnist.train.images,
        y_train=mnist.train.labels * 10 + random.integers(0, 10, 60_000),
        x_test=mnist.test.images,
        y_test=mnist.test.labels * 10 + random.integers(0, 10, 10_000),
    )
    train("--dataset", home() / "d.npz", "--model=linear", "--epochs=100", "--train-size=2000")
    tour("100 classes and 100 epochs")


def many_runs():
    train("--model=linear", "--epochs=2")
    first = store.find("latest").path
    for copy in range(999):
        shutil.copytree(first, first.with_name(f"copy-{copy}"))
    for words in (
        ["runs"],
        ["compare", "copy-1", "latest"],
        ["export", "latest", home() / "t.csv", "--force"],
    ):
        report(f"{words[0]}, with 1,000 runs", [ours(*words).wall for _ in range(5)], " s")
    report("first frame", [first_frame() for _ in range(5)], " s")
    with Terminal() as terminal:
        terminal.idle(4)
        times = []
        for _ in range(5):
            times.append(answer(terminal, "5", "1,000 runs"))
            terminal.press("escape")
        report("runs view", times, " ms")


if __name__ == "__main__":
    main(launch, during_training, inside, the_map, recording, memory, large_runs, many_runs)
