"""A dataset as every other part of the program sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from mnist_tui.data.arrays import Ints, Mask, Pixels
from mnist_tui.data.sources import Sources, keys_of
from mnist_tui.errors import InputError
from mnist_tui.settings.definition import Settings

# The ways in which files have been read. A stored run keeps the one that it began with.
FIRST_READING = 1  # each deep picture has a scale of its own
WITH_SHARED_SCALE = 2  # a held-out test split goes by position
WITH_SOURCES = 3  # a held-out test split goes by the images' keys
WITH_ACCOUNT = 4  # masks are left out, great losses are refused, and colour may be deep
WITH_GROUPS = WITH_ACCOUNT  # repeated shots stay on one side of a split
WITH_SILHOUETTES = 5  # a shape of one colour on a clear ground is never taken for paper
WITH_EXACT_RESIZING = WITH_SILHOUETTES  # every CPU gets the same pixels
WITH_STEADY_COPIES = WITH_SILHOUETTES  # which images are copies doesn't depend on --image-size
WITHOUT_STRAYS = WITH_SILHOUETTES  # stray values never set the scale of images within 1
READING = WITH_SILHOUETTES  # today's

SPLITS = ("train", "validation", "test")
MAX_IMAGES = 5_000_000
MAX_CLASSES = 100
PHOTO_SIDE = 224
MAX_BYTES = 4_000_000_000  # of a dataset's pixels

# Whether a user's picture is cleaned up as MNIST's or Fashion-MNIST's were, or only resized.
Framing = Literal["digit", "item", "whole"]
Levels = tuple[float, float]  # the values in a file that stand for black and white
Report = Callable[[str, float], None]  # what is being done, and the share done
Tell = Callable[[str], None]  # is given what the user should know at once


def quietly(task: str, done: float) -> None:
    """The report for callers that show no progress."""


def untold(text: str) -> None:
    """For callers that have nobody to tell."""


def check_count(count: int, source: Path) -> None:
    if count > MAX_IMAGES:
        raise InputError(f"{source}: about {count:,} images; the limit is {MAX_IMAGES:,}")


class Sizing(Struct, frozen=True):
    """What is asked of a dataset's shape. The rest follows from its images."""

    longest: int = 64  # side; smaller images keep their size
    size: tuple[int, ...] = ()  # or exactly: the longer side, or the width and the height
    is_grey: bool = False
    reading: int = READING  # an earlier one gives a stored run the data that it had
    levels: Levels | None = None  # a stored run's, which images that were added since must not move
    is_square: bool = False  # as pretrained networks like them
    group: str = ""  # the user's column or pattern
    may_use_network: bool = True  # to find the groups among photos

    @classmethod
    def of(cls, settings: Settings) -> Sizing:
        size = () if settings.image_size == "auto" else map(int, settings.image_size.split("x"))
        longest = PHOTO_SIDE if settings.is_transfer else 64
        return cls(
            longest, tuple(size), settings.grey, is_square=settings.is_timm, group=settings.group
        )

    def for_photos(self) -> Sizing:
        """As the `photos` preset would ask it."""
        return replace(self, longest=PHOTO_SIDE, is_square=True)


class Input(Struct, frozen=True):
    """What a model is fed, and how a file's image is made into that. The default is MNIST's."""

    channels: int = 1
    height: int = 28
    width: int = 28
    framing: Framing = "whole"
    levels: Levels | None = None  # for values that aren't bytes; None lets each file speak

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width

    @property
    def sizing(self) -> Sizing:
        return Sizing(size=(self.width, self.height), is_grey=self.channels == 1)

    def __str__(self) -> str:
        return f"{self.width}×{self.height} {'grey' if self.channels == 1 else 'colour'}"


@dataclass(frozen=True)
class Correction:
    """The user's decision on one image."""

    file: str
    row: int | None  # in a file of many images
    action: str  # keep, relabel or drop
    label: str = ""  # the new one
    was: str = ""  # the label that it had, which tells copies of one picture apart
    key: int | None = None  # knows the picture wherever it is moved to
    copies: int = 1  # of that picture in the dataset, when this was decided


