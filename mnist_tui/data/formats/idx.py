"""IDX, the format that MNIST is published in. It is known by its content."""

import math
import re
import struct
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnist_tui.data.dataset import MAX_BYTES, Report, check_count
from mnist_tui.data.formats.contents import open_bytes, reading
from mnist_tui.errors import InputError

TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
MAX_SIDE = 1024
CHUNK_BYTES = 16_000_000


def _is_magic(opening: bytes) -> bool:
    """Two zeros, the type of the values, and the number of dimensions."""
    if len(opening) != 4 or opening[:2] != b"\0\0":
        return False
    return opening[2] in TYPES and 1 <= opening[3] <= 4


def is_idx(file: Path) -> bool:
    """One that is named as IDX counts even if broken, so that it is refused with the cause."""
    if re.search(r"idx\d[-_.]ubyte(\.gz)?$", file.name.lower()):
        return True
    with suppress(OSError, EOFError, zlib.error), open_bytes(file) as stream:
        return _is_magic(stream.read(4))
    return False


def read_shape(path: Path) -> tuple[int, ...]:
    with reading(path), open_bytes(path) as file:
        magic = file.read(4)
        if not _is_magic(magic):
            raise InputError(f"{path}: does not start as an IDX file does")
        dimensions = magic[3]
        header = file.read(4 * dimensions)
        if len(header) < 4 * dimensions:
            raise EOFError
    count, *sides = struct.unpack(f">{dimensions}I", header)
    check_count(count, path)
    if not all(1 <= side <= MAX_SIDE for side in sides) or count * math.prod(sides) > MAX_BYTES:
        size = "×".join(map(str, sides))
        raise InputError(f"{path}: {count:,} images of {size}; the limits are {MAX_SIDE} and 4 GB")
    return count, *sides


def read_blocks(path: Path, report: Report) -> list[NDArray[Any]]:
    """Reading in chunks means that a header which lies can't make us allocate."""
    count, *sides = read_shape(path)
    with reading(path), open_bytes(path) as file:
        header = file.read(8 + 4 * len(sides))
        kind = np.dtype(TYPES[header[2]])
        size = math.prod(sides) * kind.itemsize
        blocks = []
        step = max(1, CHUNK_BYTES // size)
        for start in range(0, count, step):
            report(f"Reading {path.name}", start / count)
            wanted = min(step, count - start) * size
            content = file.read(wanted)
            if len(content) < wanted:
                raise InputError(
                    f"{path}: the header claims {count:,} items, but the file is truncated "
                    f"after {start + len(content) // size:,}"
                )
            blocks.append(np.frombuffer(content, kind).reshape(-1, *sides))
        if file.read(1):
            raise InputError(f"{path}: holds more than the {count:,} items that its header claims")
    return blocks or [np.empty((0, *sides), kind)]
