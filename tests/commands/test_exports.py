"""The report, the script, and what the weights' files say of themselves."""

import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn

import mnist_tui
from mnist_tui.data import catalogue
from mnist_tui.settings.definition import from_preset
from mnist_tui.settings.presets import PRESETS
from tests.support import (
    OWN_MODEL,
    advance,
    begun,
    closed,
    idx_bytes,
    outcome,
    photos,
    run_command,
    train,
    write_folders,
)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_report_is_whole_and_safe_and_its_command_repeats_the_run(
    mnist, tmp_path, capsys, monkeypatch
):
    names = np.array([f"<script>$\\bad{digit}$ 類" for digit in range(10)])
    np.savez(tmp_path / "my d.npz", x=mnist.train.images[:400], y=names[mnist.train.labels[:400]])
    run = mnist_tui.train(dataset=tmp_path / "my d.npz", epochs=2, augment=0, threads=1, seed=3)
    monkeypatch.chdir(tmp_path)
    assert run_command(capsys, "export", run.name, "report.html")[0] == 0
    page = Page(tmp_path / "report.html")
    assert "script" not in page.tags and names[3] in page.text and str(tmp_path) not in page.text
    assert all(address.startswith("data:image/") for address in page.addresses)
    assert len(page.addresses) == 3 + 2 * min(12, run.epochs[-1].mistakes)
    assert all(f"{row.test_accuracy:.2%}" in page.text for row in run.epochs)

    assert run_command(capsys, *shlex.split(re.search("mnist-tui (train.*)", page.text)[1]))[0] == 0
    again = mnist_tui.open_run("latest")
    assert again.name != run.name and outcome(again.history.folder) == outcome(run.history.folder)


def script_of(run, folder):
    run.export(folder / "train.py")
    run.export(folder / "w.safetensors")
    assert "mnist_tui" not in (folder / "train.py").read_text(encoding="utf-8")
    return runpy.run_path(str(folder / "train.py"))


@pytest.fixture(scope="module")
def few_digits(mnist, tmp_path_factory):
    """In the files that torchvision looks for, so that it downloads nothing."""
    raw = tmp_path_factory.mktemp("torchvision") / "MNIST" / "raw"
    raw.mkdir(parents=True)
    for name, kind, count in (("train", "train", 60_000), ("t10k", "test", 500)):
        for part, axes in (("images", 3), ("labels", 1)):
            array = getattr(mnist.splits[kind], part)[:count]
            (raw / f"{name}-{part}-idx{axes}-ubyte").write_bytes(idx_bytes(array))
    return raw.parents[1]


@pytest.mark.parametrize("preset", [name for name in PRESETS if name not in ("photos", "transfer")])
def test_the_script_takes_the_same_steps_and_loads_the_weights(
    preset, few_digits, cached_mnist, tmp_path, mnist, monkeypatch
):
    """On one whole batch an epoch, with nothing random, the two must agree step for step."""
    monkeypatch.setattr("torchvision.datasets.MNIST.mirrors", [])
    monkeypatch.setattr(catalogue, "BUNDLED_MNIST", few_digits / "MNIST" / "raw")
    values = {"train_size": 48, "batch_size": 48, "epochs": 4, "augment": 0, "dropout": 0}
    values |= {"precision": "float32", "threads": 1, "mirror": False}
    values["lr"] = from_preset(preset).lr / 20  # or a deep network magnifies rounding
    run = mnist_tui.train(preset=preset, dataset="mnist", **values)
    script = script_of(run, tmp_path)
    images, _ = script["load"](few_digits, train=False)
    (loaded := script["Net"]().eval()).load_state_dict(load_file(tmp_path / "w.safetensors"))
    expected = run.history.logits(4)
    assert loaded(images).detach().numpy() == pytest.approx(expected, abs=1e-3)

    first = mnist_tui.train(preset=preset, dataset="mnist", **values | {"lr": 1e-12, "epochs": 1})
    start = dict(first.model().named_parameters())
    original = torch.optim.Optimizer.__init__

    def from_the_same_start(optimizer, weights, defaults):
        weights = list(weights)
        for weight, same in zip(weights, start.values(), strict=True):
            assert weight.std().item() == pytest.approx(same.std().item(), rel=0.6, abs=1e-6)
            weight.data.copy_(same)
        original(optimizer, weights, defaults)

    monkeypatch.setattr(torch.optim.Optimizer, "__init__", from_the_same_start)
    # With each batch's own statistics: Adam turns rounding into steps of the biases before a norm.
    models = script["main"](few_digits), loaded, first.model()
    found, ours, untrained = (each.train()(images).detach() for each in models)
    assert (found - ours).abs().mean() < 0.03 * (ours - untrained).abs().mean()


