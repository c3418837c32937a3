"""What a dataset's images are like, as far as that decides how to train on them."""

import numpy as np

from mnist_tui.data.arrays import Floats, Ints, Pixels
from mnist_tui.data.dataset import Input
from mnist_tui.data.pictures.conversion import to_frames

MOST_LOOKED_AT = 3000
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


def _handedness(images: Pixels) -> Floats:
    """N×features that change sign in a mirror: where the light is, and how the edges lean."""
    grey = to_frames(images, Input(1, 32, 32)).astype(np.float32)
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
