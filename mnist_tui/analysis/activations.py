"""The activations and their slopes, in closed form."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mnist_tui.data.arrays import Floats
from mnist_tui.settings.losses import sigmoid

INPUTS = np.linspace(-4, 4, 400)


@dataclass(frozen=True)
class Activation:
    value: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    about: str


def _share_below(x: Floats) -> Floats:
    """Of the standard normal distribution."""
    return np.array([(1 + math.erf(each / math.sqrt(2))) / 2 for each in x])


CURVES = {
    "relu": Activation(
        lambda x: np.maximum(x, 0),
        lambda x: np.where(x > 0, 1.0, 0.0),
        "1 or 0: a gradient passes whole, or dies.",
    ),
    "sigmoid": Activation(
        sigmoid,
        lambda x: sigmoid(x) * (1 - sigmoid(x)),
        "At most 1/4, so gradients vanish.",
    ),
    "tanh": Activation(np.tanh, lambda x: 1 - np.tanh(x) ** 2, "Up to 1, but only near zero."),
    "gelu": Activation(
        lambda x: x * _share_below(x),
        lambda x: _share_below(x) + x * np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi),
        "A relu with its corner rounded off.",
    ),
}
