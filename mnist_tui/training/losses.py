"""The losses that training minimises. analysis/scores.py reads their logits for display."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from mnist_tui.settings import Settings


def one_hot(logits: Tensor, labels: Tensor) -> Tensor:
    return torch.zeros_like(logits).scatter_(1, labels[:, None], 1.0)


LOSSES: dict[str, Callable[[Tensor, Tensor, Settings], Tensor]] = {
    "cross-entropy": lambda logits, labels, settings: F.cross_entropy(
        logits, labels, label_smoothing=settings.label_smoothing
    ),
    "squared-error": lambda logits, labels, settings: F.mse_loss(logits, one_hot(logits, labels)),
    "sigmoid": lambda logits, labels, settings: F.binary_cross_entropy_with_logits(
        logits, one_hot(logits, labels)
    ),
}
