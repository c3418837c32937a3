"""What readers are given, and what they give back."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, cast
from zipfile import BadZipFile

from numpy.typing import NDArray

from mnist_tui.data.arrays import Pixels
from mnist_tui.data.dataset import check_count
from mnist_tui.errors import InputError, cause

MAX_DEPTH = 8
CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}


@dataclass(frozen=True)
class Split:
    images: Pixels
    labels: NDArray[Any]  # numbers or words, as the files have them


@dataclass(frozen=True)
class Contents:
    train: Split
    test: Split | None = None
    notes: tuple[str, ...] = ()
    names: dict[str, str] = field(default_factory=dict)  # better names for some labels


def files_under(path: Path) -> list[Path]:
    """The file at `path`, or those below it, without what operating systems leave about."""
    if not path.is_dir():
        return [path]

    def wanted(names: list[str]) -> list[str]:
        return sorted(n for n in names if not n.startswith(".") and n.lower() not in CLUTTER)

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {cause(error)}")

    files: list[Path] = []
    for name, folders, names in os.walk(path, onerror=refuse, followlinks=True):
        folder = Path(name)
        if len(folder.parts) - len(path.parts) > MAX_DEPTH:
            raise InputError(f"{path}: over {MAX_DEPTH} folders deep; name the images' own folder")
        folders[:] = wanted(folders)
        check_count(len(files) + len(names), path)
        files += (folder / each for each in wanted(names))
    return files


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the ways in which a file can be broken into messages that name it."""
    try:
        with path.open("rb") as file:
            opening = file.read(200).lstrip(b"\xef\xbb\xbf \t\r\n").lower()
        if not opening:
            raise InputError(f"{path}: the file is empty")
        if opening.startswith((b"<!doctype", b"<html", b"<?xml", b"<head")):
            raise InputError(f"{path}: this is a web page (HTML), not data; download it again")
        yield
    except EOFError:
        raise InputError(f"{path}: the file is truncated; copy or download it again") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as “CSV UTF-8”") from None
    except (OSError, zlib.error, BadZipFile) as error:
        raise InputError(f"{path}: can't be read: {cause(error)}") from None


def open_bytes(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def upright(images: Pixels, path: Path) -> Pixels:
    """EMNIST's files hold each image transposed."""
    return images.transpose(0, 2, 1) if path.name.lower().startswith("emnist") else images


def paired(images: Pixels, labels: NDArray[Any], place: str) -> Split:
    if len(images) != len(labels):
        raise InputError(f"{place}: {len(images):,} images but {len(labels):,} labels")
    if not len(images):
        raise InputError(f"{place}: no images")
    return Split(images, labels)
