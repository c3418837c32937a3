"""Which images and which weights `evaluate` and `predict` use, against plain NumPy."""

import numpy as np
import pytest
import safetensors.numpy
from scipy.special import log_softmax

import mnist_tui
from tests.support import lines, write_folders

STEPS_PER_EPOCH = 4


def blotches(count, seed):
    """Faint classes in heavy noise, so that a model gets some wrong, and each epoch differs."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    images = random.integers(0, 200, (count, 6, 6), np.uint8)
    for image, label in zip(images, labels, strict=True):
        image[2 * label : 2 * label + 2] += 40
    return images, labels


@pytest.fixture
def run():
    return mnist_tui.train(
        preset="tutorial",
        dataset=(*blotches(120, seed=0), *blotches(30, seed=1)),
        model="linear",
        scaling="unit",
        lr=0.3,
        batch_size=120 // STEPS_PER_EPOCH,
        epochs=3,
        device="cpu",
        precision="float32",
        threads=1,
    )


def log_probabilities(run, epoch, images):
    kept = safetensors.numpy.load_file(
        run.folder / "kept" / f"{epoch * STEPS_PER_EPOCH:09}.safetensors"
    )
    pixels = images.reshape(len(images), -1) / 255
    return log_softmax(pixels @ kept["model/1.weight"].T + kept["model/1.bias"], axis=1)


def assert_scores(card, expected, labels):
    assert card["images"] == len(labels)
    assert card["loss"] == pytest.approx(-expected[np.arange(len(labels)), labels].mean(), abs=1e-5)
    assert card["accuracy"] == pytest.approx((expected.argmax(1) == labels).mean())


@pytest.mark.parametrize("epoch", [1, 2, 3])
def test_another_set_is_scored_with_the_chosen_epochs_weights(run, capsys, tmp_path, epoch):
    images, labels = blotches(45, seed=2)
    write_folders(tmp_path / "new", images, labels)
    (card,) = lines(capsys, "evaluate", run.name, tmp_path / "new", "--epoch", epoch)
    assert card["epoch"] == epoch
    assert_scores(card, log_probabilities(run, epoch, images), labels)


@pytest.mark.parametrize(
    ("splits", "scored"),
    [
        (("train", "test"), "test"),
        (("train", "val", "test"), "test"),
        (("train", "val"), "val"),
    ],
)
def test_of_another_sets_splits_the_test_is_scored_or_else_the_validation(
    run, capsys, tmp_path, splits, scored
):
    unseen = {
        "train": blotches(36, seed=3),
        "val": blotches(18, seed=4),
        "test": blotches(24, seed=5),
    }
    for split in splits:
        write_folders(tmp_path / "new" / split, *unseen[split])
    (card,) = lines(capsys, "evaluate", run.name, tmp_path / "new")
    images, labels = unseen[scored]
    assert_scores(card, log_probabilities(run, 3, images), labels)


@pytest.mark.parametrize("epoch", [1, 2, 3])
def test_arrays_are_predicted_with_the_chosen_epochs_weights(run, epoch):
    images, _ = blotches(9, seed=2)
    expected = np.exp(log_probabilities(run, epoch, images))
    assert run.predict(images, epoch=epoch) == pytest.approx(expected, abs=1e-5)
