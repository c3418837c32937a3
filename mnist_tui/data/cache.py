"""Datasets kept as plain arrays, so that they are read once and then mapped by every process."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from mnist_tui import __version__
from mnist_tui.data.dataset import Dataset, DatasetInfo
from mnist_tui.system.storage import cache_folder, draft_of

ARRAYS = ("train_images", "train_labels", "test_images", "test_labels")


def _shelf(source: Path) -> Path:
    return cache_folder() / "arrays" / hashlib.sha256(os.fsencode(source)).hexdigest()[:16]


def entry(source: Path, files: list[Path]) -> Path:
    """Where `source` is cached. Any change to its files leads to another place."""
    digest = hashlib.sha256(__version__.encode())
    for file in files:
        stat = file.stat()
        digest.update(b"%b %d %d " % (os.fsencode(file), stat.st_size, stat.st_ctime_ns))
        digest.update(b"%d\n" % stat.st_mtime_ns)
    return _shelf(source) / digest.hexdigest()[:16]


def load(folder: Path) -> Dataset | None:
    try:
        about = msgspec.json.decode((folder / "about.json").read_bytes(), type=DatasetInfo)
        arrays = [np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in ARRAYS]
    except (OSError, ValueError, EOFError):
        return None
    return Dataset(about, *arrays)


def copies(source: Path) -> Iterator[Dataset]:
    """What `source` held when it was last read, even if it has gone since."""
    return filter(None, map(load, _shelf(source).glob("[!.]*")))


def save(folder: Path, dataset: Dataset) -> None:
    """Cache a dataset in place of older readings. Without room for it, it is just read again."""
    draft = draft_of(folder)
    with suppress(OSError):
        draft.mkdir(parents=True)
        for name in ARRAYS:
            np.save(draft / f"{name}.npy", np.ascontiguousarray(getattr(dataset, name)))
        (draft / "about.json").write_bytes(msgspec.json.encode(dataset.about))
        for old in folder.parent.glob("[!.]*"):
            if old != folder or load(old) is None:
                shutil.rmtree(old, ignore_errors=True)  # Windows keeps what is still mapped
        draft.rename(folder)
    shutil.rmtree(draft, ignore_errors=True)