@pytest.mark.parametrize("has_splits", [True, False])
def test_the_script_reads_the_runs_own_folders(tmp_path, capsys, has_splits):
    names, (images, labels) = np.array(["10", "9'\""]), photos(160)
    root = tmp_path / "d"
    write_folders(
        root / "set" / "training" if has_splits else root, images[:130], names[labels[:130]]
    )
    if has_splits:
        write_folders(root / "set" / "val", images[130:], names[labels[130:]])
    run = mnist_tui.train(dataset=root, epochs=4, balance=True, image_size=20, threads=1)
    script = script_of(run, tmp_path)
    assert ("can't carry" in (tmp_path / "train.py").read_text()) != has_splits
    script["main"](root)
    assert capsys.readouterr().out.endswith("epoch 4: test accuracy 100.00%\n")
    if has_splits:
        (net := script["Net"]().eval()).load_state_dict(load_file(tmp_path / "w.safetensors"))
        logits = net(script["load"](root / "set" / "val")[0]).detach().numpy()
        assert logits == pytest.approx(run.history.logits(4), abs=0.05)


def test_the_script_says_at_the_top_what_it_cannot_carry(small, tmp_path, capsys):
    (tmp_path / "net.py").write_text(OWN_MODEL.replace("(self):", "(self, classes):", 1))
    run = begun(small.changed({"model": f"{tmp_path}/net.py:Net"}))
    advance(run, 5), advance(run, lr=0.01), closed(run)
    assert run_command(capsys, "export", "latest", tmp_path / "train.py")[0] == 0
    text = (tmp_path / "train.py").read_text()
    top = " ".join(text.partition("\nimport")[0].replace("# ", "").split())
    assert all(gap in top for gap in ("form of small.npz", "lr = 0.01 at step 5", "Put net.py"))
    assert "Net(classes=10)" in text and compile(text, "train.py", "exec")
    status, _, err = run_command(capsys, "export", "latest", tmp_path / "net.py", "--force")
    assert status == 2 and "choose another name" in err


def test_the_metadata_is_enough_to_rebuild_the_model(small, tmp_path, mnist):
    run = mnist_tui.train(dataset=small.dataset, preset="fast", threads=1)
    run.export(tmp_path / "w.safetensors")
    about = safe_open(tmp_path / "w.safetensors", "pt").metadata()
    model = nn.Sequential(*(eval(each) for each in json.loads(about["architecture"])["layers"]))
    model.load_state_dict(load_file(tmp_path / "w.safetensors"))
    formula = json.loads(about["preparation"])["scaling"].replace("−", "-")
    images = eval(formula, {"pixel": torch.tensor(mnist.test.images[:300])[:, None].float()})
    assert model.eval()(images).detach().numpy() == pytest.approx(run.history.logits(1), abs=1e-4)


def test_a_report_of_several_runs_has_one_table_their_layers_and_evidence(small, tmp_path, capsys):
    run = train(small)
    others = [train(small.changed({"hidden": width, "name": "w" * 50})) for width in (8, 9, 10)]
    beside = [f"--beside={other.name}" for other in others]
    assert run_command(capsys, "export", run.name, tmp_path / "r.html", *beside)[0] == 0
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count("McNemar") == 1 and page.count('alt="Its evidence"') == 12
    assert (
        all(f"nn.Linear(784, {width})" in page for width in (32, 8, 9, 10)) and "backward()" in page
    )
    is_right = run.evaluation(3).right
    for other in others:
        now = other.evaluation(3).right
        figures = [f"{now.mean():.2%}", (now > is_right).sum(), (now < is_right).sum()]
        assert "".join(f"<td>{each}</td>" for each in figures) in page

    run_command(capsys, "export", run.name, tmp_path / "c.png", *beside)
    pixels = np.asarray(Image.open(tmp_path / "c.png").convert("L"))
    assert (pixels[:, [0, -1]] == 255).all() and (pixels[-1] == 255).all()  # nothing is cut off


def test_a_figure_has_no_tex_and_needs_no_backend(small, tmp_path):
    run = train(small)
    command = [sys.executable, "-m", "mnist_tui", "export", run.name, tmp_path / "c.svg"]
    jupyter = {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    for backend in (jupyter, {"MPLBACKEND": "inline"}):
        subprocess.run([*command, "--force"], check=True, env=os.environ | backend)
    figure = (tmp_path / "c.svg").read_text(encoding="utf-8")
    assert ">0.5</text>" in figure and "mathdefault" not in figure and "$" not in figure


def test_a_report_defuses_control_characters_in_file_names(tmp_path, mnist):
    for number, (image, label) in enumerate(
        zip(mnist.test.images[:60], mnist.test.labels, strict=False)
    ):
        (folder := tmp_path / "d" / f"c\x07{label % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"\x1b[31m{number}.png")
    run = mnist_tui.train(dataset=tmp_path / "d", preset="tutorial", hidden="4", epochs=1)
    run.export(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "\ufffd[31m" in page and not re.search("[\x07\x1b]", page)
