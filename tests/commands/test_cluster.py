"""A sweep on a real Dask scheduler and two workers, on loopback, each with a home of its own."""

import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from distributed import Client

from mnist_tui.runs import store
from tests.support import OWN_MODEL, json_lines, outcome, predicted, run_command
from tests.terminal import COMMAND

# Any use of the user's folder fails, as it would on another machine.
APART = """
import sys
def apart(event, arguments):
    if event in ("open", "os.scandir", "os.listdir") and str(arguments[0]).startswith({0!r}):
        raise FileNotFoundError(arguments[0])
sys.addaudithook(apart)
"""


@pytest.fixture
def cluster(tmp_path, tmp_path_factory):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, processes = f"tcp://127.0.0.1:{port}", []

    def start(*words):
        own = tmp_path_factory.mktemp("machine")
        (own / "apart.py").write_text(APART.format(str(tmp_path)))
        (own / "sizes.py").write_text("WIDTH = 1")  # a namesake of what the model imports
        command = [sys.executable, "-m", "dask", *words, "--host=127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address=127.0.0.1:0", f"--preload={own}/apart.py"]
        homes = dict.fromkeys(("MNIST_TUI_HOME", "HOME", "TMPDIR"), str(own))
        processes.append(
            subprocess.Popen(command, cwd=own, env=os.environ | homes, stderr=subprocess.DEVNULL)
        )

    start("scheduler", f"--port={port}")
    for _ in range(2):
        start("worker", address, "--nthreads=1", "--no-nanny")
    try:
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, 60)
            yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_runs_come_back_as_local_ones_through_a_death_and_an_interruption(
    cluster, mnist, tmp_path, capsys, monkeypatch
):
    address, workers = cluster
    np.savez(tmp_path / "d.npz", x=mnist.train.images[:600, 2:, 2:], y=mnist.train.labels[:600])
    (tmp_path / "sizes.py").write_text("WIDTH = 4")
    (tmp_path / "net.py").write_text(
        "from sizes import WIDTH\n" + OWN_MODEL.replace("1, 4,", "1, WIDTH,")
    )
    words = ["sweep", f"--dataset={tmp_path}/d.npz", f"--model={tmp_path}/net.py:Net", "--json"]
    words += ["--vary=lr=0.01,0.003", "--seeds=4", "--epochs=6", "--batch-size=16"]

    command = [*COMMAND, *words, "--cluster", address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as sweep:
        assert sweep.stdout.readline(), sweep.stderr.read()
        workers[0].kill()
        assert all(sweep.stdout.readline() for _ in range(3)), sweep.stderr.read()
        sweep.send_signal(signal.SIGINT)
        assert sweep.wait(30) == 130
    first = {run.folder: run.created for run in store.summaries()}
    assert 4 <= len(first) < 8

    status, out, err = run_command(capsys, *words, "--cluster", address)
    assert status == 0 and f"{len(first)} done already" in err
    remote = {run.folder.name: outcome(run.folder) for run in store.summaries()}
    assert (
        len(remote) == 8
        and first.items() <= {r.folder: r.created for r in store.summaries()}.items()
    )
    best = json_lines(out)[-1]["run"]
    predicted(capsys, best, mnist.test.images[:2], "--model", f"{tmp_path}/net.py:Net")
    assert "8 done already" in run_command(capsys, *words)[2]

    monkeypatch.setenv("MNIST_TUI_HOME", str(tmp_path / "second"))
    assert run_command(capsys, *words, "--seeds=1", "--jobs=1")[0] == 0
    assert all(outcome(run.folder) == remote[run.folder.name] for run in store.summaries())


def test_a_scheduler_that_is_not_there_is_named(small, capsys, monkeypatch):
    monkeypatch.setattr("mnist_tui.sweeps.cluster.CONNECT_SECONDS", 0.2)
    status, _, err = run_command(
        capsys, "sweep", "--dataset", small.dataset, "--cluster=127.0.0.1:9"
    )
    assert status == 2 and "can't reach 127.0.0.1:9" in err
