"""The Python API."""

import os
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch import nn

import mnist_tui
from mnist_tui.api.watching import Observer
from mnist_tui.models.own_code import forget_imports
from mnist_tui.runs.events import Epoch
from tests.support import OWN_MODEL, outcome, photos, png, run_command, write_folders

PAGE = Path(__file__).parents[1] / "docs" / "python.md"


def test_the_manuals_examples_run(tmp_path, monkeypatch, cached_mnist, capsys):
    monkeypatch.chdir(tmp_path)
    exec("".join(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)), {})
    assert float(capsys.readouterr().out.split()[0]) > 0.96 and (tmp_path / "report.html").exists()


def test_importing_loads_nothing_and_using_changes_nothing_for_good(small):
    script = f"""
import sys
before = set(sys.modules)
import mnist_tui
assert set(sys.modules) - before == {{"mnist_tui"}}
import ctypes, os, warnings, torch, scipy.spatial
from PIL import Image
class Spy(ctypes.CDLL):
    def __getattr__(self, name):
        assert name != "mallopt"
        return super().__getattr__(name)
ctypes.CDLL, was = Spy, (Image.MAX_IMAGE_PIXELS, dict(os.environ))
mnist_tui.train(dataset={small.dataset!r}, preset="quick").audit()
assert was == (Image.MAX_IMAGE_PIXELS, dict(os.environ))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_call_leaves_the_process_as_it_found_it(small, tmp_path, mnist):
    seeding = (
        "import random, numpy, sys; random.seed(1); numpy.random.seed(1); sys.path.append('x')"
    )
    (tmp_path / "net.py").write_text(f"{seeding}\n{OWN_MODEL}")

    def state():
        generators = (
            random.getstate(),
            np.random.get_state()[1].tolist(),
            torch.get_rng_state().tolist(),
        )
        return generators, torch.get_num_threads(), [*sys.path], signal.getsignal(signal.SIGINT)

    torch.set_num_threads(3)
    forget_imports()  # of any earlier test's model
    before = state()
    with torch.no_grad():
        run = mnist_tui.train(
            dataset=small.dataset, model=f"{tmp_path}/net.py:Net", epochs=2, threads=1
        )
    run.history.folder.kept_file(16).unlink()  # so that it is replayed
    for call in (
        lambda: run.predict(mnist.test.images[:3], epoch=1),
        lambda: run.evaluate((mnist.test.images[:9], mnist.test.labels[:9])),
        run.audit,
        run.model,
        lambda: run.fork(epochs=3),
        lambda: run.resume(3),
    ):
        call()
        assert state() == before


def test_the_callers_autocast_does_not_reach_training(small):
    plain = mnist_tui.train(dataset=small.dataset, preset="quick")
    with torch.autocast("cpu"):
        inside = mnist_tui.train(dataset=small.dataset, preset="quick")
    assert outcome(inside.history.folder) == outcome(plain.history.folder)


def test_ctrl_c_saves_the_run_and_then_interrupts(small):
    class Impatient(Observer):
        def event(self, run, event):
            if isinstance(event, Epoch):
                os.kill(os.getpid(), signal.SIGINT)

    values = {"dataset": small.dataset, "preset": "quick", "epochs": 3}
    with pytest.raises(KeyboardInterrupt):
        mnist_tui.train(observer=Impatient(), **values)
    run = mnist_tui.open_run("latest")
    assert (run.state, len(run.epochs)) == ("stopped", 1)
    assert outcome(run.resume().history.folder) == outcome(mnist_tui.train(**values).history.folder)


def test_a_module_is_trained_as_a_copy_and_can_be_got_back(tmp_path, capsys):
    (images, labels), source = photos(80), "nn.Sequential(nn.Flatten(), nn.Linear(3 * 24 * 36, 2))"
    net = eval(source, {"nn": nn})
    first = net[1].weight.clone()
    tensor = torch.tensor(images).permute(0, 3, 1, 2)
    run = mnist_tui.train(model=net, dataset=(tensor / 255, torch.tensor(labels)), epochs=3)
    assert net[1].weight.equal(first) and net.training and run.epochs[-1].test_accuracy == 1

    logits = run.model()((tensor - run.scaling.mean) / run.scaling.deviation).detach().numpy()
    (tmp_path / "one.png").write_bytes(png(images[0]))
    again = mnist_tui.open_run(run.name, model=eval(source, {"nn": nn}))
    assert again.predict(images) == pytest.approx(softmax(logits, 1), abs=1e-5)
    assert again.predict(tmp_path / "one.png") == pytest.approx(again.predict(images[:1]))

    status, _, err = run_command(capsys, "predict", run.name, tmp_path / "one.png")
    assert status == 2 and "was an object in Python" in err
    (tmp_path / "net.py").write_text(f"from torch import nn\ndef Net(): return {source}")
    words = "predict", run.name, tmp_path / "one.png", "--model", f"{tmp_path}/net.py:Net"
    assert "one.png: 0" in run_command(capsys, *words)[1]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"epoch": 2}, "did you mean epochs"),
        ({"dataset": (np.zeros((5, 4, 4)), [0, 1])}, "5 images but 2 labels"),
        ({"dataset": (np.zeros((5, 7)), range(5))}, "not N images"),
        ({"dataset": [1, 2, 3]}, r"give \(images, labels\)"),
        ({"model": 3}, "not int"),
    ],
)
def test_bad_arguments_are_named(values, message):
    with pytest.raises(mnist_tui.InputError, match=message):
        mnist_tui.train(**values)


def test_dark_bytes_stay_dark_and_a_divergence_raises(tmp_path):
    labels = np.arange(60) % 2
    noise = np.random.default_rng(0).integers(0, 12, (60, 8, 8))
    write_folders(
        tmp_path / "d", images := (noise + 150 * labels[:, None, None]).astype("u1"), labels
    )
    run = mnist_tui.train(dataset=tmp_path / "d", preset="quick", epochs=20)
    assert run.predict(images[labels == 0]).argmax(1).tolist() == [0] * 30
    with pytest.raises(mnist_tui.RunError, match="diverged"):
        mnist_tui.train(dataset=tmp_path / "d", preset="least-squares", lr=1e5, epochs=50)
