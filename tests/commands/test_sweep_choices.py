"""Which runs a sweep trains, which it takes as done, and which it names the winner."""

import numpy as np
import pytest

import mnist_tui
from tests.support import lines

RECIPE = {
    "preset": "tutorial",
    "epochs": 1,
    "batch_size": 10,
    "device": "cpu",
    "precision": "float32",
    "threads": 1,
}
MODELS = """\
import torch
from torch import nn

class Fragile(nn.Linear):
    def __init__(self, shape):
        super().__init__(36, 2)
        self.blows_up = torch.initial_seed() == 1

    def forward(self, images):
        logits = super().forward(images.flatten(1))
        return logits / 0 if self.training and self.blows_up else logits

class Blind(nn.Linear):
    def __init__(self, shape):
        super().__init__(36, 2)

    def forward(self, images):
        return super().forward(torch.zeros_like(images).flatten(1))
"""


def write_data(file, seed=0):
    """Two faint classes. The test labels are reversed, so what wins on them loses on validation."""
    labels = np.arange(300) % 2
    images = np.random.default_rng(seed).integers(0, 200, (300, 6, 6), np.uint8)
    images[labels == 1, :3] += 50
    np.savez(
        file,
        x_train=images[:100],
        y_train=labels[:100],
        x_val=images[100:],
        y_val=labels[100:],
        x_test=images[100:],
        y_test=1 - labels[100:],
    )


@pytest.fixture
def data(tmp_path):
    write_data(tmp_path / "data.npz")
    return tmp_path / "data.npz"


def sweep(capsys, data, *words):
    """Its lines, by their event."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in RECIPE.items()]
    printed = {"run": [], "combination": [], "finished": []}
    for line in lines(capsys, "sweep", *flags, f"--dataset={data}", "--jobs=1", *words):
        printed[line["event"]].append(line)
    return printed


def test_the_test_set_chooses_neither_the_combination_nor_its_best_run(capsys, data):
    printed = sweep(capsys, data, "--model=linear", "--vary=lr=0.000001,0.02", "--seeds=3")
    assert [line["settings"]["lr"] for line in printed["combination"]] == [0.02, 0.000001]
    trained = [line for line in printed["run"] if line["settings"]["lr"] == 0.02]
    best_on_validation = max(trained, key=lambda line: line["validation_accuracy"])
    best_on_test = max(trained, key=lambda line: line["test_accuracy"])
    assert best_on_validation != best_on_test
    assert printed["combination"][0]["best_run"] == best_on_validation["run"]
    assert printed["finished"][0]["run"] == best_on_validation["run"]


def test_a_combination_that_diverged_for_one_seed_ranks_below_a_worse_one(capsys, data, tmp_path):
    (tmp_path / "net.py").write_text(MODELS)
    fragile = f"{tmp_path / 'net.py'}:Fragile"
    blind = f"{tmp_path / 'net.py'}:Blind"
    printed = sweep(capsys, data, f"--vary=model={fragile},{blind}", "--lr=0.1", "--seeds=2")
    first, last = printed["combination"]
    assert (last["settings"]["model"], last["finished"], last["diverged"]) == (fragile, 1, 1)
    assert last["validation_mean"] > first["validation_mean"]
    assert printed["finished"][0]["run"] in first["runs"]


def test_seeds_count_up_from_the_one_given(capsys, data):
    for seed in (7, 8):  # which spares the sweep from starting a process
        mnist_tui.train(**RECIPE, dataset=data, model="linear", seed=seed)
    printed = sweep(capsys, data, "--model=linear", "--seed=7", "--seeds=2")
    assert sorted(line["settings"]["seed"] for line in printed["run"]) == [7, 8]


def test_a_stored_run_is_not_taken_as_done_if_it_was_edited_or_had_other_data(capsys, data):
    recipe = RECIPE | {"dataset": data, "model": "linear"}
    mnist_tui.train(**recipe, seed=0, name="on-other-data")
    write_data(data, seed=1)
    mnist_tui.train(**recipe, seed=1, name="extended").resume(epochs=2)
    mnist_tui.train(**recipe, seed=2, name="untouched")
    printed = sweep(capsys, data, "--model=linear", "--seeds=3")
    names = {line["run"] for line in printed["run"]}
    assert len(names) == 3
    assert names & {"on-other-data", "extended", "untouched"} == {"untouched"}
