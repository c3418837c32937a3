"""Whole runs against the same recipe written out in plain PyTorch and SciPy."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch import nn

from mnist_tui.data.sources import keys_of
from mnist_tui.data.splits import training_positions
from mnist_tui.runs import checkpoint
from mnist_tui.settings.definition import Settings
from mnist_tui.training.shards import replica
from tests.support import EVERYTHING, advance, begun, closed, outcome, resume, train

SEED, RATE, BATCH, HELD_OUT, STEPS = 3, 0.2, 48, 200, 17  # the last batch of 800 has 32 images
RECIPE = {"seed": SEED, "lr": RATE, "batch_size": BATCH, "validation": HELD_OUT, "epochs": 2}


def one_cycle(progress):
    return np.interp(progress, [0, 0.15, 1], [0.04, 1, 0])


def cosine(progress):
    return np.cos(progress * np.pi / 2) ** 2


def distorted(images, random):
    """Up to 10°, 10% and 2 pixels, about the centre."""
    moved = []
    for image, (turn, zoom, right, down) in zip(
        images, random.uniform(-1, 1, (4, len(images))).T, strict=True
    ):
        cos, sin = np.cos(np.radians(10 * turn)), np.sin(np.radians(10 * turn))
        matrix = np.array([[cos, sin], [-sin, cos]]) / (1 + zoom / 10)
        offset = 13.5 - matrix @ [13.5, 13.5] + [2 * down, 2 * right]
        moved.append(ndimage.affine_transform(image, matrix, offset, order=1, mode="nearest"))
    return np.array(moved)


def plain_pytorch(mnist, rates, dropout=0.0, augment=False, smoothing=0.0, decay=0.0, momenta=()):
    """Every batch's loss, each epoch's row, and the last weights."""
    images, labels = mnist.train.images[:1000].astype(np.float32), mnist.train.labels[:1000]
    used, held = training_positions(labels, keys_of(mnist.train.images[:1000]), Settings(**RECIPE))
    mean, deviation = images[used].mean(dtype=float), images[used].std(dtype=float)
    torch.manual_seed(SEED)
    model = nn.Sequential(
        nn.Flatten(), nn.Linear(784, 32), nn.Tanh(), nn.Dropout(dropout), nn.Linear(32, 10)
    )
    optimizer = torch.optim.SGD(model.parameters(), RATE, 0.5, weight_decay=decay)

    def score(pixels, truth):
        logits = model(torch.tensor((pixels - mean) / deviation).float())
        truth = torch.tensor(truth).long()
        loss = nn.functional.cross_entropy(logits, truth, label_smoothing=smoothing)
        return loss, (logits.argmax(1) == truth).sum().item()

    losses, rows = [], []
    for epoch in range(len(rates) // STEPS):
        order = np.random.default_rng([SEED, epoch]).permutation(used)
        seen = images[order]
        if augment:
            seen = distorted(seen, np.random.default_rng([SEED, epoch, 1]))
        model.train()
        total = right = 0
        for start in range(0, 800, BATCH):
            torch.manual_seed(int(np.random.SeedSequence(SEED).generate_state(1)[0]) + len(losses))
            optimizer.param_groups[0]["lr"] = rates[len(losses)]
            optimizer.param_groups[0]["momentum"] = momenta[len(losses)] if momenta else 0.5
            truth = labels[order[start : start + BATCH]]
            loss, hits = score(seen[start : start + BATCH], truth)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
            total, right = total + loss.item() * len(truth), right + hits
        model.eval()
        test = score(mnist.test.images[:300], mnist.test.labels[:300])
        validation = score(images[held], labels[held])
        rows.append(
            {
                "event": "epoch",
                "epoch": epoch + 1,
                "train_loss": total / 800,
                "train_accuracy": right / 800,
                "test_loss": test[0].item(),
                "test_accuracy": test[1] / 300,
                "mistakes": 300 - test[1],
                "validation_loss": validation[0].item(),
                "validation_accuracy": validation[1] / HELD_OUT,
            }
        )
    return losses, rows, model[1].weight.detach().numpy()


def assert_agree(run, reference):
    losses, rows, weights = reference
    found = outcome(run.folder)
    assert found["losses"] == pytest.approx(losses, abs=1e-4)
    for row in found["rows"]:  # test_chart.py holds these to PyTorch
        row.pop("plain_test_loss", None)
        row.pop("plain_validation_loss", None)
    assert found["rows"] == [pytest.approx(row, abs=1e-4) for row in rows]
    assert checkpoint.read(run.folder).part("model")["1.weight"] == pytest.approx(weights, abs=1e-4)


@pytest.fixture
def recipe(small):
    return small.changed(RECIPE | {"activation": "tanh", "precision": "float32"})


def test_two_epochs_with_everything_switched_on(recipe, mnist):
    values = {"dropout": 0.3, "augment": 1, "label_smoothing": 0.1, "weight_decay": 0.01}
    run = train(recipe.changed(values | {"schedule": "one-cycle"}))
    rates = RATE * one_cycle(np.arange(2 * STEPS) / (2 * STEPS))
    assert_agree(run, plain_pytorch(mnist, rates, 0.3, True, 0.1, 0.01))


def test_a_new_rate_and_momentum_hold_from_the_next_step(recipe, mnist):
    advance(run := begun(recipe), 10)
    advance(run, lr=0.05, momentum=0.9)
    rates, momenta = [RATE] * 10 + [0.05] * 24, [0.5] * 10 + [0.9] * 24
    assert_agree(closed(run), plain_pytorch(mnist, rates, momenta=momenta))


def test_a_cnn_with_batch_norm_under_adamw(small, mnist):
    values = {"model": "cnn", "hidden": "4,8", "optimizer": "adamw", "lr": 0.003, "beta2": 0.8}
    run = train(small.changed(values | {"scaling": "unit", "precision": "float32"}), 12)
    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 4, 6, 2), nn.ReLU(), nn.Conv2d(4, 8, 3), nn.MaxPool2d(2), nn.BatchNorm2d(8)),
        *(nn.ReLU(), nn.Flatten(), nn.Linear(200, 128), nn.BatchNorm1d(128), nn.ReLU()),
        nn.Linear(128, 10),
    )
    optimizer, losses = torch.optim.AdamW(model.parameters(), 0.003, (0.9, 0.8), weight_decay=0), []
    for batch in np.random.default_rng([0, 0]).permutation(1000)[: 12 * 64].reshape(-1, 64):
        logits = model(torch.tensor(mnist.train.images[batch, None]) / 255)
        loss = nn.functional.cross_entropy(logits, torch.tensor(mnist.train.labels[batch]).long())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert outcome(run.folder)["losses"] == pytest.approx(losses, abs=2e-3)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_shards_add_up_to_the_whole_batch(recipe, mnist, precision):
    run = train(recipe.changed({"threads": 3, "precision": precision}))
    reference = plain_pytorch(mnist, [RATE] * 2 * STEPS)
    assert run.info.hardware.shards == 3  # the last batch of 32 has two
    if precision == "float32":
        assert_agree(run, reference)
    assert outcome(run.folder)["losses"] == pytest.approx(reference[0], abs=0.02)


def test_shards_with_dropout_and_batch_norm_repeat_whichever_thread_is_first(small, monkeypatch):
    settings = small.changed(EVERYTHING | {"threads": 2, "epochs": 2})
    expected = outcome(train(settings).folder)

    def backward(work, items):
        return [work(each) for each in list(items)[::-1]][::-1]

    monkeypatch.setattr("mnist_tui.training.shards.side_by_side", backward)
    assert outcome(resume(train(settings, 9).folder).folder) == expected


def test_each_shard_drops_other_units_at_the_same_rate():
    model, ones = nn.Sequential(nn.Dropout(0.25)), torch.ones(10_000)
    torch.manual_seed(1)
    first, second = (replica(model, number)(ones) for number in (1, 2))
    torch.manual_seed(2)
    for other in (second, replica(model, 1)(ones)):
        assert ((first == 0) & (other == 0)).float().mean() == pytest.approx(1 / 16, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.02)


def test_epochs_added_on_the_way_stretch_the_rest_of_the_schedule(recipe, mnist):
    folder = train(recipe.changed({"schedule": "cosine"}), 10).folder
    resume(folder, 15, epochs=3)
    progress = np.interp(np.arange(3 * STEPS), [0, 10, 3 * STEPS], [0, 10 / (2 * STEPS), 1])
    assert_agree(resume(folder), plain_pytorch(mnist, RATE * cosine(progress)))


def test_epochs_added_at_the_end_get_a_cycle_of_their_own(recipe, mnist):
    run = resume(train(recipe.changed({"schedule": "cosine"})).folder, epochs=3)
    progress = np.r_[np.arange(2 * STEPS) / (2 * STEPS), np.arange(STEPS) / STEPS]
    assert_agree(run, plain_pytorch(mnist, RATE * cosine(progress)))
