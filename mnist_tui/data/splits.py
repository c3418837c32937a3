"""Splits that never depend on a run's seed, so that runs are scored on the same images."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mnist_tui.data.arrays import Ints, Mask, Pixels
from mnist_tui.data.dataset import Dataset
from mnist_tui.data.sources import Source
from mnist_tui.errors import SettingError
from mnist_tui.settings.definition import Settings

TEST_SHARE = 0.15


def _fixed_shuffle(count: int) -> Ints:
    # NumPy promises never to change this older generator's numbers.
    return np.random.RandomState(0).permutation(count)


def check_sizes(data: Dataset, settings: Settings) -> int:
    """Returns how many training images are left once any are held out."""
    count = len(data.train_labels)
    wanted = settings.validation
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
    order = _fixed_shuffle(len(data.train_labels))
    left = check_sizes(data, settings)
    return np.sort(order[: settings.train_size or left]), np.sort(order[left:])


@dataclass(frozen=True, eq=False)
class Part:
    """A split as one run has it: some of the images of one of the dataset's own."""

    data: Dataset
    kind: str  # of the dataset's split
    positions: Ints

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def labels(self) -> Ints:
        return np.asarray(getattr(self.data, f"{self.kind}_labels")[self.positions])

    def images(self, samples: int | slice | Ints = slice(None)) -> Pixels:
        return np.asarray(getattr(self.data, f"{self.kind}_images")[self.positions[samples]])

    def chunks(self, size: int) -> Iterator[tuple[Ints, Pixels]]:
        """Samples and their images, in even lots of up to `size`. None holds a single image."""
        for samples in np.array_split(np.arange(len(self)), -(-len(self) // max(4, size))):
            yield samples, self.images(samples)

    def source(self, sample: int, in_full: bool = False) -> Source | None:
        if self.kind not in self.data.sources:
            return None
        record = self.data.sources[self.kind][self.positions[sample]]
        return Source.of(record, self.data.folder * in_full) if record["file"] else None


def parts_of(data: Dataset, settings: Settings | None) -> dict[str, Part]:
    """Those of train, validation and test that have any images."""
    whole = {
        kind: Part(data, kind, np.arange(len(getattr(data, f"{kind}_labels"))))
        for kind in ("train", "validation", "test")
    }
    if settings:
        used, held_out = training_split(data, settings)
        whole["train"] = Part(data, "train", used)
        whole["validation"] = (
            Part(data, "train", held_out) if len(held_out) else whole["validation"]
        )
    return {name: part for name, part in whole.items() if len(part)}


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
