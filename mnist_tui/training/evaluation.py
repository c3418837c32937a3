"""Logits for many images: always in float32 and eval mode, so that every view agrees."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from mnist_tui.arrays import Floats, Pixels
from mnist_tui.runs.info import Scaling
from mnist_tui.training.inputs import as_floats, scale_

CHUNK = 500
HAS_ONEDNN = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


class _OneDnnDense(TorchFunctionMode):
    """Sends dense layers on the CPU to oneDNN, which in float32 is up to twice as fast as MKL."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_dense = func is F.linear and len(args) == 3 and args[0].ndim == args[1].ndim == 2
        if is_dense and args[0].is_cpu and args[0].dtype == torch.float32 and HAS_ONEDNN:
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **(kwargs or {}))


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode, and no TF32 shortcuts on a GPU."""
    was_training, allowed_tf32 = model.training, torch.backends.cudnn.allow_tf32
    model.eval()
    torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        model.train(was_training)
        torch.backends.cudnn.allow_tf32 = allowed_tf32


def logits_of(
    model: nn.Module, images: Pixels, scaling: Scaling, between: Callable[[], None] = lambda: None
) -> Floats:
    """N×classes logits. `between` is called after each chunk, to keep a screen responsive."""
    device = next(model.parameters()).device
    chunks = []
    with evaluating(model):
        for start in range(0, len(images), CHUNK):
            with torch.no_grad(), _OneDnnDense():
                inputs = scale_(as_floats(images[start : start + CHUNK], device), scaling)
                chunks.append(model(inputs).float().cpu().numpy())
            between()
    return np.concatenate(chunks)
