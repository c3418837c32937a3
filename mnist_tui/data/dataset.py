"""A dataset as every other part of the program sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec import Struct

from mnist_tui.data.arrays import Ints, Pixels
from mnist_tui.errors import InputError

MAX_IMAGES = 5_000_000
MAX_CLASSES = 100

# How images sit in their frame, and so how a user's own picture is prepared.
Framing = Literal["digit", "item", "whole"]
Report = Callable[[str, float], None]  # what is being done, and the share done


def quietly(task: str, done: float) -> None:
    """The report for callers that show no progress."""


def check_count(count: int, source: Path) -> None:
    if count > MAX_IMAGES:
        raise InputError(f"{source}: about {count:,} images; the limit is {MAX_IMAGES:,}")


class DatasetInfo(Struct, frozen=True):
    title: str
    classes: tuple[str, ...]
    framing: Framing
    fingerprint: str  # of all the images and labels
    test_fingerprint: str  # two runs can be compared if this is the same
    notes: tuple[str, ...] = ()  # choices made while reading, which the user should know of


@dataclass(frozen=True, eq=False)
class Dataset:
    about: DatasetInfo
    train_images: Pixels
    train_labels: Ints  # positions in `about.classes`
    test_images: Pixels
    test_labels: Ints

    def describe(self) -> str:
        return (
            f"{self.about.title}: {len(self.train_labels):,} training and "
            f"{len(self.test_labels):,} test images in {len(self.about.classes)} classes"
        )

    def describe_with_notes(self) -> str:
        return " ".join([f"{self.describe()}.", *self.about.notes])
