"""A batch's loss in torch, as its entry in the settings describes it."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from mnist_tui.settings.definition import Settings
from mnist_tui.settings.losses import LOSSES


def mean_loss(logits: Tensor, labels: Tensor, settings: Settings) -> Tensor:
    loss = LOSSES[settings.loss]
    criterion: Callable[..., Tensor] = getattr(F, loss.criterion)
    if loss.is_joint:
        return criterion(logits, labels, label_smoothing=settings.label_smoothing)
    return criterion(logits, torch.zeros_like(logits).scatter_(1, labels[:, None], 1.0))
