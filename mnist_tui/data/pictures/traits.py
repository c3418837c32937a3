"""What a dataset's images are like, as far as that decides how to train on them."""

import numpy as np

from mnist_tui.data.arrays import Floats, Ints, Pixels
from mnist_tui.data.pictures.conversion import thumbnails

MOST_LOOKED_AT = 3000
TINY = 128  # pixels on the longer side
LEAST_SIDE = 24  # below which a pretrained network sees nothing
FEW_PHOTOS = 20_000  # small ones: with this many of CIFAR-10's, a CNN catches up
SHADED = 0.2  # the share of pixels between paper and ink: digits have 0.1, and photos 0.3 to 0.6
POSED = 0.5  # of the way from chance to no mistakes
LOPSIDED = 0.15  # a feature's mean, in its deviations, beyond what chance explains


def _spread(count: int) -> Ints:
    return np.random.default_rng(0).permutation(count)[:MOST_LOOKED_AT]


def is_photographic(images: Pixels) -> bool:
    """In colour, and without the flat areas of a drawing or a screenshot."""
    if images.ndim != 4:
        return False
    few = images[_spread(len(images))[:200]]
    is_flat = (few[:, 1:] == few[:, :-1]).all(3)  # the pixels that equal the one below
    return float(np.median(is_flat.mean((1, 2)))) < 0.3


def are_large_photos(pictures: list[Pixels], longest: float) -> bool:
    """Judging by a few. A drawing, a scan or a screenshot is mostly paper and ink."""
    if longest <= TINY or not pictures:
        return False
    small = np.array([thumbnails(each[None], 32).ravel() for each in pictures], float)
    departure = np.abs(small - np.median(small, 1, keepdims=True))
    departure /= departure.max(1, keepdims=True) + 1
    is_between = (departure > 0.15) & (departure < 0.7)
    return float(np.median(is_between.mean(1))) > SHADED


def are_posed(images: Pixels, labels: Ints) -> bool:
    """Whether things stand in the same place in every picture, so that pixels alone tell much.

    A ridge regression on thumbnails is fitted to half of them, and tried on the other half.
    """
    few = _spread(len(images))
    small = thumbnails(images[few], 16).reshape(len(few), -1).astype(float)
    small -= small.mean(1, keepdims=True)
    small /= np.linalg.norm(small, axis=1, keepdims=True) + 1
    small -= small.mean(0)
    labels = labels[few]
    targets = np.eye(labels.max() + 1)[labels]
    targets -= targets.mean(0)
    fitted = small[::2]
    weights = np.linalg.solve(fitted.T @ fitted + np.eye(256) / 2, fitted.T @ targets[::2])
    is_right = (small[1::2] @ weights).argmax(1) == labels[1::2]
    recalls = [is_right[labels[1::2] == label].mean() for label in np.unique(labels[1::2])]
    chance = 1 / max(2, len(recalls))
    return bool((np.mean(recalls) - chance) / (1 - chance) > POSED)


def are_few_small_photos(images: Pixels, labels: Ints) -> bool:
    """Too few, and too varied, to learn from scratch."""
    is_few = 4 <= len(images) <= FEW_PHOTOS
    is_seen = min(images.shape[1:3]) >= LEAST_SIDE
    return is_few and is_seen and is_photographic(images) and not are_posed(images, labels)


def _handedness(images: Pixels) -> Floats:
    """N×features that change sign in a mirror: where the light is, and how the edges lean."""
    grey = thumbnails(images, 32).astype(np.float32)
    lopsided = grey - grey[..., ::-1]
    # Of a 4×4 grid of blocks, the right half only mirrors the left.
    blocks = lopsided.reshape(-1, 4, 8, 4, 8).mean((2, 4))[..., :2].reshape(-1, 8)
    down, across = np.gradient(grey, axis=(1, 2))
    strength = np.hypot(down, across) + 1
    leanings = (across * down / strength, across**3 / strength**2, across * down**2 / strength**2)
    return np.column_stack([blocks, *(each.mean((1, 2)) for each in leanings)])


def is_symmetric(images: Pixels, labels: Ints) -> bool:
    """Whether each class already faces both ways equally, so that mirroring adds nothing false."""
    few = _spread(len(images))
    features = _handedness(images[few])
    labels = labels[few]
    for label in np.unique(labels):
        found = features[labels == label]
        lean = np.abs(found.mean(0)) / (found.std(0) + 1e-6)
        if len(found) < 10 or lean.max() > LOPSIDED + 3.5 / np.sqrt(len(found)):
            return False
    return True
