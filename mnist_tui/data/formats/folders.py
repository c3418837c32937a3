"""Picture files in a folder for each class, perhaps under `train` and `test`."""

import os
from collections import defaultdict
from pathlib import Path

import numpy as np

from mnist_tui.data.dataset import Report
from mnist_tui.data.formats.source import Contents, Split
from mnist_tui.data.pictures import is_picture, read_picture
from mnist_tui.data.pixels import to_frames
from mnist_tui.errors import InputError
from mnist_tui.settings.architectures import SIDE
from mnist_tui.text.figures import counted

TRAIN = ("train", "training")
TEST = ("test", "testing", "val", "valid", "validation")  # in order of preference

Labelled = list[tuple[Path, str]]


def claims(files: list[Path]) -> bool:
    """Pictures, unless they are just a plot or two beside the real data."""
    return 2 * sum(map(is_picture, files)) > len(files)


def read(path: Path, files: list[Path], report: Report) -> Contents:
    pictures = [file for file in files if is_picture(file)]
    root = Path(os.path.commonpath([min(pictures, key=str).parent, max(pictures, key=str).parent]))
    depth = len(root.parts)
    below = [picture.parts[depth:-1] for picture in pictures]
    has_splits = any(len(parts) > 1 and parts[0].lower() in TRAIN for parts in below)

    splits: dict[str, Labelled] = defaultdict(list)
    for picture, parts in zip(pictures, below, strict=True):
        if has_splits and len(parts) > 1:
            splits[parts[0].lower()].append((picture, parts[1]))
        elif parts and not has_splits:
            splits["train"].append((picture, parts[0]))
    train = [each for name in TRAIN for each in splits[name]]
    test = next((splits[name] for name in TEST if splits[name]), [])
    if not train:
        raise InputError(f"{root}: a single class; put each class's pictures in its own folder")

    notes = []
    if others := len(files) - len(pictures):
        notes.append(f"Skipped {counted(others, 'file')} of other kinds.")
    if unused := len(pictures) - len(train) - len(test):
        notes.append(f"Skipped {counted(unused, 'picture')} outside the class folders in use.")

    both = _load(train + test, report)
    first, rest = slice(len(train)), slice(len(train), None)
    return Contents(
        Split(both.images[first], both.labels[first]),
        Split(both.images[rest], both.labels[rest]) if test else None,
        tuple(notes),
    )


def _load(pictures: Labelled, report: Report) -> Split:
    images = np.empty((len(pictures), SIDE, SIDE), np.uint8)
    for position, (picture, _) in enumerate(pictures):
        if position % 200 == 0:
            report(f"Reading {len(pictures):,} pictures", position / len(pictures))
        images[position] = to_frames(read_picture(picture)[None])[0]
    return Split(images, np.array([label for _, label in pictures]))
