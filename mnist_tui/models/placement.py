"""Putting a model on a device, and holding it to full precision there."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn


def placed(model: nn.Module, device: str) -> nn.Module:
    if device == "mps":  # where channels-last is reported to give wrong gradients
        model.to(memory_format=torch.contiguous_format)
    return model.to(device)


@contextmanager
def full_float32() -> Iterator[None]:
    """No TF32 or bfloat16 shortcuts, whatever a user's model has asked for."""
    backends: Any = torch.backends
    kernels = (
        backends.cudnn.conv,
        backends.cuda.matmul,
        backends.mkldnn.conv,
        backends.mkldnn.matmul,
    )
    shortcuts = [
        (each, each.fp32_precision) for each in kernels if each.fp32_precision in ("tf32", "bf16")
    ]
    try:
        for each, _ in shortcuts:
            each.fp32_precision = "ieee"
        yield
    finally:
        for each, precision in shortcuts:
            each.fp32_precision = precision
