"""A stored run's images, as far as they can still be had."""

from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np

from mnist_tui.data.arrays import Ints
from mnist_tui.data.catalogue import ChangedError, dataset_of_run, read_again
from mnist_tui.data.dataset import Dataset, Report, quietly
from mnist_tui.data.sources import keys_of, matched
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
    images = np.zeros((len(keys), *now.test_images.shape[1:]), np.uint8)
    width = max(each.dtype["file"].itemsize for each in now.sources.values())
    sources = np.zeros(len(keys), [("file", f"S{width}"), ("row", "<u4"), ("key", "<u8")])
    for kind, table in now.sources.items():
        is_found = (places := matched(keys.tolist(), table["key"].tolist())) >= 0
        images[is_found] = getattr(now, f"{kind}_images")[places[is_found]]
        sources[is_found] = table[places[is_found]]
    about = msgspec.structs.replace(info.data, fingerprint="")  # the rest are not the run's
    now = replace(now, about=about, sources=now.sources | {"test": sources})
    return replace(now, test_images=images, test_labels=folder.labels())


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
        if data.sources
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
    return np.asarray(data.sources["test"]["key"]) if data.sources else keys_of(data.test_images)
