"""A stored run's images, as far as they can still be had."""

from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np

from mnist_tui.data.arrays import Ints
from mnist_tui.data.catalogue import ChangedError, dataset_of_run, read_again
from mnist_tui.data.dataset import Dataset, Report, Split, quietly
from mnist_tui.data.sources import matched
from mnist_tui.data.splits import Part, parts_of
from mnist_tui.errors import InputError
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.info import RunInfo


def data_of(
    folder: RunFolder, info: RunInfo, report: Report = quietly, moved_to: str | None = None
) -> Dataset:
    """With the run's own test images. Any that are gone from both files and cache are black."""
    try:
        return dataset_of_run(info.data, moved_to or info.settings.dataset, report)
    except ChangedError as error:
        if (keys := folder.keys()) is None:
            raise
        now = error.now
    tables = [(each, each.sources) for each in now.splits.values() if each.sources is not None]
    images = np.zeros((len(keys), *now.test.images.shape[1:]), np.uint8)
    width = max(table.dtype["file"].itemsize for _, table in tables)
    sources = np.zeros(len(keys), [("file", f"S{width}"), ("row", "<u4"), ("key", "<u8")])
    for split, table in tables:
        is_found = (places := matched(keys.tolist(), table["key"].tolist())) >= 0
        images[is_found] = split.images[places[is_found]]
        sources[is_found] = table[places[is_found]]
    about = msgspec.structs.replace(info.data, fingerprint="")  # the rest are not the run's
    return replace(now, about=about, test=Split(images, folder.labels(), sources))


def data_with_sources(
    folder: RunFolder, info: RunInfo, report: Report, moved_to: str | None
) -> tuple[Dataset, list[str]]:
    """For naming files: as they are called today, or else with a note that they have changed."""
    with suppress(InputError):
        now = read_again(info.data, moved_to or info.settings.dataset, report)
        if now.about.fingerprint == info.data.fingerprint:
            return now, []
    data = data_of(folder, info, report, moved_to)
    names = (
        ", and some of these files may have moved or gone"
        if data.has_sources
        else ", and it kept no file names"
    )
    return data, [
        f"{info.data.title} has changed since this run. The labels are those that it had{names}."
    ]


def own_parts(data: Dataset, info: RunInfo) -> dict[str, Part]:
    """The splits as the run had them."""
    if data.about.fingerprint != info.data.fingerprint:
        raise InputError(f"{info.data.title} has changed since this run was trained on it")
    return parts_of(data, info.settings)


def keys_of_test(folder: RunFolder, info: RunInfo) -> Ints:
    if (keys := folder.keys()) is not None:
        return keys
    data = dataset_of_run(info.data, info.settings.dataset)
    return data.test.keys
