"""From stored pixels to what a model is fed: scaled, and in training perhaps distorted."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mnist_tui.data.arrays import Ints, Pixels
from mnist_tui.runs.info import Scaling
from mnist_tui.settings.architectures import SIDE

FIXED_SCALINGS = {"unit": Scaling(0, 255), "raw": Scaling(0, 1)}
# The largest distortions at strength 1.
SHIFT, TURN, ZOOM = 2.0, math.radians(10), 0.1


def choose_scaling(name: str, images: Pixels, used: Ints) -> Scaling:
    """Statistics come only from the images that are trained on."""
    if name in FIXED_SCALINGS:
        return FIXED_SCALINGS[name]
    counts = np.zeros(256)
    for start in range(0, len(used), 4096):
        pixels = torch.from_numpy(images[used[start : start + 4096]])
        counts += pixels.flatten().bincount(minlength=256).numpy()
    levels = np.arange(256)
    mean = np.average(levels, weights=counts)
    deviation = math.sqrt(np.average((levels - mean) ** 2, weights=counts))
    return Scaling(float(mean), deviation or 1.0)


def as_floats(images: Pixels, device: torch.device) -> Tensor:
    """N×28×28 bytes as a new N×1×28×28 tensor."""
    return torch.from_numpy(np.require(images, None, ("C", "W"))).to(device)[:, None].float()


def scale_(pixels: Tensor, scaling: Scaling) -> Tensor:
    return pixels.sub_(scaling.mean).mul_(1 / scaling.deviation)


def augment(pixels: Tensor, strength: float, random: np.random.Generator) -> Tensor:
    """Shift, turn and zoom each image in its own way, all in one operation. Never mirrors."""
    turn, zoom, right, down = random.uniform(-strength, strength, (4, len(pixels)))
    cos, sin = np.array([np.cos(turn * TURN), np.sin(turn * TURN)]) / (1 + zoom * ZOOM)
    shift = SHIFT * 2 / SIDE  # the grid runs from −1 to 1
    transforms = np.array([[cos, -sin, right * shift], [sin, cos, down * shift]], np.float32)
    theta = torch.from_numpy(transforms).permute(2, 0, 1).to(pixels.device)  # N×2×3
    grid = F.affine_grid(theta, list(pixels.shape), align_corners=False)
    padding = "reflection" if pixels.is_mps else "border"  # older PyTorch has no border on MPS
    return F.grid_sample(pixels, grid, padding_mode=padding, align_corners=False)
