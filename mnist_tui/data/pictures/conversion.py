"""Turning values of any range, size and colour into a model's input bytes."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.data.dataset import READING, WITH_EXACT_RESIZING, WITH_GROUPS, Input, Levels

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
BYTES: Levels = (0, 255)
WHITES = (1, 16, 255, 1023, 4095, 16_383, 65_535)  # 16 is that of the 8×8 digits
ROUNDING = 0.002
CHUNK_PIXELS = 4_000_000  # converted at a time, so that memory stays near the result's size


def levels_of(darkest: float, brightest: float) -> Levels:
    """The smallest usual range that holds these values, give or take rounding."""
    white = next((each for each in WHITES if brightest <= each * (1 + ROUNDING)), brightest)
    if darkest < -ROUNDING * white:
        is_signed_unit = white == 1 and darkest >= -1 - ROUNDING
        return (-1, 1) if is_signed_unit else (darkest, brightest)
    if white == 16 and brightest < 8 and brightest % 1:  # small fractions are no counts up to 16
        return 0, brightest
    return 0, white


def to_bytes(values: NDArray[Any], levels: Levels = BYTES) -> Pixels:
    if values.dtype == np.uint8 and levels == BYTES:
        return np.asarray(values, np.uint8)
    black, white = levels
    shifted = values - np.float32(black) if black else values
    scale = np.float32(255 / ((white - black) or 1))
    return np.asarray(np.rint(shifted * scale).clip(0, 255), np.uint8)


def blank_frames(count: int, to: Input) -> Pixels:
    if to.channels == 1:
        return np.zeros((count, to.height, to.width), np.uint8)
    return np.zeros((count, to.height, to.width, 3), np.uint8)


def to_frames(
    images: NDArray[Any], to: Input, levels: Levels = BYTES, reading: int = READING
) -> Pixels:
    """N×H×W, or N×H×W×3 in colour, in the shape of `to`."""
    count, height, width = images.shape[:3]
    is_resized = (height, width) != (to.height, to.width)
    has_wanted_colours = to.channels == (3 if images.ndim == 4 else 1)
    is_as_wanted = has_wanted_colours and not is_resized
    if is_as_wanted and images.dtype == np.uint8 and levels == BYTES:
        return np.asarray(images, np.uint8)
    convert = _by_pillow if reading >= WITH_EXACT_RESIZING else _by_matrices
    frames = blank_frames(count, to)
    step = max(1, CHUNK_PIXELS // max(to.height * to.width, height * width))
    for start in range(0, count, step):
        chunk = convert(to_bytes(images[start : start + step], levels), to)
        is_grey_among_colour = chunk.ndim < frames.ndim
        frames[start : start + step] = chunk[..., None] if is_grey_among_colour else chunk
    return frames


def thumbnails(images: Pixels, side: int) -> Pixels:
    """N×side×side in grey."""
    # These decide the groups, so they stay as the first reading with groups made them.
    return to_frames(images, Input(1, side, side), reading=WITH_GROUPS)


def _by_pillow(images: Pixels, to: Input) -> Pixels:
    """Pillow works in whole numbers, so every CPU gets the same pixels.

    It takes all the images at once: one under another to set their width, and then side by side
    to set their height.
    """
    count, height, width, *colours = images.shape
    column = Image.fromarray(images.reshape(count * height, width, *colours))
    if to.channels == 1:
        column = column.convert("L")
        colours = []
    column = column.resize((to.width, column.height), Image.Resampling.BILINEAR)
    images = np.asarray(column).reshape(count, height, to.width, *colours)

    row = Image.fromarray(images.swapaxes(0, 1).reshape(height, count * to.width, *colours))
    row = row.resize((row.width, to.height), Image.Resampling.BILINEAR)
    return np.asarray(row).reshape(to.height, count, to.width, *colours).swapaxes(0, 1)


def _by_matrices(images: Pixels, to: Input) -> Pixels:
    """Resize in floating point, whose rounding depends on the CPU. Large photos are slow."""
    height, width = images.shape[1:3]
    if images.ndim == 4:  # colours become planes, each resized alone
        images = to_bytes(images @ LUMA) if to.channels == 1 else np.moveaxis(images, 3, 1)
    if (height, width) != (to.height, to.width):
        images = to_bytes(_resampling(height, to.height) @ images @ _resampling(width, to.width).T)
    return np.moveaxis(images, 1, 3) if images.ndim == 4 else images


@lru_cache(maxsize=1024)
def _resampling(side: int, to: int) -> Floats:
    """The matrix that resizes one axis, as Pillow's antialiased filter does."""
    identity = Image.fromarray(np.eye(side, dtype=np.float32))
    return np.asarray(identity.resize((side, to), Image.Resampling.BILINEAR))
