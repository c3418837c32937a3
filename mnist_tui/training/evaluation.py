"""Logits for many images: always in float32 and eval mode, so that every view agrees."""

from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
import torch
from torch import nn

from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.runs.info import Scaling
from mnist_tui.training.inputs import as_floats, scale_
from mnist_tui.training.models import BuiltInModel
from mnist_tui.training.private_torch import OneDnnDense

CHUNK = 500


def logits_in_chunks(model: nn.Module, images: Pixels, scaling: Scaling) -> Iterator[Floats]:
    """N×classes logits, a few at a time, so that a screen can be answered in between."""
    device = next(model.parameters()).device
    kernels = OneDnnDense() if isinstance(model, BuiltInModel) else nullcontext()
    was_training, allowed_tf32 = model.training, torch.backends.cudnn.allow_tf32
    model.eval()
    torch.backends.cudnn.allow_tf32 = False  # a GPU's shortcut
    try:
        for start in range(0, len(images), CHUNK):
            with torch.no_grad(), kernels:
                logits = model(scale_(as_floats(images[start : start + CHUNK], device), scaling))
            yield logits.float().cpu().numpy()
    finally:
        model.train(was_training)
        torch.backends.cudnn.allow_tf32 = allowed_tf32


def logits_of(model: nn.Module, images: Pixels, scaling: Scaling) -> Floats:
    return np.concatenate(list(logits_in_chunks(model, images, scaling)))
