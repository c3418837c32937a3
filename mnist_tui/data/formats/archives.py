"""Unpacking a zip or tar archive. Only plain files are written, and only inside one folder."""

import lzma
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO

from mnist_tui.data.dataset import MAX_IMAGES, Report
from mnist_tui.data.formats.contents import reading
from mnist_tui.errors import InputError, cause
from mnist_tui.system.storage import cache_folder, draft_of

SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
MAX_UNPACKED_BYTES = 20_000_000_000

Member = tuple[str, int, Callable[[], IO[bytes] | None]]  # its name and size, and a way to open it


def is_archive(file: str) -> bool:
    return file.lower().endswith(SUFFIXES)


def _members(archive: Path, report: Report) -> Iterator[Member]:
    task = f"Unpacking {archive.name}"
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            files = [each for each in zipped.infolist() if not each.is_dir()]
            _check(archive, len(files), sum(each.file_size for each in files))
            for position, each in enumerate(files):
                report(task, position / len(files))
                yield each.filename, each.file_size, partial(zipped.open, each)
        return
    with archive.open("rb") as raw, tarfile.open(fileobj=raw, mode="r|*") as tarred:
        for member in (each for each in tarred if each.isfile()):  # never a link or a device
            report(task, raw.tell() / archive.stat().st_size)
            yield member.name, member.size, partial(tarred.extractfile, member)


def _check(archive: Path, count: int, size: int) -> None:
    if size > MAX_UNPACKED_BYTES or count > MAX_IMAGES:
        limits = f"{MAX_UNPACKED_BYTES / 1e9:g} GB and {MAX_IMAGES:,} files"
        raise InputError(f"{archive}: too large once unpacked; the limits are {limits}")


@contextmanager
def unpacked(archive: Path, report: Report) -> Iterator[Path]:
    """A folder in the cache, which lasts for the block. Errors name the archive in its place."""
    holder = draft_of(cache_folder() / "unpacked")
    folder = holder / archive.name
    total = 0
    try:
        with reading(archive):
            folder.mkdir(parents=True)
            for count, (name, size, open_member) in enumerate(_members(archive, report)):
                inside = PureWindowsPath(name)  # which knows both kinds of slash, and drives
                has_drive = any(":" in part[:2] for part in inside.parts)
                if inside.anchor or ".." in inside.parts or has_drive:
                    raise InputError(f"{archive}: {name} would land outside the archive's folder")
                total += size
                _check(archive, count, total)
                file = folder.joinpath(*inside.parts)
                file.parent.mkdir(parents=True, exist_ok=True)
                if stream := open_member():
                    with stream, file.open("wb") as copy:
                        shutil.copyfileobj(stream, copy)
        yield folder
    except (tarfile.TarError, lzma.LZMAError, RuntimeError) as error:  # such as a password
        raise InputError(f"{archive}: can't be unpacked: {cause(error)}") from None
    except InputError as error:
        raise InputError(str(error).replace(str(folder), str(archive))) from None
    finally:
        shutil.rmtree(holder, ignore_errors=True)
