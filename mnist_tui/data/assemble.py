"""From what a reader found to a dataset: classes, a test split, a title and fingerprints."""

import dataclasses
from collections.abc import Iterable
from functools import cache, partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from mnist_tui.data.account import Account
from mnist_tui.data.arrays import Ints, Pixels
from mnist_tui.data.built_in.recognition import Known, recognise
from mnist_tui.data.class_names import class_meant, in_order, spelling
from mnist_tui.data.dataset import (
    MAX_CLASSES,
    WITH_ACCOUNT,
    WITH_GROUPS,
    WITH_SOURCES,
    WITH_STEADY_COPIES,
    Dataset,
    DatasetInfo,
    Input,
    Sizing,
    Split,
    check_count,
)
from mnist_tui.data.formats.contents import KINDS, Arrays, Contents, Context, Kind, RawSplit
from mnist_tui.data.grouping import ImagesToCompare, grouped
from mnist_tui.data.identity import digest_of, fingerprint
from mnist_tui.data.pictures.preparation import framed, glimpse_of, root_of
from mnist_tui.data.pictures.slopes import are_textured
from mnist_tui.data.pictures.traits import (
    FEW_PHOTOS,
    TINY,
    are_few_small_photos,
    is_photographic,
    is_symmetric,
)
from mnist_tui.data.splits import TEST_SHARE, grouped_test, has_repeats, leaks, stratified_test
from mnist_tui.errors import InputError
from mnist_tui.text.escaping import plain
from mnist_tui.text.figures import listed

WITHOUT_NETWORK = (
    "Without a pretrained network, only copies and shots from one spot were looked for. If there "
    "are other shots of one thing, name them with --group."
)


def assemble(
    contents: Contents, path: Path, stamp: str, known: Known | None, context: Context
) -> tuple[Dataset, Sizing]:
    """The dataset, and the sizing that it got.

    `stamp` tells these files from others. `known` is given for a dataset named as built in.
    """
    sizing = context.sizing
    # The first split present is trained on, and the next tested on, whatever they are called.
    kinds = [kind for kind in KINDS if kind in contents.splits]
    if kinds == ["test", "validation"]:
        kinds = ["validation", "test"]
    raw = {kind: contents.splits[kind] for kind in kinds}
    check_count(sum(len(split.labels) for split in raw.values()), path)

    def classes_of(labels: dict[Kind, NDArray[Any]]) -> tuple[tuple[str, ...], list[Ints]]:
        if context.is_strict:
            context.account.check(path, labels)
        return _number_classes(list(labels.values()), contents.names, path, sizing.reading)

    # Whatever can be refused without decoding is refused at once.
    classes_of({kind: split.sound_labels() for kind, split in raw.items()})
    glimpse = glimpse_of(raw)
    may_suit = known is None and sizing.reading >= WITH_GROUPS
    suits_pretrained = may_suit and glimpse.is_of_large_photos
    has_network = suits_pretrained and context.has_network()
    if has_network and context.may_choose:
        context = dataclasses.replace(context, sizing=sizing.for_photos())

    spare = (
        _spare_copy(raw) if may_suit and (suits_pretrained or glimpse.count <= FEW_PHOTOS) else {}
    )
    frames = framed(raw, glimpse.input(context.sizing, path), path, context)
    classes, numbered = classes_of({kind: split.labels for kind, split in frames.splits.items()})
    splits = [
        Split(split.images, labels, split.sources)
        for split, labels in zip(frames.splits.values(), numbered, strict=True)
    ]
    notes = [*contents.notes, *frames.notes]
    if known is None:  # a built-in dataset comes with a README
        notes[:0] = context.account.notes()
    if kinds[:2] == ["train", "validation"]:
        notes.append("No test split, so the validation split is tested on.")
    if frames.input.shape == Input().shape:
        known = recognise(*((split.images, split.labels) for split in splits[:2]))

    @cache
    def as_usual(*, for_network: bool) -> list[Pixels]:
        """The images as a default preset has them, so that any model gets the same groups."""
        usual = Sizing(reading=sizing.reading)
        usual = usual.for_photos() if for_network else usual
        to = glimpse.input(usual, path)
        if to.shape == frames.input.shape:
            return [split.images for split in splits]
        again = framed(_spare_copy(spare), to, path, Context(Account(path), usual, context.report))
        return [split.images for split in again.splits.values()]

    if spare and glimpse.is_colour and glimpse.longest <= TINY:
        suits_pretrained = are_few_small_photos(as_usual(for_network=False)[0], splits[0].labels)
        has_network = suits_pretrained and context.has_network()
    if sizing.group or (known is None and sizing.reading >= WITH_GROUPS):
        shaped = [split.images for split in splits]
        compared = ImagesToCompare(shaped)
        if spare and not sizing.group:
            usual = partial(as_usual, for_network=has_network)
            # Shrunk by --image-size, different pictures could pass for copies. Earlier readings
            # avoided that only where the network needed the usual size anyway.
            is_steady = sizing.reading >= WITH_STEADY_COPIES or has_network
            compared = ImagesToCompare(
                by_thumbnails=usual() if is_steady else shaped,
                by_slopes=usual() if are_textured(glimpse.pictures, glimpse.longest) else None,
                by_network=usual() if has_network else None,
            )
        splits, more = grouped(splits, compared, contents, root_of(path), context)
        notes += more
        if suits_pretrained and not has_network and not sizing.group:
            notes.append(WITHOUT_NETWORK)

    is_by_key = len(splits) == 1 and sizing.reading >= WITH_SOURCES
    if len(splits) == 1:
        splits = _with_test_held_out(splits[0], classes, path, notes, is_by_key=is_by_key)
    train, test = splits[:2]
    validation = splits[2] if len(splits) > 2 else train.emptied()
    notes += _oddities(classes, train.labels, test.labels)
    if len(test) > 10 and not np.ptp(test.labels):
        notes.append(
            f"Every test image is labelled {classes[test.labels[0]]}: is that a placeholder?"
        )
    notes += _on_leaks(train, test, "test") + _on_leaks(train, validation, "validation")

    counts = np.bincount(train.labels)
    is_photo = is_photographic(train.images)
    test_fingerprint = fingerprint(test)
    files_fingerprint = stamp + digest_of(test.labels)
    if is_by_key:
        files_fingerprint += "-by-key"
        if has_repeats(train.groups) or has_repeats(test.groups):  # which shape the test split
            files_fingerprint += digest_of(test.keys)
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
        suits_pretrained=suits_pretrained,
        has_network=has_network,
        group=sizing.group,
        leaks=len(leaks(train.groups, test.groups)),
        groups_fingerprint="" if train.groups is None else digest_of(train.groups),
    )
    return Dataset(about, train, validation, test, str(root_of(path))), context.sizing


