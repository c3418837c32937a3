"""From what a reader found to a dataset: classes, a test split, a title and fingerprints."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from itertools import compress
from pathlib import Path

import numpy as np

from mnist_tui.data.arrays import Ints, Pixels
from mnist_tui.data.dataset import MAX_CLASSES, Dataset, DatasetInfo, Framing, check_count
from mnist_tui.data.formats.source import Contents
from mnist_tui.data.known import framed_like_mnist, recognise
from mnist_tui.data.splits import TEST_SHARE, stratified_test
from mnist_tui.errors import InputError
from mnist_tui.text.escaping import plain


def assemble(contents: Contents, path: Path) -> Dataset:
    splits = [contents.train, *filter(None, [contents.test])]
    check_count(sum(len(split.labels) for split in splits), path)
    classes, numbered = _number_classes(contents, path)
    parts = [(split.images, labels) for split, labels in zip(splits, numbered, strict=True)]
    known, notes = recognise(*parts), list(contents.notes)

    if len(parts) == 1:
        ((images, labels),) = parts
        is_test = stratified_test(labels)
        if not is_test.any():
            raise InputError(f"{path}: one image in each class is too few to hold out a test split")
        parts = [(images[~is_test], labels[~is_test]), (images[is_test], labels[is_test])]
        notes.append(
            f"No test split, so {TEST_SHARE:.0%} of each class is held out, the same for any seed."
        )
    train, test = parts
    notes += _oddities(classes, train[1], test[1])

    is_digit = framed_like_mnist(train[0][:: max(1, len(train[0]) // 500)]).mean() > 0.9
    framing: Framing = "digit" if is_digit else "whole"
    test_fingerprint = _fingerprint(*test)
    about = DatasetInfo(
        title=known.title if known else plain(path.name),
        classes=known.classes if known else classes,
        framing=known.framing if known else framing,
        fingerprint=_fingerprint(*train) + test_fingerprint,
        test_fingerprint=test_fingerprint,
        notes=tuple(map(plain, notes)),
    )
    return Dataset(about, *train, *test)


def _oddities(classes: tuple[str, ...], train: Ints, test: Ints) -> list[str]:
    """Classes that may be slips of the keyboard. They may also be meant, so they are kept."""
    trained, tested = (np.bincount(labels, minlength=len(classes)) for labels in (train, test))
    folded = [name.casefold() for name in classes]
    found: dict[str, Iterable[object]] = {
        "Only in the test split": trained == 0,
        "Only one image of": trained + tested == 1,
        "Kept apart, though only their case differs": [
            len(f) > 1 < folded.count(f) for f in folded
        ],
    }
    return [
        f"{oddity}: {', '.join(compress(classes, has_it))}."
        for oddity, has_it in found.items()
        if any(has_it)
    ]


def _spelling(label: object) -> str:
    """One spelling for 7, 7.0 and 07, and for accents however they are composed."""
    text = unicodedata.normalize("NFC", str(label).strip())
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


def _number_classes(contents: Contents, path: Path) -> tuple[tuple[str, ...], list[Ints]]:
    found = [
        np.unique(split.labels, return_inverse=True)
        for split in filter(None, [contents.train, contents.test])
    ]
    spellings = [[_spelling(label) for label in labels] for labels, _ in found]
    classes = sorted(
        {name for names in spellings for name in names}, key=lambda n: (_natural(n), n)
    )
    if len(set(spellings[0])) < 2:
        raise InputError(f"{path}: a single class, {spellings[0][0]!r}; it takes at least two")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{path}: {len(classes):,} different labels; the limit is {MAX_CLASSES}")
    if len(spellings) == 2 and not set(spellings[0]) & set(spellings[1]):
        raise InputError(f"{path}: the training and test splits have no label in common")
    numbered = [
        np.array([classes.index(name) for name in names], np.uint8)[positions]
        for names, (_, positions) in zip(spellings, found, strict=True)
    ]
    return tuple(plain(contents.names.get(name, name)) for name in classes), list(numbered)


def _fingerprint(images: Pixels, labels: Ints) -> str:
    digest = hashlib.sha256(np.ascontiguousarray(images).data)
    digest.update(labels.tobytes())
    return digest.hexdigest()[:16]
