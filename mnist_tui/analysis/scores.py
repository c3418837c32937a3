"""What logits mean under each loss: the scores shown as bars, and each sample's loss."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mnist_tui.arrays import Floats, Ints
from mnist_tui.settings import Settings


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(-1, keepdims=True)  # so that exp can't overflow
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def softmax(logits: Floats) -> Floats:
    return np.exp(log_softmax(logits))


def sigmoid(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))


@dataclass(frozen=True)
class Reading:
    """How to read the outputs of a model trained with one loss."""

    title: str
    short_title: str
    score: Callable[[Floats], Floats]
    terms: Callable[[Floats, Floats], Floats]  # logits, targets → each class's part of the loss
    is_probability: bool = True
    averaged: bool = True  # the loss is the mean of its terms, not their sum

    def format(self, score: float) -> str:
        if self.is_probability:
            return f"{score:.1%}".replace("100.0", "100")
        return f"{score:.3f}" if abs(score) < 10 else f"{score:.0e}"


READINGS = {
    "cross-entropy": Reading(
        "softmax probabilities",
        "probabilities",
        softmax,
        lambda logits, targets: -targets * log_softmax(logits),
        averaged=False,
    ),
    "sigmoid": Reading(
        "sigmoids, which need not sum to 1",
        "sigmoids, sum ≠ 1",
        sigmoid,
        lambda logits, targets: np.logaddexp(0, logits) - targets * logits,
    ),
    "squared-error": Reading(
        "scores, not probabilities",
        "scores, not probs",
        lambda logits: logits,
        lambda logits, targets: (logits - targets) ** 2,
        is_probability=False,
    ),
}


def scores(logits: Floats, settings: Settings) -> Floats:
    return READINGS[settings.loss].score(logits.astype(np.float64))


def targets(labels: Ints, classes: int, settings: Settings) -> Floats:
    """One-hot rows, smoothed if the run smooths them."""
    smoothing = settings.label_smoothing if settings.loss == "cross-entropy" else 0.0
    return np.asarray((np.eye(classes) * (1 - smoothing) + smoothing / classes)[labels])


def sample_losses(logits: Floats, labels: Ints, settings: Settings) -> Floats:
    """The loss of each of N samples, from N×classes logits."""
    reading = READINGS[settings.loss]
    terms = reading.terms(logits.astype(np.float64), targets(labels, logits.shape[-1], settings))
    return np.asarray(terms.mean(-1) if reading.averaged else terms.sum(-1))
