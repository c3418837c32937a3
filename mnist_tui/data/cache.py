"""Datasets kept as plain arrays, so that they are read once and then mapped by every process."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from mnist_tui.data.dataset import Dataset, DatasetInfo, Sizing, Split
from mnist_tui.system.storage import cache_folder, draft_of

MAX_CACHE_BYTES = 8_000_000_000


def _shelf(source: Path) -> Path:
    return cache_folder() / "arrays" / hashlib.sha256(os.fsencode(source)).hexdigest()[:16]


def stamp(files: list[str]) -> str:
    """Differs after any change to the files. Version 0.1.0 cached under the same name."""
    digest = hashlib.sha256(b"0.1.0")
    for file in files:
        stat = os.stat(file)  # noqa: PTH116 - a Path for each would double the time
        times = stat.st_ctime_ns, stat.st_mtime_ns
        digest.update(b"%b %d %d %d\n" % (os.fsencode(file), stat.st_size, *times))
    return digest.hexdigest()[:16]


def entry(source: Path, stamp: str, sizing: Sizing | None) -> Path:
    """Where `source` is cached; or with no `sizing`, where it was for runs of format 1."""
    asked = hashlib.sha256(repr(sizing).encode()).hexdigest()[:8]
    return _shelf(source) / (f"{stamp}-{asked}" if sizing else stamp)


def _load_split(folder: Path, name: str) -> Split:
    def mapped(part: str) -> NDArray[Any]:
        return np.asarray(np.load(folder / f"{name}_{part}.npy", mmap_mode="r"))

    has_sources = (folder / "folder").exists()
    return Split(mapped("images"), mapped("labels"), mapped("sources") if has_sources else None)


def load(folder: Path) -> Dataset | None:
    try:
        about = msgspec.json.decode((folder / "about.json").read_bytes(), type=DatasetInfo)
        train = _load_split(folder, "train")
        test = _load_split(folder, "test")
        validation = train.emptied()
        if about.validation_fingerprint:
            validation = _load_split(folder, "validation")
        root = "" if test.sources is None else os.fsdecode((folder / "folder").read_bytes())
    except (OSError, ValueError, EOFError):
        return None
    with suppress(OSError):
        os.utime(folder, ns=(time.time_ns(),) * 2)  # so that it is pruned last
    return Dataset(about, train, validation, test, root)


def copies(source: Path, test_fingerprint: str) -> Iterator[Dataset]:
    """What `source` held when it had these test images, even if it has changed or gone since."""
    for about in _shelf(source).glob("[!.]*/about.json"):
        with suppress(OSError):
            if test_fingerprint.encode() in about.read_bytes() and (copy := load(about.parent)):
                yield copy


def save(folder: Path, dataset: Dataset) -> None:
    """Without room for it, a dataset is just read again."""
    draft = draft_of(folder)
    with suppress(OSError):
        draft.mkdir(parents=True)
        for name, split in dataset.splits.items():
            assert split.sources is not None  # since it has just been read from its files
            np.save(draft / f"{name}_images.npy", np.ascontiguousarray(split.images))
            np.save(draft / f"{name}_labels.npy", np.ascontiguousarray(split.labels))
            np.save(draft / f"{name}_sources.npy", split.sources)
        (draft / "folder").write_bytes(os.fsencode(dataset.folder))
        (draft / "about.json").write_bytes(msgspec.json.encode(dataset.about))
        if load(folder) is None:
            shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
        _prune(folder)
    shutil.rmtree(draft, ignore_errors=True)


def _prune(newest: Path) -> None:
    """Remove the datasets that have gone unused the longest, down to the limit."""
    total = 0
    folders = (cache_folder() / "arrays").glob("*/*")
    for folder in sorted(folders, key=lambda each: (each != newest, -each.stat().st_mtime)):
        total += sum(file.stat().st_size for file in folder.iterdir())
        if total > MAX_CACHE_BYTES and folder != newest:
            shutil.rmtree(folder, ignore_errors=True)  # Windows keeps what is still mapped
