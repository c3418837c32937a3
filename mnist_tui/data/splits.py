"""Splits that never depend on a run's seed, so that runs are scored on the same images."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mnist_tui.data.arrays import Ints, Mask, Pixels
from mnist_tui.data.dataset import Dataset, Split
from mnist_tui.data.sources import Source
from mnist_tui.errors import InputError, SettingError
from mnist_tui.settings.definition import Settings

TEST_SHARE = 0.15


def _fixed_shuffle(count: int) -> Ints:
    # NumPy promises never to change this older generator's numbers.
    return np.random.RandomState(0).permutation(count)


def _left_to_train_on(count: int, settings: Settings) -> int:
    wanted = settings.validation
    held_out = max(1, round(count * wanted)) if 0 < wanted < 1 else int(wanted)
    return count - held_out


def check_sizes(data: Dataset, settings: Settings) -> None:
    count = len(data.train)
    left = _left_to_train_on(count, settings)
    if left < 1:
        raise SettingError("validation", f"must be fewer than the {count:,} training images")
    if settings.train_size > left:
        raise SettingError("train_size", f"must be at most the {left:,} images there are")
    if settings.patience and not (settings.validation or len(data.validation)):
        raise SettingError("patience", "needs a validation split, such as --validation 0.1")


def training_positions(count: int, settings: Settings) -> tuple[Ints, Ints]:
    """Of `count` training images, those to train on, and those held out for validation."""
    order = _fixed_shuffle(count)
    left = _left_to_train_on(count, settings)
    return np.sort(order[: settings.train_size or left]), np.sort(order[left:])


@dataclass(frozen=True, eq=False)
class Part:
    """The images that one run trains, validates or tests on: some of those of a split."""

    split: Split
    positions: Ints
    folder: str  # that the sources' files are named from

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def labels(self) -> Ints:
        return np.asarray(self.split.labels[self.positions])

    def images(self, samples: int | slice | Ints | None = None) -> Pixels:
        """Those of some samples, or of all. A whole split is not copied."""
        if samples is None:
            is_whole = len(self) == len(self.split)
            return self.split.images if is_whole else self.split.images[self.positions]
        return np.asarray(self.split.images[self.positions[samples]])

    def chunks(self, size: int) -> Iterator[tuple[Ints, Pixels]]:
        """Samples and their images, in even lots of up to `size`. None holds a single image."""
        lots = math.ceil(len(self) / max(4, size))
        for samples in np.array_split(np.arange(len(self)), lots):
            yield samples, self.images(samples)

    def source(self, sample: int, *, in_full: bool = False) -> Source | None:
        """With `in_full`, its file's path includes the dataset's folder."""
        if self.split.sources is None:
            return None
        record = self.split.sources[self.positions[sample]]
        if not record["file"]:
            return None
        return Source.of(record, self.folder if in_full else "")


def places_of_parts(data: Dataset, settings: Settings | None) -> dict[str, tuple[str, Ints]]:
    """For each part that has any images, the split that it is taken from, and the positions."""
    places: dict[str, tuple[str, Ints]] = {
        name: (name, np.arange(len(split))) for name, split in data.splits.items()
    }
    if settings:
        if not len(data.train):
            raise InputError("this run's training images are not at hand")
        used, held_out = training_positions(len(data.train), settings)
        places["train"] = "train", used
        if len(held_out):
            places["validation"] = "train", held_out
    return {name: place for name, place in places.items() if len(place[1])}


def parts_of(data: Dataset, settings: Settings | None = None) -> dict[str, Part]:
    """Train, validation and test, as a run with these settings has them."""
    return {
        name: Part(data.splits[split], positions, data.folder)
        for name, (split, positions) in places_of_parts(data, settings).items()
    }


def stratified_test(labels: Ints, keys: Ints | None) -> Mask:
    """Which images to test on: the same share of every class that has two or more.

    Going by their keys, nearly all stay on their side when others are moved, added or deleted.
    """
    order = _fixed_shuffle(len(labels)) if keys is None else np.argsort(keys, kind="stable")
    is_test = np.zeros(len(labels), bool)
    shuffled = labels[order]
    for label in np.unique(labels):
        members = order[shuffled == label]
        if len(members) > 1:
            is_test[members[: max(1, round(len(members) * TEST_SHARE))]] = True
    return is_test
