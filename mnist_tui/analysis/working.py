"""One sample's way from logits to loss, written out as a teacher would on a board."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mnist_tui.analysis.scores import (
    READINGS,
    log_softmax,
    sample_losses,
    sigmoid,
    softmax,
    targets,
)
from mnist_tui.arrays import Floats
from mnist_tui.settings import Settings
from mnist_tui.wording import number


@dataclass(frozen=True)
class Column:
    title: str
    values: Floats  # one for each class
    total: float | None = None


@dataclass(frozen=True)
class Working:
    columns: list[Column]
    steps: list[str]
    loss: float


def _summed(title: str, values: Floats) -> Column:
    return Column(title, values, float(values.sum()))


def _cross_entropy(z: Floats, y: Floats, label: int) -> tuple[list[Column], list[str]]:
    shifted = z - z.max()
    columns = [
        Column("z − max", shifted),
        _summed("exp", np.exp(shifted)),
        _summed("softmax", softmax(z)),
        Column("log p", log_softmax(z)),
    ]
    total, log_p = number(np.exp(shifted).sum(), 4), number(log_softmax(z)[label], 4)
    steps = [
        f"softmax: p = exp(z − max) / {total}. Taking off the max keeps exp in range.",
        f"log-softmax: log p = (z − max) − log {total}, so log p(true) = {log_p}.",
        "cross-entropy is log-softmax followed by negative log-likelihood:",
        "loss = −log p(true)" if y[label] == 1 else "loss = Σ −y·log p, with smoothed targets y",
    ]
    return columns, steps


def _sigmoid(z: Floats, y: Floats, label: int) -> tuple[list[Column], list[str]]:
    columns = [
        _summed("sigmoid", sigmoid(z)),
        Column("log p", -np.logaddexp(0, -z)),
        Column("log(1−p)", -np.logaddexp(0, z)),
    ]
    steps = [
        "sigmoid: p = 1 / (1 + exp(−z)), for each class alone, so they need not sum to 1.",
        "Each class is a yes-or-no question, which costs −y·log p − (1−y)·log(1−p).",
        f"binary cross-entropy = the mean of the {len(z)} costs",
    ]
    return columns, steps


def _squared_error(z: Floats, y: Floats, label: int) -> tuple[list[Column], list[str]]:
    steps = [
        "The outputs z are scores, not probabilities: they can be below 0 or above 1.",
        "Each is compared with its one-hot target y, and costs (z − y)².",
        f"mean squared error = the mean of the {len(z)} costs",
    ]
    return [Column("z − y", z - y)], steps


WORKINGS: dict[str, Callable[[Floats, Floats, int], tuple[list[Column], list[str]]]] = {
    "cross-entropy": _cross_entropy,
    "sigmoid": _sigmoid,
    "squared-error": _squared_error,
}


def work_out(logits: Floats, label: int, settings: Settings) -> Working:
    z, labels = logits.astype(np.float64), np.array([label])
    y = targets(labels, len(z), settings)[0]
    middle, steps = WORKINGS[settings.loss](z, y, label)
    costs = _summed("cost", READINGS[settings.loss].terms(z, y) + 0.0)  # + 0.0 turns −0 into 0
    loss = float(sample_losses(z[None], labels, settings)[0])
    steps[-1] += f" = {number(loss, 4)}"
    return Working([Column("logit z", z), *middle, Column("target y", y), costs], steps, loss)
