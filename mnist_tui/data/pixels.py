"""Turning arrays of any size, range and colour into 28×28 grey bytes."""

from functools import cache

import numpy as np
from PIL import Image

from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.settings.architectures import SIDE

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
CHUNK_PIXELS = 4_000_000  # converted at a time, so that memory stays near the result's size


def white_level(brightest: float) -> int:
    """The value that stands for white: data comes as 0..1, 0..16 (8×8 digits) or 0..255."""
    return next((level for level in (1, 16) if brightest <= level), 255)


def to_bytes(values: Floats | Pixels, white: float = 255) -> Pixels:
    if values.dtype == np.uint8 and white == 255:
        return np.asarray(values, np.uint8)
    return np.asarray(np.rint(values * np.float32(255 / white)).clip(0, 255), np.uint8)


@cache
def _resampling(side: int) -> Floats:
    """The 28×side matrix that resizes one axis, as Pillow's antialiased filter does."""
    identity = Image.fromarray(np.eye(side, dtype=np.float32))
    return np.asarray(identity.resize((side, SIDE), Image.Resampling.BILINEAR))


def to_frames(images: Floats | Pixels, white: float = 255) -> Pixels:
    """N×H×W, or N×H×W×3 in colour, as N×28×28."""
    count, height, width = images.shape[:3]
    if images.shape[1:] == (SIDE, SIDE) and images.dtype == np.uint8 and white == 255:
        return np.asarray(images, np.uint8)
    frames = np.empty((count, SIDE, SIDE), np.uint8)
    step = max(1, CHUNK_PIXELS // max(SIDE * SIDE, height * width))
    for start in range(0, count, step):
        chunk = to_bytes(images[start : start + step], white)
        if chunk.ndim == 4:
            chunk = to_bytes(chunk @ LUMA)
        if (height, width) != (SIDE, SIDE):
            chunk = to_bytes(_resampling(height) @ chunk @ _resampling(width).T)
        frames[start : start + step] = chunk
    return frames
