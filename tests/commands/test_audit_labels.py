"""The audit of labels that are known to be wrong, because the test changed them."""

import numpy as np

import mnist_tui
from tests.support import lines

CHANGED = (4, 30, 56)


def marked_stripes(count, seed):
    """A stripe gives each image's class, and a dot of its own lets a model learn it by heart."""
    images = np.random.default_rng(seed).integers(0, 20, (count, 12, 12), np.uint8)
    labels = np.arange(count) % 3
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        image[label] = 255
        image[3 + number // 12, number % 12] = 255
    return images, labels


def test_a_memorised_wrong_label_is_found_and_the_true_one_suggested(capsys):
    images, truth = marked_stripes(60, seed=0)
    labels = truth.copy()
    for index in CHANGED:
        labels[index] = (truth[index] + 1) % 3
    run = mnist_tui.train(
        preset="tutorial",
        dataset=(images, labels, *marked_stripes(6, seed=1)),
        model="linear",
        scaling="unit",
        lr=1,
        batch_size=10,
        epochs=20,
        device="cpu",
        precision="float32",
        threads=1,
    )
    answers = run.predict(images).argmax(1)
    assert answers.tolist() == labels.tolist(), "the run must have memorised the wrong labels"

    suspects = [line for line in lines(capsys, "audit", run.name) if line["finding"] == "label"]
    found = {(each["split"], each["index"], each["label"], each["suggested"]) for each in suspects}
    assert found == {("train", index, str(labels[index]), str(truth[index])) for index in CHANGED}