def _spare_copy(raw: dict[Kind, RawSplit]) -> dict[Kind, RawSplit]:
    """Framing uses arrays up. This holds on to their blocks, for a second shape."""
    spare = dict(raw)
    for kind, split in raw.items():
        if isinstance(arrays := split.images, Arrays):
            spare[kind] = RawSplit(
                dataclasses.replace(arrays, blocks=[*arrays.blocks]), split.labels
            )
    return spare


def _with_test_held_out(
    whole: Split, classes: tuple[str, ...], path: Path, notes: list[str], *, is_by_key: bool
) -> list[Split]:
    is_test = stratified_test(whole.labels, whole.keys if is_by_key else None)
    if not is_test.any():
        raise InputError(f"{path}: one image in each class is too few to hold out a test split")
    note = "No test split, so {:.0%} of {} is held out{}, the same for any seed."
    if whole.groups is None or not has_repeats(whole.groups):
        notes.append(note.format(TEST_SHARE, "each class", ""))
        return [whole.only(~is_test), whole.only(is_test)]

    in_groups = grouped_test(whole.labels, whole.groups)
    is_cut = is_test & ~np.isin(whole.labels, whole.labels[in_groups])
    notes.append(note.format((in_groups | is_cut).mean(), "the data", " in whole groups"))
    if is_cut.any():
        names = listed([classes[label] for label in np.unique(whole.labels[is_cut])])
        notes.append(f"But no whole group of {names} could be spared: it needs other pictures.")
    return [whole.only(~(in_groups | is_cut)), whole.only(in_groups | is_cut)]


def _on_leaks(train: Split, split: Split, name: str) -> list[str]:
    if not (count := len(leaks(train.groups, split.groups))):
        return []
    share = "All" if count == len(split) else f"{count:,} of the"
    return [
        f"{share} {len(split):,} {name} images are in the training set too, or have a repeat "
        f"there, which flatters the {name} accuracy."
    ]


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


def _number_classes(
    splits: list[NDArray[Any]], better_names: dict[str, str], path: Path, reading: int
) -> tuple[tuple[str, ...], list[Ints]]:
    if not all(map(len, splits)):
        raise InputError(f"{path}: one of the splits has no picture that can be read")
    found = [np.unique(labels, return_inverse=True) for labels in splits]
    spellings = [[spelling(label) for label in labels] for labels, _ in found]
    if reading >= WITH_ACCOUNT and max(map(len, spellings)) <= MAX_CLASSES:
        # test/Cat is train/cat, unless its own split tells Cat from cat.
        trained = set(spellings[0])
        for names in spellings[1:]:
            free = trained - set(names)
            names[:] = [n if n in trained else class_meant(n, free) or n for n in names]
    classes = in_order(name for names in spellings for name in names)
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
