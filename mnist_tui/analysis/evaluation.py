"""What logits mean under a run's loss: the scores shown as bars, and each sample's loss."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mnist_tui.data.arrays import Floats, Ints, Mask
from mnist_tui.settings.definition import Settings
from mnist_tui.settings.losses import LOSSES


def scores(logits: Floats, settings: Settings) -> Floats:
    return np.asarray(LOSSES[settings.loss].score(logits.astype(np.float64)))


def targets(labels: Ints, classes: int, settings: Settings) -> Floats:
    """One-hot rows, smoothed if the run smooths them."""
    smoothing = settings.smoothing
    return np.asarray((np.eye(classes) * (1 - smoothing) + smoothing / classes)[labels])


def sample_losses(logits: Floats, labels: Ints, settings: Settings) -> Floats:
    """The loss of each of N samples, from N×classes logits."""
    loss = LOSSES[settings.loss]
    costs = loss.costs(logits.astype(np.float64), targets(labels, logits.shape[-1], settings))
    return np.asarray(costs.sum(-1) if loss.is_joint else costs.mean(-1))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model's outputs for a whole split."""

    logits: Floats  # N×classes
    labels: Ints
    settings: Settings

    @cached_property
    def predicted(self) -> Ints:
        return np.asarray(self.logits.argmax(1))

    @cached_property
    def right(self) -> Mask:
        return np.asarray(self.predicted == self.labels)

    @cached_property
    def confidence(self) -> Floats:
        return np.asarray(scores(self.logits, self.settings).max(1))

    @cached_property
    def losses(self) -> Floats:
        return sample_losses(self.logits, self.labels, self.settings)

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def plain_loss(self) -> float:
        """Without label smoothing, which raises even a perfect model's loss."""
        unsmoothed = self.settings.changed({"label_smoothing": 0})
        return float(sample_losses(self.logits, self.labels, unsmoothed).mean())

    @property
    def mistakes(self) -> int:
        return int((~self.right).sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the recalls of the classes that are present."""
        counts = np.bincount(self.labels)
        right = np.bincount(self.labels, weights=self.right)
        is_present = counts > 0
        return float((right[is_present] / counts[is_present]).mean())

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())
