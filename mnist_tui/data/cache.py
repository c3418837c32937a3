"""Datasets kept as plain arrays, so that they are read once and then mapped by every process."""

import hashlib
import os
import shutil
import time
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from mnist_tui.data.dataset import Dataset, DatasetInfo, Sizing, Split
from mnist_tui.system.storage import cache_folder, runs_folder, scratch_folder

MAX_CACHE_BYTES = 8_000_000_000
ACCOUNT_FILE = "left-out.csv"


def _folder_of(source: Path) -> Path:
    return cache_folder() / "arrays" / hashlib.sha256(os.fsencode(source)).hexdigest()[:16]


def stamp(files: list[str]) -> str:
    """Differs after any change to the files."""
    digest = hashlib.sha256(b"0.1.0")  # never changes: stored runs hold stamps to compare with
    for file in files:
        try:
            stat = os.stat(file)  # noqa: PTH116 - a Path for each would double the time
        except FileNotFoundError:  # a broken link, which costs only itself
            stat = os.lstat(file)
        times = stat.st_ctime_ns, stat.st_mtime_ns
        digest.update(b"%b %d %d %d\n" % (os.fsencode(file), stat.st_size, *times))
    return digest.hexdigest()[:16]


def entry(source: Path, stamp: str, sizing: Sizing) -> Path:
    """Where `source` is cached, as its files are now and in one shape."""
    asked = hashlib.sha256(repr(sizing).encode()).hexdigest()[:8]
    return _folder_of(source) / f"{stamp}-{asked}"


def _about(folder: Path) -> DatasetInfo | None:
    try:
        return msgspec.json.decode((folder / "about.json").read_bytes(), type=DatasetInfo)
    except OSError, ValueError:
        return None


def _load_split(folder: Path, name: str) -> Split:
    def mapped(part: str) -> NDArray[Any]:
        return np.asarray(np.load(folder / f"{name}_{part}.npy", mmap_mode="r"))

    has_sources = (folder / "folder").exists()
    sources = mapped("sources") if has_sources else None
    groups = mapped("groups") if (folder / f"{name}_groups.npy").exists() else None
    return Split(mapped("images"), mapped("labels"), sources, groups)


def load(folder: Path) -> Dataset | None:
    if (about := _about(folder)) is None:
        return None
    try:
        train = _load_split(folder, "train")
        test = _load_split(folder, "test")
        validation = train.emptied()
        if about.validation_fingerprint:
            validation = _load_split(folder, "validation")
        root = "" if test.sources is None else os.fsdecode((folder / "folder").read_bytes())
    except OSError, ValueError, EOFError:
        return None
    with suppress(OSError):
        os.utime(folder, ns=(time.time_ns(),) * 2)  # so that it is pruned last
    account = folder / ACCOUNT_FILE
    return Dataset(about, train, validation, test, root, str(account) if account.exists() else "")


def entries(source: Path | None = None) -> list[tuple[Path, DatasetInfo]]:
    """The copies of `source`, or of any dataset, newest first. Their files may have gone."""
    found = []
    everything = (cache_folder() / "arrays").glob("*/[!.]*")
    for folder in _folder_of(source).glob("[!.]*") if source else everything:
        with suppress(OSError):  # another process may be pruning
            if about := _about(folder):
                found.append(((folder / "about.json").stat().st_mtime_ns, folder, about))
    return [(folder, about) for _, folder, about in sorted(found, key=itemgetter(0), reverse=True)]


def save(folder: Path, dataset: Dataset, account: str, *, is_to_train_on: bool) -> None:
    """Without room for it, a dataset is just read again."""
    with suppress(OSError), scratch_folder() as scratch:
        (draft := scratch / "dataset").mkdir()
        folder.parent.mkdir(parents=True, exist_ok=True)
        if account:
            (draft / ACCOUNT_FILE).write_bytes(account.encode("utf-8-sig"))
        for name, split in dataset.splits.items():
            assert split.sources is not None  # since it has just been read from its files
            np.save(draft / f"{name}_images.npy", np.ascontiguousarray(split.images))
            np.save(draft / f"{name}_labels.npy", np.ascontiguousarray(split.labels))
            np.save(draft / f"{name}_sources.npy", split.sources)
            if split.groups is not None:
                np.save(draft / f"{name}_groups.npy", split.groups)
        (draft / "folder").write_bytes(os.fsencode(dataset.folder))
        (draft / "about.json").write_bytes(msgspec.json.encode(dataset.about))
        if load(folder) is None:
            shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
        _prune(spare=folder if is_to_train_on else None)


class _RunFile(msgspec.Struct):
    """All that the cache reads of a run's run.json."""

    data: DatasetInfo


def _needed_by_runs() -> set[str]:
    needed = set()
    for file in runs_folder().glob("*/run.json"):
        with suppress(OSError, ValueError):
            about = msgspec.json.decode(file.read_bytes(), type=_RunFile).data
            needed.add((about.corrected or about).whole_fingerprint)
    return needed


def _prune(spare: Path | None) -> None:
    """Remove datasets down to the limit, the longest unused first, but never that to `spare`.

    One copy of each stored run's data is spared for as long as anything else can go.
    """
    folders = (cache_folder() / "arrays").glob("*/*")
    sizes = {each: sum(file.stat().st_size for file in each.iterdir()) for each in folders}
    excess = sum(sizes.values()) - MAX_CACHE_BYTES
    if excess <= 0:
        return
    needed = _needed_by_runs()
    removable = [each for each in sizes if each != spare]
    spared: list[Path] = []
    others: list[Path] = []
    for folder in sorted(removable, key=lambda each: each.stat().st_mtime, reverse=True):
        about = _about(folder)
        if about and about.whole_fingerprint in needed:
            needed.remove(about.whole_fingerprint)
            spared.append(folder)
        else:
            others.append(folder)
    for folder in reversed([*spared, *others]):
        if excess > 0:
            shutil.rmtree(folder, ignore_errors=True)  # Windows keeps what is still mapped
            excess -= sizes[folder]
