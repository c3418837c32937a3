"""Which images and labels a run had, and what has become of them since."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import msgspec
import numpy as np

from mnist_tui.data.arrays import Ints, Mask, Pixels
from mnist_tui.data.dataset import SPLITS, Dataset, DatasetInfo, Split
from mnist_tui.data.sources import Sources, blank_sources
from mnist_tui.text.figures import counted


def digest_of(*arrays: Pixels | Ints) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).ravel().data)
    return digest.hexdigest()[:16]


def fingerprint(split: Split) -> str:
    return digest_of(split.images, split.labels)


def as_described(data: Dataset, about: DatasetInfo) -> Dataset | None:
    """`data`, if it is exactly what `about` describes. A validation split may have been added."""
    if data.about.fingerprint != about.fingerprint:
        return None
    if not about.validation_fingerprint:
        return replace(data, about=about, validation=data.validation.emptied())
    if data.about.validation_fingerprint != about.validation_fingerprint:
        return None
    return replace(data, about=about)


class SplitIdentity(NamedTuple):
    keys: Ints  # a checksum of each image
    labels: Ints
    groups: Ints | None = None


class KnownImage(NamedTuple):
    key: int
    label: str
    split: str


def matched(ours: Sequence[KnownImage], theirs: Sequence[KnownImage]) -> Ints:
    """For each of our images, its position among theirs, or −1.

    Copies of one image pair off by their label and split first, then by label, then in order.
    """
    places = np.full(len(ours), -1)
    free = list(range(len(theirs)))
    for fields in (("key", "label", "split"), ("key", "label"), ("key",)):
        known_by = attrgetter(*fields)
        waiting: dict[Hashable, list[int]] = {}
        for position in reversed(free):
            waiting.setdefault(known_by(theirs[position]), []).append(position)
        for at in np.flatnonzero(places < 0).tolist():
            if candidates := waiting.get(known_by(ours[at])):
                places[at] = candidates.pop()
        free = sorted(position for each in waiting.values() for position in each)
    return places


@dataclass(frozen=True, eq=False)
class DataIdentity:
    about: DatasetInfo
    splits: dict[str, SplitIdentity]  # runs in older formats may not know them all

    @classmethod
    def of(cls, data: Dataset) -> DataIdentity:
        splits = {
            name: SplitIdentity(each.keys, each.labels, each.groups)
            for name, each in data.splits.items()
        }
        return cls(data.about, splits)

    def images(self, *splits: str) -> list[KnownImage]:
        """Those of the splits that are named, or of all, in order."""
        found = []
        for name in splits or self.splits:
            keys, labels, _ = self.splits[name]
            for key, label in zip(keys.tolist(), labels.tolist(), strict=True):
                found.append(KnownImage(key, self.about.classes[label], name))
        return found

    def is_that_of(self, data: Dataset) -> bool:
        """Whether `data` has the same images and labels, however their resizing was rounded."""
        if (data.about.input, data.about.classes) != (self.about.input, self.about.classes):
            return False
        return all(
            name in self.splits
            and np.array_equal(self.splits[name].keys, split.keys)
            and np.array_equal(self.splits[name].labels, split.labels)
            for name, split in data.splits.items()
        )

    def changes_in(self, today: Dataset) -> Changes:
        """Each image is looked for by its pixels, in every split and under any name."""
        ours = self.images()
        theirs = DataIdentity.of(today).images()
        places = matched(ours, theirs)
        pairs = zip(ours, places.tolist(), strict=True)
        has_its_label = np.array([at >= 0 and theirs[at].label == each.label for each, at in pairs])

        ends = np.cumsum([len(each.keys) for each in self.splits.values()])[:-1]
        knows_every_split = set(self.splits) == set(SPLITS)
        return Changes(
            identity=self,
            today=today,
            places=dict(zip(self.splits, np.split(places, ends), strict=True)),
            is_unchanged=dict(zip(self.splits, np.split(has_its_label, ends), strict=True)),
            added=len(theirs) - int((places >= 0).sum()) if knows_every_split else 0,
        )


def with_groups(data: Dataset, identity: DataIdentity | None) -> Dataset:
    """A run's data with the groups that it had, which decide its validation split."""
    known = identity.splits if identity else {}
    train, validation, test = (
        replace(split, groups=known[name].groups if name in known else None)
        for name, split in data.splits.items()
    )
    return replace(data, train=train, validation=validation, test=test)


