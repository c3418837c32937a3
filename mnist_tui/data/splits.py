"""Splits that never depend on a run's seed, so that runs are scored on the same images."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mnist_tui.data.arrays import Ints, Mask, Pixels
from mnist_tui.data.dataset import Dataset, Split
from mnist_tui.data.sources import Source
from mnist_tui.errors import InputError, SettingError
from mnist_tui.settings.definition import Settings

TEST_SHARE = 0.15
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # an odd number, which shuffles those that it multiplies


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


def _shuffle_around(gaps: Sequence[int], count: int) -> Ints:
    """The images keep the turns that they had before corrections dropped any."""
    order = _fixed_shuffle(count + len(gaps))
    order = order[~np.isin(order, gaps)]
    return np.asarray(order - np.searchsorted(gaps, order))


def training_positions(
    labels: Ints, groups: Ints | None, settings: Settings, gaps: Sequence[int] = ()
) -> tuple[Ints, Ints]:
    """Of the training split's images, those to train on, and those held out for validation."""
    count = len(labels)
    order = _shuffle_around(gaps, count)
    left = _left_to_train_on(count, settings)
    if groups is not None and left < count:
        is_held_out = _whole_groups(labels, groups, count - left)[order]
        order = np.concatenate([order[~is_held_out], order[is_held_out]])
        left = count - int(is_held_out.sum())
    return np.sort(order[:left][: settings.train_size or left]), np.sort(order[left:])


def _whole_groups(labels: Ints, groups: Ints, wanted: int) -> Mask:
    """As near to `wanted` images as whole groups come without going over, or else the smallest.

    Groups take their turns by their own numbers, so most keep their side after a clean-up.
    """
    scrambled = groups.astype(np.uint64) * SCRAMBLE
    _, turns, sizes = np.unique(scrambled, return_inverse=True, return_counts=True)
    last_of_class = [turns[labels == label].max() for label in np.unique(labels)]
    spare = np.setdiff1d(np.arange(len(sizes)), last_of_class)
    if not len(spare):
        raise SettingError("validation", "can't be held out: no class has a group to spare")
    taken = []
    for turn, size in zip(spare.tolist(), sizes[spare].tolist(), strict=True):
        if size <= wanted:
            taken.append(turn)
            wanted -= size
    return np.isin(turns, taken or spare[sizes[spare].argmin()])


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
        used, held_out = training_positions(
            data.train.labels, data.train.groups, settings, data.about.gaps
        )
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


def grouped_test(labels: Ints, groups: Ints) -> Mask:
    """The same, in whole groups. A class that is all one group gets no test images.

    A group's number is the least of its images' keys, so most stay on their side in a clean-up.
    """
    names, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    counts = np.zeros((len(names), labels.max() + 1), np.int32)  # groups×classes
    np.add.at(counts, (members, labels), 1)
    totals = counts.sum(0)
    wanted = np.maximum(1, np.rint(totals * TEST_SHARE))
    # The least of many keys is small, and this undoes that, or large groups would all come first.
    turns = -sizes * np.log1p(-names.astype(float) / 2.0**64 * (1 - 1e-12))
    taken = np.zeros_like(totals)
    is_test = np.zeros(len(names), bool)
    for at in np.argsort(turns, kind="stable").tolist():
        after = taken + counts[at]
        is_nearer = np.abs(after - wanted).sum() < np.abs(taken - wanted).sum()
        if is_nearer and (after < totals)[totals > 0].all():
            taken = after
            is_test[at] = True
    # A class whose groups are all too large gives its smallest, rather than go untested.
    for label in np.flatnonzero((taken == 0) & (totals > 1)):
        fitting = (counts[:, label] > 0) & ((taken + counts) < np.maximum(1, totals)).all(1)
        if not taken[label] and fitting.any():
            smallest = np.flatnonzero(fitting)[sizes[fitting].argmin()]
            taken = taken + counts[smallest]
            is_test[smallest] = True
    return np.asarray(is_test[members])


def has_repeats(groups: Ints | None) -> bool:
    return groups is not None and len(np.unique(groups)) < len(groups)


def leaks(train_groups: Ints | None, groups: Ints | None) -> Ints:
    """The positions of the images that are in a group with some training image."""
    if train_groups is None or groups is None:
        return np.empty(0, int)
    return np.flatnonzero(np.isin(groups, train_groups))
