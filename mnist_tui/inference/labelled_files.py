"""A labelled set that a run is to be scored on: in the run's shape, and with its classes."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from mnist_tui.data.arrays import Ints, Mask, Pixels
from mnist_tui.data.assemble import spelling
from mnist_tui.data.catalogue import files_of, locate
from mnist_tui.data.dataset import DatasetInfo, Report, Split
from mnist_tui.data.formats.contents import Arrays, Contents
from mnist_tui.data.formats.folders import listed
from mnist_tui.data.formats.readers import contents_of
from mnist_tui.data.pictures.preparation import check_scale, in_shape, root_of
from mnist_tui.data.sources import Source
from mnist_tui.errors import InputError
from mnist_tui.inference.unlabelled_files import cleaned_up
from mnist_tui.text.figures import counted


@dataclass(frozen=True, eq=False)
class LabelledSet:
    images: Pixels
    labels: Ints  # positions among the run's classes
    sources: list[Source]
    keys: Ints
    notes: list[str]

    def only(self, chosen: Mask) -> "LabelledSet":
        sources = list(compress(self.sources, chosen))
        return LabelledSet(
            self.images[chosen], self.labels[chosen], sources, self.keys[chosen], self.notes
        )


def class_of(label: str, about: DatasetInfo) -> int:
    """By its name; or failing that, by its letters and digits in any case. −1 if there is none."""

    def bare(name: str) -> str:
        name = unicodedata.normalize("NFKC", name)
        return re.sub(r"[\W_]", "", name).casefold() if re.search(r"[^\W\d_]", name) else name

    if (name := spelling(label)) in about.classes:
        return about.classes.index(name)
    if about.input.framing == "item" and name in list("0123456789"):  # as Fashion-MNIST's files do
        return int(name)
    alike = [at for at, each in enumerate(about.classes) if bare(each) == bare(name)]
    return alike[0] if len(alike) == 1 else -1


def read_labelled(source: str, about: DatasetInfo, report: Report) -> LabelledSet:
    def is_class(name: str) -> bool:
        return class_of(name, about) >= 0

    path, known = locate(source, report)
    with contents_of(path, files_of(path), known, is_class, report) as (contents, place, home):
        return labelled(contents, place, home, about, report)


def labelled(
    contents: Contents, path: Path, home: Path, about: DatasetInfo, report: Report
) -> LabelledSet:
    """The test split, or else the validation split, or else all that there is."""
    kind = next(each for each in ("test", "validation", "train") if each in contents.splits)
    raw = contents.splits[kind]
    if isinstance(raw.images, Arrays):
        check_scale(raw.images, about.input)
    split, skipped = in_shape(raw, about.input, path, report)
    notes = [*contents.notes, *skipped]
    if len(contents.splits) > 1:
        others = sum(len(each.labels) for each in contents.splits.values()) - len(raw.labels)
        notes.insert(0, f"Only its {kind} split is scored, and not its {others:,} other images.")

    words, positions = np.unique(split.labels, return_inverse=True)
    names = [contents.names.get(spelling(word), spelling(word)) for word in words]
    numbers = np.array([class_of(name, about) for name in names], int)
    unknown = [name for name, number in zip(names, numbers, strict=True) if number < 0]
    if len(unknown) == len(names):
        theirs = listed(names) or "none"
        ours = listed(list(about.classes))
        raise InputError(f"{path.name} has the classes {theirs}, and the run has {ours}")
    labels = numbers[positions]
    if unknown:
        count = counted(int((labels < 0).sum()), "image")
        notes.append(f"Left out {count} of classes that the run doesn't have: {listed(unknown)}.")
    split = Split(split.images, labels, split.sources).only(labels >= 0)
    assert split.sources is not None

    if about.input.framing != "whole" and isinstance(raw.images, list):
        for at, record in enumerate(split.sources):
            report("Preparing pictures", at / len(split))
            if not record["row"]:  # rows are a dataset's images, and need no cleaning up
                file = Source.of(record, str(root_of(path))).file
                split.images[at] = cleaned_up(file, about.input, split.images[at])
    sources = [Source.of(record, str(home)) for record in split.sources]
    return LabelledSet(split.images, split.labels, sources, split.keys, notes)
