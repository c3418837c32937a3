"""Applying the user's decisions to a dataset, once it has been read and split."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from mnist_tui.data.class_names import class_meant
from mnist_tui.data.corrections_file import read_corrections
from mnist_tui.data.dataset import Corrected, Correction, Dataset, Split
from mnist_tui.data.identity import digest_of, fingerprint
from mnist_tui.data.sources import Source
from mnist_tui.data.splits import leaks
from mnist_tui.errors import InputError, did_you_mean
from mnist_tui.text.figures import counted, listed


class Place(NamedTuple):
    split: str
    position: int


def _source(data: Dataset, place: Place) -> Source:
    sources = data.splits[place.split].sources
    assert sources is not None
    return Source.of(sources[place.position])


def _label(data: Dataset, place: Place) -> str:
    return data.about.classes[int(data.splits[place.split].labels[place.position])]


def decision(data: Dataset, place: Place, action: str, label: str = "") -> Correction:
    """With all that it takes to find the image again."""
    source = _source(data, place)
    key = data.splits[place.split].keys[place.position]
    copies = sum(int((split.keys == key).sum()) for split in data.splits.values())
    file = source.file.as_posix()
    return Correction(file, source.row, action, label, _label(data, place), int(key), copies)


def _spellings(file: str, data: Dataset, table: Path) -> list[bytes]:
    """A file may be named from the dataset's folder, from the table's, or in full."""
    names = [file, file.replace("\\", "/")]
    if (whole := Path(os.path.normpath(table.parent / names[-1]))).is_relative_to(data.folder):
        names.append(str(whole.relative_to(data.folder)))
    forms = (unicodedata.normalize(form, name) for name in names for form in ("NFC", "NFD"))
    return [os.fsencode(Path(name)) for name in (*names, *forms)]


def matched(
    corrections: Sequence[Correction], data: Dataset, table: Path
) -> tuple[dict[Place, Correction], list[Correction]]:
    """Each image's last decision, and the decisions that match no image."""
    spellings = [_spellings(each.file, data, table) for each in corrections]
    keys = np.array([each.key for each in corrections if each.key is not None], np.uint64)
    names = np.array([name for each in spellings for name in each], bytes)
    rows = [each.row or 0 for each in corrections]

    by_key: dict[int | None, list[Place]] = defaultdict(list)
    by_name: dict[tuple[bytes, int], list[Place]] = defaultdict(list)
    for name, split in data.splits.items():
        if (sources := split.sources) is None:
            continue
        is_named = np.isin(sources["row"], rows) & np.isin(sources["file"], names)
        for position in np.flatnonzero(is_named | np.isin(sources["key"], keys)).tolist():
            file, row, key = sources[position].item()
            by_key[key].append(Place(name, position))
            by_name[file, row].append(Place(name, position))

    # For each image that is named, the last row about it, and where it is if it has not moved.
    last: dict[object, tuple[Correction, Place | None]] = {}
    for each, its_names in zip(corrections, spellings, strict=True):
        named = (place for name in its_names for place in by_name.get((name, each.row or 0), ()))
        home = next((at for at in named if each.key is None or at in by_key[each.key]), None)
        last.pop(image := (each.file, each.row, each.key), None)
        last[image] = each, home

    found = {}
    unmatched = []
    taken = {home for _, home in last.values() if home}
    for each, home in last.values():
        place = home or _moved_to(each, by_key.get(each.key, []), taken, data)
        if place:
            found[place] = each
            taken.add(place)
        else:
            unmatched.append(each)
    return found, unmatched


def _moved_to(
    correction: Correction, copies: list[Place], taken: set[Place], data: Dataset
) -> Place | None:
    """Which of the copies of its picture a decision is about, now that its file has gone."""
    if len(copies) < correction.copies:  # it has been deleted, and a twin must not take the blame
        return None
    name = Path(correction.file).name

    def unlikeness(place: Place) -> tuple[bool, bool, bool]:
        is_renamed = _source(data, place).file.name != name
        return is_renamed, _label(data, place) != correction.was, place in taken

    return min(copies, key=unlikeness, default=None)


def corrected(data: Dataset, table: Path, *, is_stored: bool = False) -> Dataset:
    """Every image stays in its split, so that runs with and without corrections can be compared.

    What a run `is_stored` with may name a class that has since been renamed. The run knows it.
    """
    found, unmatched = matched(read_corrections(table), data, table)
    if is_stored:
        found = {at: each for at, each in found.items() if each.label in ("", *data.about.classes)}
    labels = {name: np.array(split.labels) for name, split in data.splits.items()}
    is_kept = {name: np.ones(len(split), bool) for name, split in data.splits.items()}
    applied = []
    for place, each in found.items():
        label = ""
        if each.action == "relabel":
            label = _class_of(each, data, table)
            labels[place.split][place.position] = data.about.classes.index(label)
        is_kept[place.split][place.position] = each.action != "drop"
        applied.append(decision(data, place, each.action, label))

    relabelled = {name: int((labels[name] != s.labels).sum()) for name, s in data.splits.items()}
    counts = Corrected(
        relabelled=sum(relabelled.values()),
        dropped=sum(int((~each).sum()) for each in is_kept.values()),
        test_relabelled=relabelled["test"],
        test_dropped=int((~is_kept["test"]).sum()),
        unmatched=len(unmatched),
        gaps=tuple(np.flatnonzero(~is_kept["train"]).tolist()),
        whole_fingerprint=data.about.whole_fingerprint,
        test_fingerprint=data.about.test_fingerprint,
    )
    splits = [
        replace(split, labels=labels[name]).only(is_kept[name])
        for name, split in data.splits.items()
    ]
    for (name, before), after in zip(data.splits.items(), splits, strict=True):
        if len(before) and not len(after):
            raise InputError(f"{table} drops every {name} image")
    fixed = _with_splits(data, *splits) if counts.relabelled or counts.dropped else data
    notes = (*data.about.notes, _note(counts, unmatched))
    about = msgspec.structs.replace(fixed.about, corrected=counts, notes=notes)
    return replace(fixed, about=about, corrections=tuple(applied))


def _class_of(correction: Correction, data: Dataset, table: Path) -> str:
    classes = data.about.classes
    if correction.label in classes:
        return correction.label
    if name := class_meant(correction.label, classes):
        return name
    hint = did_you_mean(correction.label, classes)
    raise InputError(f"{table}: the data has no class {correction.label[:40]!r}{hint}")


def _with_splits(data: Dataset, train: Split, validation: Split, test: Split) -> Dataset:
    test_fingerprint = fingerprint(test)
    about = msgspec.structs.replace(
        data.about,
        fingerprint=fingerprint(train) + test_fingerprint,
        test_fingerprint=test_fingerprint,
        validation_fingerprint=fingerprint(validation) if len(validation) else "",
        files_fingerprint=data.about.files_fingerprint
        + digest_of(*(each for split in (train, test) for each in (split.keys, split.labels))),
        leaks=len(leaks(train.groups, test.groups)),
    )
    return replace(data, about=about, train=train, validation=validation, test=test)


def _note(counts: Corrected, unmatched: list[Correction]) -> str:
    note = f"Corrections relabel {counted(counts.relabelled, 'image')} and drop {counts.dropped:,}."
    if unmatched:
        names = [str(Source(Path(each.file), each.row)) for each in unmatched]
        note += f" No image matches {counted(len(names), 'correction')}: {listed(names, '; ')}."
    return note
