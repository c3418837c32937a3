"""Shifting, turning, blurring and adding noise: the same for one image and for a test set."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from mnist_tui.data.arrays import Floats, Pixels

LEVELS = 6  # of each distortion, beyond none


def _unit(images: Floats | Pixels) -> float:
    """One of MNIST's pixels, in those of larger images."""
    return max(1, max(images.shape[1:3]) / 28)


def _shift(images: Floats, pixels: float) -> Floats:
    """To the right. The edge is drawn out to fill the gap."""
    return images[:, :, np.maximum(0, np.arange(images.shape[2]) - round(pixels))]


def _turn(images: Floats, degrees: float) -> Floats:
    """Clockwise. Each pixel is a blend of the four around the place that it came from."""
    sides = np.array(images.shape[1:3])[:, None, None]
    middle = (sides - 1) / 2
    down, across = np.indices(images.shape[1:3]) - middle
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    source = np.array([cos * down - sin * across, sin * down + cos * across]) + middle
    source = source.clip(0, sides - 1)
    low = source.astype(int)
    high = np.minimum(low + 1, sides - 1)
    part = (source - low).astype(np.float32)[..., None, None]
    by_pixel = np.ascontiguousarray(np.moveaxis(images, 0, 3))  # so that whole rows are copied
    turned = sum(
        by_pixel[rows, columns] * (row_share * column_share)
        for rows, row_share in ((low[0], 1 - part[0]), (high[0], part[0]))
        for columns, column_share in ((low[1], 1 - part[1]), (high[1], part[1]))
    )
    return np.moveaxis(np.asarray(turned), 3, 0)


def _blur(images: Floats, deviation: float) -> Floats:
    def blurring(side: int) -> Floats:
        bell = np.exp(-0.5 * (np.subtract.outer(range(side), range(side)) / deviation) ** 2)
        bell[bell < 1e-9] = 0  # numbers too small for float32 are very slow
        return np.asarray(bell / bell.sum(1, keepdims=True), np.float32)

    planes = np.ascontiguousarray(np.moveaxis(images, 3, 1))
    blurred: Floats = blurring(images.shape[1]) @ planes @ blurring(images.shape[2]).T
    return np.moveaxis(blurred, 1, 3)


def _noise(images: Floats, percent: float) -> Floats:
    """The same speckle each time, so that only its strength changes."""
    few = np.random.default_rng(0).standard_normal((min(61, len(images)), *images.shape[1:]))
    return images + np.resize((few * 2.55 * percent).astype(np.float32), images.shape)


@dataclass(frozen=True)
class Distortion:
    apply: Callable[[Floats, float], Floats]  # to N×H×W×colours
    step: Callable[[float], float]  # from one level to the next, given the unit of length
    unit: str

    def amount(self, level: int, images: Pixels) -> float:
        return level * self.step(_unit(images))


DISTORTIONS = {
    "shift": Distortion(_shift, round, " px"),
    "turn": Distortion(_turn, lambda unit: 10, "°"),
    "blur": Distortion(_blur, lambda unit: round(unit / 2, 1), " px"),
    "noise": Distortion(_noise, lambda unit: 15, "%"),
}


def distorted(images: Pixels, levels: Mapping[str, int]) -> Pixels:
    """N images, with each named distortion at its level."""
    values: Floats = images.reshape(*images.shape[:3], -1).astype(np.float32)
    for name, each in DISTORTIONS.items():
        if level := levels.get(name):
            values = each.apply(values, each.amount(level, images))
    return np.rint(values).clip(0, 255).astype(np.uint8, order="C").reshape(images.shape)


def attack_size(level: int, images: Pixels) -> float:
    """How far an attack moves every pixel, in percent. Large images give way to far less."""
    return level * (4 if _unit(images) < 2 else 0.4)


def nudged(images: Pixels, signs: Floats, percent: float) -> Pixels:
    """Each pixel that much brighter or darker, as its sign says."""
    return np.asarray((images + signs * round(2.55 * percent)).clip(0, 255), np.uint8)
