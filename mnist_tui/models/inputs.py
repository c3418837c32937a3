"""From stored pixels to what a model is fed."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mnist_tui.data.arrays import Ints, Pixels
from mnist_tui.runs.info import Scaling

FIXED_SCALINGS = {"unit": Scaling(0, 255), "raw": Scaling(0, 1)}


def choose_scaling(name: str, images: Pixels, used: Ints) -> Scaling:
    """Statistics come only from the images that are trained on."""
    if name in FIXED_SCALINGS:
        return FIXED_SCALINGS[name]
    counts = np.zeros(256)
    step = at_a_time(images, 4096)
    for start in range(0, len(used), step):
        pixels = torch.from_numpy(images[used[start : start + step]])
        counts += pixels.flatten().bincount(minlength=256).numpy()
    levels = np.arange(256)
    mean = np.average(levels, weights=counts)
    deviation = math.sqrt(np.average((levels - mean) ** 2, weights=counts))
    return Scaling(float(mean), deviation or 1.0)


def at_a_time(images: NDArray[Any], most: int) -> int:
    """How many of these images to handle at once: `most` if they are small, and fewer if large."""
    return max(1, min(most, most * 4096 // math.prod(images.shape[1:])))


def as_floats(images: NDArray[Any], device: torch.device) -> Tensor:
    """Images as a new N×channels×height×width tensor. Rows of numbers stay rows."""
    tensor = torch.from_numpy(np.require(images, None, ("C", "W"))).to(device)
    if tensor.ndim == 4:
        return tensor.permute(0, 3, 1, 2).contiguous().float()
    return tensor[:, None].float() if tensor.ndim == 3 else tensor.clone()


def scale_(pixels: Tensor, scaling: Scaling) -> Tensor:
    return pixels.sub_(scaling.mean).mul_(1 / scaling.deviation)


def as_pixels(images: Tensor, scaling: Scaling) -> Pixels:
    """What a model is fed, as bytes again."""
    pixels = (images.float() * scaling.deviation + scaling.mean).round().clamp(0, 255).byte()
    return pixels.permute(0, 2, 3, 1).squeeze(3).cpu().numpy()
