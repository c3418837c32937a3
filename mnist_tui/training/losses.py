"""The losses that training minimises. analysis/scores.py reads their logits for display."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from mnist_tui.settings import Settings


@dataclass(frozen=True)
class Loss:
    mean: Callable[[Tensor, Tensor, Settings], Tensor]  # of a batch's logits and labels
    score: Callable[[Tensor], Tensor]  # what an exported model makes of its logits


def one_hot(logits: Tensor, labels: Tensor) -> Tensor:
    return torch.zeros_like(logits).scatter_(1, labels[:, None], 1.0)


def cross_entropy(logits: Tensor, labels: Tensor, settings: Settings) -> Tensor:
    return F.cross_entropy(logits, labels, label_smoothing=settings.label_smoothing)


def squared_error(logits: Tensor, labels: Tensor, settings: Settings) -> Tensor:
    return F.mse_loss(logits, one_hot(logits, labels))


def binary_cross_entropy(logits: Tensor, labels: Tensor, settings: Settings) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, one_hot(logits, labels))


LOSSES = {
    "cross-entropy": Loss(cross_entropy, lambda logits: logits.softmax(1)),
    "squared-error": Loss(squared_error, lambda logits: logits),
    "sigmoid": Loss(binary_cross_entropy, torch.sigmoid),
}