@dataclass(frozen=True, eq=False)
class Changes:
    """How a dataset's files today differ from what a run had."""

    identity: DataIdentity
    today: Dataset
    places: dict[str, Ints]  # of the run's images among all of today's, or −1 if they are gone
    is_unchanged: dict[str, Mask]  # still there, and with the same label
    added: int

    @property
    def gone(self) -> int:
        return sum(int((places < 0).sum()) for places in self.places.values())

    def describe(self) -> str:
        """Such as "2 images added, 1 image relabelled". Empty if there is nothing to count."""
        changed = sum(int((~each).sum()) for each in self.is_unchanged.values())
        counts = {"added": self.added, "relabelled": changed - self.gone, "gone": self.gone}
        return ", ".join(f"{counted(n, 'image')} {word}" for word, n in counts.items() if n)

    def _sources(self, name: str, earlier: Sources | None = None) -> Sources:
        """Today's names for a split's images.

        One that is gone keeps its `earlier` name, unless another image now has it.
        """
        tables = [each.sources for each in self.today.splits.values() if each.sources is not None]
        pooled = np.concatenate(tables)
        if earlier is None:
            earlier = blank_sources(self.identity.splits[name].keys)
        sources = earlier.astype(np.promote_types(earlier.dtype, pooled.dtype))
        is_found = self.places[name] >= 0
        sources[is_found] = pooled[self.places[name][is_found]]
        in_use = set(pooled[["file", "row"]].tolist()) if not is_found.all() else set()
        for at in np.flatnonzero(~is_found):
            if (sources["file"][at], sources["row"][at]) in in_use:
                sources["file"][at] = b""
        return sources

    def renamed(self, data: Dataset) -> Dataset:
        """The run's `data`, with its files called what they are called today."""
        train, validation, test = (
            replace(split, sources=self._sources(name, split.sources))
            if name in self.places
            else split
            for name, split in data.splits.items()
        )
        return Dataset(data.about, train, validation, test, self.today.folder)

    def _gathered(self, name: str) -> Split:
        if name not in self.places:
            return self.today.test.emptied()
        places = self.places[name]
        channels, height, width = self.identity.about.input.shape
        images: Pixels = np.zeros((len(places), height, width, channels), np.uint8)
        start = 0
        for split in self.today.splits.values():
            is_here = (places >= start) & (places < start + len(split))
            found = split.images[places[is_here] - start]
            images[is_here] = found if found.ndim == 4 else found[..., None]
            start += len(split)
        if channels == 1:
            images = images[..., 0]
        return Split(images, self.identity.splits[name].labels, self._sources(name))

    def rebuilt(self) -> Dataset:
        """The run's data, gathered from today's files. Images that are gone are black.

        It has the run's fingerprints only if it is all that the run had.
        """
        train, validation, test = map(self._gathered, SPLITS)
        if set(self.places) == set(SPLITS) and not self.gone:
            # Its own fingerprints could still differ, by how its resizing was rounded.
            return Dataset(self.identity.about, train, validation, test, self.today.folder)
        about = msgspec.structs.replace(
            self.identity.about,
            fingerprint=fingerprint(train) + fingerprint(test),
            test_fingerprint=fingerprint(test),
            validation_fingerprint=fingerprint(validation) if len(validation) else "",
        )
        return Dataset(about, train, validation, test, self.today.folder)
