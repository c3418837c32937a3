"""Presets: named sets of values, laid over the defaults in settings.py."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    about: str
    values: dict[str, object]


_TEXTBOOK_FASHION = {
    "dataset": "fashion-mnist",
    "scaling": "unit",
    "init": "normal",
    "momentum": 0,
    "batch_size": 256,
    "epochs": 5,
}
_ONE_CYCLE = {"optimizer": "adamw", "schedule": "one-cycle", "batch_size": 256}
_SPRINT = _ONE_CYCLE | {"beta1": 0.7, "beta2": 0.9, "label_smoothing": 0.1, "epochs": 1}

PRESETS = {
    "tutorial": Preset("The classic five-layer MLP: a slow start, then a steady climb.", {}),
    "fast": Preset(
        "A small CNN: 99% after seeing each image once.",
        _SPRINT | {"model": "cnn", "hidden": (16, 32), "lr": 0.01},
    ),
    "least-squares": Preset(
        "Linear regression on one-hot targets: its scores are not probabilities.",
        {"model": "linear", "loss": "squared-error", "schedule": "cosine", "epochs": 5},
    ),
    "one-vs-rest": Preset(
        "Ten yes-or-no classifiers: their sigmoids don't sum to 1.",
        {"model": "linear", "loss": "sigmoid", "lr": 0.2, "schedule": "cosine", "epochs": 5},
    ),
    "softmax": Preset(
        "Softmax regression on clothes: the weights become a template for each class.",
        _TEXTBOOK_FASHION | {"model": "linear", "lr": 0.1},
    ),
    "one-hidden": Preset(
        "One hidden layer on clothes: try relu, sigmoid and tanh.",
        _TEXTBOOK_FASHION | {"hidden": (256,), "lr": 0.5},
    ),
    "no-activation": Preset(
        "The tutorial without activations: five layers, no better than one.",
        {"activation": "none"},
    ),
    "quick": Preset(
        "A small MLP with Adam and a schedule: the tutorial's result in one epoch.",
        _SPRINT | {"hidden": (256,), "lr": 0.005},
    ),
    "lenet": Preset(
        "LeNet-5: a ninth of the tutorial's weights, and far fewer mistakes.",
        _ONE_CYCLE | {"model": "lenet", "lr": 0.01, "label_smoothing": 0.1, "epochs": 5},
    ),
    "best": Preset(
        "A deeper CNN with augmentation: see if you can read what it still gets wrong.",
        _ONE_CYCLE | {"model": "cnn", "hidden": (32, 48, 64), "augment": 1},
    ),
    "fashion-best": Preset(
        "A deeper CNN on clothes: shirts, coats and pullovers stay confused.",
        _ONE_CYCLE | {"dataset": "fashion-mnist", "model": "cnn", "hidden": (32, 64, 64)},
    ),
}
