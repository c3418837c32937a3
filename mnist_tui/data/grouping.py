"""Which ways of finding groups are used for a dataset, and what the user is told of them."""

import os
from collections.abc import Generator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mnist_tui.data import groups
from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.data.dataset import Report, Split
from mnist_tui.data.features.for_photos import photo_features
from mnist_tui.data.formats.contents import Contents, Context
from mnist_tui.text.figures import counted


@dataclass(frozen=True, eq=False)
class ImagesToCompare:
    """Those that each way of guessing takes, a split at a time. None leaves that way out."""

    by_thumbnails: list[Pixels]
    by_slopes: list[Pixels] | None = None
    by_network: list[Pixels] | None = None


def grouped(
    splits: list[Split], compared: ImagesToCompare, contents: Contents, root: Path, context: Context
) -> tuple[list[Split], list[str]]:
    """The splits with their groups, and notes."""
    sources = np.concatenate([each.sources for each in splits if each.sources is not None])
    labels = np.concatenate([each.labels for each in splits])
    samples = groups.Samples(sources, labels, compared.by_thumbnails)
    keys = np.asarray(sources["key"])
    _, firsts, same = np.unique(keys, return_index=True, return_inverse=True)
    links: list[groups.Links] = [(firsts[same], np.arange(len(keys)))]

    notes = []
    if asked := context.sizing.group:
        names = _users_groups(asked, samples, contents, root)
        links.append(groups.sharing(names))
        how = f"by {asked}"
        if alone := names.count(None):
            notes.append(f"{asked} gives no group to {counted(alone, 'image')}.")
    else:
        context.report("Looking for repeats", 0.0)
        links += [groups.by_copy_marks(samples), groups.by_edit_marks(samples)]
        links.append(groups.by_thumbnails(samples))
        if textured := compared.by_slopes:
            links += groups.by_slopes(labels, textured)
        if photos := compared.by_network:
            links += groups.by_likeness(samples, _features(photos, context.report))
        how = "as copies or repeated shots" if photos or textured else "as copies"

    found = groups.joined(links, keys)
    sizes = np.unique(found, return_counts=True)[1]
    if sizes.max() > 1:
        notes.append(
            f"{counted(len(sizes), 'group')}: {sizes[sizes > 1].sum():,} images belong with "
            f"others {how}, up to {sizes.max():,} in one."
        )
    parts = np.split(found, np.cumsum(list(map(len, splits)))[:-1])
    return [replace(split, groups=part) for split, part in zip(splits, parts, strict=True)], notes


def _users_groups(
    asked: str, samples: groups.Samples, contents: Contents, root: Path
) -> list[str | None]:
    if not contents.groups:
        return groups.matched_by(asked, samples.files)
    places = zip(samples.files, samples.sources["row"].tolist(), strict=True)
    return [contents.groups.get((f"{root}{os.sep}{file}", row)) or None for file, row in places]


def _features(photos: list[Pixels], report: Report) -> Floats:
    total = sum(map(len, photos))
    found: list[Floats] = []

    def of_all() -> Generator[float]:
        for images in photos:
            features = yield from photo_features(images)
            assert features is not None
            found.append(features)

    for share in of_all():
        done = sum(map(len, found)) + share * len(photos[len(found)])
        report("Comparing the photos", done / total)
    return np.concatenate(found)
