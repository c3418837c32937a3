"""Random distortions of the training images."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

# The largest distortions at strength 1. The shift is in 28ths of the image: MNIST's pixels.
SHIFT = 2.0
TURN = math.radians(10)
ZOOM = 0.1


def augment(pixels: Tensor, strength: float, random: np.random.Generator) -> Tensor:
    """Shift, turn and zoom each image in its own way, all in one operation. Never mirrors."""
    turn, zoom, right, down = random.uniform(-strength, strength, (4, len(pixels)))
    cos, sin = np.array([np.cos(turn * TURN), np.sin(turn * TURN)]) / (1 + zoom * ZOOM)
    shift = SHIFT * 2 / 28  # the grid runs from −1 to 1
    tall = pixels.shape[2] / pixels.shape[3]  # without this, a turn would also shear
    rows = [[cos, -sin * tall, right * shift], [sin / tall, cos, down * shift]]
    transforms = np.array(rows, np.float32)
    theta = torch.from_numpy(transforms).permute(2, 0, 1).to(pixels.device)  # N×2×3
    grid = F.affine_grid(theta, list(pixels.shape), align_corners=False)
    padding = "reflection" if pixels.is_mps else "border"  # older PyTorch has no border on MPS
    return F.grid_sample(pixels, grid, padding_mode=padding, align_corners=False)
