"""What the exported train.py does when it is run."""

import runpy

import numpy as np
import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

import mnist_tui
from tests.support import write_folders

SIDE = 28
PLAIN = {"preset": "tutorial", "device": "cpu", "precision": "float32", "threads": 1}


@pytest.fixture
def pictures(tmp_path):
    random = np.random.default_rng(0)
    for split, count in (("train", 24), ("test", 6)):
        images = random.integers(0, 256, (count, SIDE, SIDE), np.uint8)
        write_folders(tmp_path / "pictures" / split, images, np.arange(count) % 3)
    return tmp_path / "pictures"


@pytest.fixture
def script_of(tmp_path, monkeypatch):
    """Call it with a run, for the names that its script defines."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)

    def load(run):
        run.export(tmp_path / "train.py")
        return runpy.run_path(str(tmp_path / "train.py"))

    return load


def slopes_in_degrees(images):
    """The direction of each image's long axis, from its second moments."""
    rows, columns = np.indices(images.shape[1:]).reshape(2, -1)
    slopes = []
    for image in images:
        (across, both), (_, down) = np.cov(columns, rows, aweights=image.flatten())
        slopes.append(np.degrees(np.arctan2(2 * both, across - down) / 2))
    return np.array(slopes)


@pytest.mark.parametrize(("strength", "degrees"), [(1, 10), (0.5, 5)])
def test_the_script_turns_images_by_up_to_ten_degrees_at_full_strength(
    pictures, script_of, strength, degrees
):
    run = mnist_tui.train(**PLAIN, dataset=pictures, model="linear", epochs=1, augment=strength)
    level_bars = torch.zeros(300, 1, SIDE, SIDE)
    level_bars[:, :, 13:15, 6:22] = 1
    torch.manual_seed(0)
    slopes = slopes_in_degrees(script_of(run)["augment"](level_bars)[:, 0].numpy())
    assert slopes.min() == pytest.approx(-degrees, abs=0.5)
    assert slopes.max() == pytest.approx(degrees, abs=0.5)


def options_at_each_step(script, pictures):
    """Run the script, and note what its optimizer is set to whenever it steps."""
    options = []

    def note(optimizer, *arguments):
        options.append(dict(optimizer.param_groups[0]))

    with register_optimizer_step_pre_hook(note):
        script["main"](pictures)
    return options


def test_the_script_moves_along_its_schedule_at_every_batch(pictures, script_of):
    recipe = {"schedule": "cosine", "lr": 0.01, "batch_size": 8, "epochs": 2}
    run = mnist_tui.train(**PLAIN, **recipe, dataset=pictures, model="linear")
    rates = [each["lr"] for each in options_at_each_step(script_of(run), pictures)]
    progress = np.arange(6) / 6
    assert rates == pytest.approx(0.01 * np.cos(progress * np.pi / 2) ** 2)


@pytest.mark.parametrize("decay", [0, 0.2])
@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw"])
def test_the_script_decays_weights_as_the_run_did(pictures, script_of, optimizer, decay):
    recipe = {"optimizer": optimizer, "weight_decay": decay, "epochs": 1}
    run = mnist_tui.train(**PLAIN, **recipe, dataset=pictures, model="linear")
    (options,) = options_at_each_step(script_of(run), pictures)
    assert options["weight_decay"] == decay
