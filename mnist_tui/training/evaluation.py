"""Logits for many images: always in float32 and eval mode, so that every view agrees."""

from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
import torch
from torch import nn

from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.runs.info import Scaling
from mnist_tui.training.devices import full_float32
from mnist_tui.training.inputs import as_floats, at_a_time, scale_
from mnist_tui.training.models import BuiltInModel
from mnist_tui.training.private_torch import OneDnnDense

CHUNK = 500


def logits_in_chunks(model: nn.Module, images: Pixels, scaling: Scaling) -> Iterator[Floats]:
    """N×classes logits, a few at a time, so that a screen can be answered in between."""
    device = next(model.parameters()).device
    kernels = OneDnnDense() if isinstance(model, BuiltInModel) else nullcontext()
    was_training = model.training
    model.eval()
    try:
        for start in range(0, len(images), step := at_a_time(images, CHUNK)):
            with torch.no_grad(), full_float32(), kernels:
                logits = model(scale_(as_floats(images[start : start + step], device), scaling))
            yield logits.float().cpu().numpy()
    finally:
        model.train(was_training)


def logits_of(model: nn.Module, images: Pixels, scaling: Scaling) -> Floats:
    return np.concatenate(list(logits_in_chunks(model, images, scaling)))
