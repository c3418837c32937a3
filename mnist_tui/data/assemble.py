"""From what a reader found to a dataset: classes, a test split, a title and fingerprints."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from mnist_tui.data.arrays import Ints
from mnist_tui.data.built_in.recognition import Known, recognise
from mnist_tui.data.dataset import (
    MAX_CLASSES,
    WITH_SOURCES,
    Dataset,
    DatasetInfo,
    Input,
    Report,
    Sizing,
    Split,
    check_count,
)
from mnist_tui.data.formats.contents import KINDS, Contents
from mnist_tui.data.identity import fingerprint
from mnist_tui.data.pictures.preparation import framed, root_of
from mnist_tui.data.pictures.traits import is_photographic, is_symmetric
from mnist_tui.data.splits import TEST_SHARE, stratified_test
from mnist_tui.errors import InputError
from mnist_tui.text.escaping import plain


def assemble(
    contents: Contents, path: Path, sizing: Sizing, stamp: str, known: Known | None, report: Report
) -> Dataset:
    """`stamp` tells these files from others. `known` is given for a dataset named as built in."""
    # The first split present is trained on, and the next tested on, whatever they are called.
    kinds = [kind for kind in KINDS if kind in contents.splits]
    if kinds == ["test", "validation"]:
        kinds = ["validation", "test"]
    raw = [contents.splits[kind] for kind in kinds]
    notes = list(contents.notes)
    if kinds[:2] == ["train", "validation"]:
        notes.append("No test split, so the validation split is tested on.")
    check_count(sum(len(split.labels) for split in raw), path)
    _number_classes([split.labels for split in raw], contents.names, path)  # to refuse at once

    frames = framed(raw, sizing, path, report)
    notes += frames.notes
    named = [split.labels for split in frames.splits]
    classes, numbered = _number_classes(named, contents.names, path)
    splits = [
        Split(split.images, labels, split.sources)
        for split, labels in zip(frames.splits, numbered, strict=True)
    ]
    if frames.input.shape == Input().shape:
        known = recognise(*((split.images, split.labels) for split in splits[:2]))

    is_by_key = len(splits) == 1 and sizing.reading >= WITH_SOURCES
    if len(splits) == 1:
        splits = _with_test_held_out(splits[0], path, is_by_key=is_by_key)
        notes.append(
            f"No test split, so {TEST_SHARE:.0%} of each class is held out, the same for any seed."
        )
    train, test = splits[:2]
    validation = splits[2] if len(splits) > 2 else train.emptied()
    notes += _oddities(classes, train.labels, test.labels)
    if len(test) > 10 and not np.ptp(test.labels):
        notes.append(
            f"Every test image is labelled {classes[test.labels[0]]}: is that a placeholder?"
        )
    if not known and (leaks := np.isin(test.keys, train.keys).sum()):
        share = "All" if leaks == len(test) else f"{leaks:,} of the"
        notes.append(
            f"{share} {len(test):,} test images are in the training set too, "
            "which flatters the test accuracy."
        )

    counts = np.bincount(train.labels)
    is_photo = is_photographic(train.images)
    test_fingerprint = fingerprint(test)
    files_fingerprint = stamp + fingerprint(Split(test.images[:0], test.labels))
    if is_by_key:
        files_fingerprint += "-by-key"
    about = DatasetInfo(
        title=known.title if known else plain(path.name),
        classes=known.classes if known else classes,
        fingerprint=fingerprint(train) + test_fingerprint,
        test_fingerprint=test_fingerprint,
        files_fingerprint=files_fingerprint,
        validation_fingerprint=fingerprint(validation) if len(validation) else "",
        input=replace(frames.input, framing=known.framing if known else "whole"),
        imbalance=float(counts.max() / counts[counts > 0].min()),
        is_photographic=is_photo,
        is_symmetric=is_photo and is_symmetric(train.images, train.labels),
        notes=tuple(map(plain, notes)),
        reading=sizing.reading,
    )
    return Dataset(about, train, validation, test, str(root_of(path)))


def _with_test_held_out(whole: Split, path: Path, *, is_by_key: bool) -> list[Split]:
    is_test = stratified_test(whole.labels, whole.keys if is_by_key else None)
    if not is_test.any():
        raise InputError(f"{path}: one image in each class is too few to hold out a test split")
    return [whole.only(~is_test), whole.only(is_test)]


def _oddities(classes: tuple[str, ...], train: Ints, test: Ints) -> list[str]:
    """Classes that may be slips of the keyboard. They may also be meant, so they are kept."""
    trained, tested = (np.bincount(labels, minlength=len(classes)) for labels in (train, test))
    folded = [name.casefold() for name in classes]
    found: dict[str, Iterable[object]] = {
        "Only in the test split": trained == 0,
        "Only one image of": trained + tested == 1,
        "Kept apart, though only their case differs": [
            len(name) > 1 and folded.count(name) > 1 for name in folded
        ],
    }
    return [
        f"{oddity}: {', '.join(compress(classes, has_it))}."
        for oddity, has_it in found.items()
        if any(has_it)
    ]


def spelling(label: object) -> str:
    """One spelling for 7, 7.0 and 07, and for accents however they are composed."""
    text = unicodedata.normalize("NFC", str(label).strip())
    text = unicodedata.normalize("NFKC", text) if text.isdecimal() else text  # full-width digits
    if re.fullmatch(r"[-+]?[0-9]{1,18}([.,]0*(e\+00)?)?|[0-9]\.[0-9]+e\+0[0-9]", text):
        value = float(text.replace(",", "."))
        return str(int(text) if text.isdecimal() else int(value)) if value % 1 == 0 else text
    return text


def _natural(name: str) -> tuple[int, int, list[str | int]]:
    """Numbers in order of size, then words, with class2 before class10."""
    if re.fullmatch(r"-?[0-9]{1,18}", name):
        return 0, int(name), []
    parts = re.split(r"([0-9]{1,18})", name)
    return 1, 0, [int(part) if position % 2 else part for position, part in enumerate(parts)]


def _number_classes(
    splits: list[NDArray[Any]], better_names: dict[str, str], path: Path
) -> tuple[tuple[str, ...], list[Ints]]:
    if not all(map(len, splits)):
        raise InputError(f"{path}: one of the splits has no picture that can be read")
    found = [np.unique(labels, return_inverse=True) for labels in splits]
    spellings = [[spelling(label) for label in labels] for labels, _ in found]
    classes = sorted(
        {name for names in spellings for name in names}, key=lambda n: (_natural(n), n)
    )
    if len(set(spellings[0])) < 2:
        raise InputError(f"{path}: a single class, {spellings[0][0]!r}; it takes at least two")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{path}: {len(classes):,} different labels; the limit is {MAX_CLASSES}")
    if len(spellings) > 1 and not set(spellings[0]) & set(spellings[1]):
        raise InputError(f"{path}: the training and test splits have no label in common")
    numbered = [
        np.array([classes.index(name) for name in names], np.uint8)[positions]
        for names, (_, positions) in zip(spellings, found, strict=True)
    ]
    return tuple(plain(better_names.get(name, name)) for name in classes), list(numbered)
