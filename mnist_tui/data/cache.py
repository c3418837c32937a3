"""Datasets kept as plain arrays, so that they are read once and then mapped by every process."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from mnist_tui.data.dataset import Dataset, DatasetInfo, Sizing
from mnist_tui.data.formats.contents import KINDS
from mnist_tui.data.sources import Sources
from mnist_tui.system.storage import cache_folder, draft_of

ARRAYS = [f"{kind}_{part}" for kind in KINDS for part in ("images", "labels")]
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


def load(folder: Path) -> Dataset | None:
    try:
        about = msgspec.json.decode((folder / "about.json").read_bytes(), type=DatasetInfo)
        names = ARRAYS if about.validation_fingerprint else ARRAYS[:4]
        arrays = [np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in names]
        sources: dict[str, Sources] = {}
        root = ""
        if (folder / "folder").exists():
            sources = {kind: np.load(folder / f"{kind}_sources.npy", "r") for kind in KINDS}
            root = os.fsdecode((folder / "folder").read_bytes())
    except (OSError, ValueError, EOFError):
        return None
    with suppress(OSError):
        os.utime(folder, ns=(time.time_ns(),) * 2)  # so that it is pruned last
    named = zip(ARRAYS, [*arrays, arrays[0][:0], arrays[1][:0]], strict=False)
    return Dataset(about, **dict(named), sources=sources, folder=root)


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
        for name in ARRAYS:
            np.save(draft / f"{name}.npy", np.ascontiguousarray(getattr(dataset, name)))
        for kind, sources in dataset.sources.items():
            np.save(draft / f"{kind}_sources.npy", sources)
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
