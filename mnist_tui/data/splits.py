"""Splits that never depend on a run's seed, so that runs are scored on the same images."""

import numpy as np

from mnist_tui.data.arrays import Ints, Mask
from mnist_tui.data.dataset import Dataset
from mnist_tui.errors import SettingError
from mnist_tui.settings.definition import Settings

TEST_SHARE = 0.15


def _fixed_shuffle(count: int) -> Ints:
    # NumPy promises never to change this older generator's numbers.
    return np.random.RandomState(0).permutation(count)


def check_sizes(data: Dataset, settings: Settings) -> int:
    """Returns how many training images are left once any are held out."""
    count, wanted = len(data.train_labels), settings.validation
    left = count - (max(1, round(count * wanted)) if 0 < wanted < 1 else int(wanted))
    if left < 1:
        raise SettingError("validation", f"must be fewer than the {count:,} training images")
    if settings.patience and not (wanted or len(data.validation_labels)):
        raise SettingError("patience", "needs a validation split, such as --validation 0.1")
    if settings.train_size > left:
        raise SettingError("train_size", f"must be at most the {left:,} images there are")
    return left


def training_split(data: Dataset, settings: Settings) -> tuple[Ints, Ints]:
    """The positions of the images to train on, and of those held out for validation."""
    order, left = _fixed_shuffle(len(data.train_labels)), check_sizes(data, settings)
    return np.sort(order[: settings.train_size or left]), np.sort(order[left:])


def stratified_test(labels: Ints) -> Mask:
    """Which images to test on: the same share of every class that has two or more."""
    order = _fixed_shuffle(len(labels))
    is_test = np.zeros(len(labels), bool)
    shuffled = labels[order]
    for label in np.unique(labels):
        members = order[shuffled == label]
        if len(members) > 1:
            is_test[members[: max(1, round(len(members) * TEST_SHARE))]] = True
    return is_test
