"""What logits mean under a run's loss: the scores shown as bars, and each sample's loss."""

import numpy as np

from mnist_tui.data.arrays import Floats, Ints
from mnist_tui.settings.definition import Settings
from mnist_tui.settings.losses import LOSSES


def scores(logits: Floats, settings: Settings) -> Floats:
    return np.asarray(LOSSES[settings.loss].score(logits.astype(np.float64)))


def targets(labels: Ints, classes: int, settings: Settings) -> Floats:
    """One-hot rows, smoothed if the run smooths them."""
    smoothing = settings.in_use().get("label_smoothing", 0.0)
    return np.asarray((np.eye(classes) * (1 - smoothing) + smoothing / classes)[labels])


def sample_losses(logits: Floats, labels: Ints, settings: Settings) -> Floats:
    """The loss of each of N samples, from N×classes logits."""
    loss = LOSSES[settings.loss]
    costs = loss.costs(logits.astype(np.float64), targets(labels, logits.shape[-1], settings))
    return np.asarray(costs.sum(-1) if loss.is_joint else costs.mean(-1))