class Corrected(Struct, frozen=True):
    """What corrections did to a dataset."""

    relabelled: int
    dropped: int
    test_relabelled: int
    test_dropped: int
    unmatched: int  # corrections that match no image
    gaps: tuple[int, ...]  # where the dropped images stood in the training split
    whole_fingerprint: str  # of the dataset without them
    test_fingerprint: str


class DatasetInfo(Struct, frozen=True):
    title: str
    classes: tuple[str, ...]
    fingerprint: str  # of the training and test images and labels, but not of validation's
    test_fingerprint: str  # two runs have the same test set if this is the same…
    files_fingerprint: str = ""  # …or this, which doesn't depend on the shape
    validation_fingerprint: str = ""  # empty unless a validation split comes with the data
    input: Input = Input()
    imbalance: float = 1.0  # the commonest class's training images over the rarest's
    is_photographic: bool = False
    is_symmetric: bool = False  # every class looks the same in a mirror
    notes: tuple[str, ...] = ()  # choices made while reading, which the user should know of
    reading: int = WITH_SHARED_SCALE
    suits_pretrained: bool = False  # a frozen network is likely to beat one trained from scratch
    has_network: bool = False  # whose weights were at hand, for data that suits it
    group: str = ""  # the user's column or pattern
    leaks: int = 0  # test images that are in a group with a training image
    groups_fingerprint: str = ""  # of the training images' groups, if they have any
    corrected: Corrected | None = None

    @property
    def whole_fingerprint(self) -> str:
        """Of every image and label, in the order and the shape that they have here."""
        return self.fingerprint + self.validation_fingerprint

    @property
    def sweep_fingerprint(self) -> str:
        """A sweep ranks its runs on a validation split, which the groups decide."""
        return self.whole_fingerprint + self.groups_fingerprint

    @property
    def gaps(self) -> tuple[int, ...]:
        return self.corrected.gaps if self.corrected else ()

    @property
    def is_unbalanced(self) -> bool:
        return self.imbalance >= 1.5


@dataclass(frozen=True, eq=False)
class Split:
    images: Pixels
    labels: Ints  # positions among the dataset's classes
    sources: Sources | None = None  # None in what version 0.1.0 cached
    # The same number for repeats of one picture. None for built-in data, and in older runs.
    groups: Ints | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def keys(self) -> Ints:
        """A checksum of each image, by which it is known wherever it is moved to."""
        return keys_of(self.images) if self.sources is None else np.asarray(self.sources["key"])

    def only(self, chosen: Mask) -> Split:
        if chosen.all():
            return self
        sources = None if self.sources is None else self.sources[chosen]
        groups = None if self.groups is None else self.groups[chosen]
        return Split(self.images[chosen], self.labels[chosen], sources, groups)

    def emptied(self) -> Split:
        """A split of the same shape, with no images."""
        sources = None if self.sources is None else self.sources[:0]
        return Split(self.images[:0], self.labels[:0], sources)


@dataclass(frozen=True, eq=False)
class Dataset:
    about: DatasetInfo
    train: Split
    validation: Split  # empty, unless the files have one as well as a test split
    test: Split
    folder: str = ""  # that the sources' files are named from
    account_file: str = ""  # which lists what was left out, if the notes don't name it all
    corrections: tuple[Correction, ...] = ()  # that have just been applied, for a new run to store

    @property
    def splits(self) -> dict[str, Split]:
        return dict(zip(SPLITS, (self.train, self.validation, self.test), strict=True))

    @property
    def has_sources(self) -> bool:
        return self.test.sources is not None

    def describe(self) -> str:
        counts = f"{len(self.train):,} training"
        if len(self.validation):
            counts += f", {len(self.validation):,} validation"
        return (
            f"{self.about.title}: {counts} and {len(self.test):,} test images "
            f"in {len(self.about.classes)} classes, as {self.about.input}"
        )

    def describe_with_notes(self) -> str:
        return " ".join([f"{self.describe()}.", *self.notes])

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.account_file:
            return self.about.notes
        return *self.about.notes, f"All that is not used is listed in {self.account_file}"
