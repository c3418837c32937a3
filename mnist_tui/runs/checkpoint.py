"""A checkpoint, or a kept state: weights, optimizer state and the exact place in the run."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from mnist_tui.data.arrays import Tensors
from mnist_tui.errors import InputError
from mnist_tui.runs.events import Position
from mnist_tui.runs.folder import RunFolder


class Header(msgspec.Struct, frozen=True):
    position: Position
    log_length: int  # resuming cuts the log back to this many bytes
    checksum: int


@dataclass(frozen=True)
class Checkpoint:
    header: Header
    tensors: Tensors  # named "model/…", "optimizer/…" and "margins/…"

    @property
    def step(self) -> int:
        return self.header.position.step

    def part(self, name: str) -> Tensors:
        prefix = f"{name}/"
        return {k.removeprefix(prefix): v for k, v in self.tensors.items() if k.startswith(prefix)}


def _checksum(tensors: Tensors) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(np.ascontiguousarray(tensors[name]).data, checksum)
    return checksum


def encode(tensors: Tensors, position: Position, log_length: int) -> bytes:
    header = msgspec.json.encode(Header(position, log_length, _checksum(tensors)))
    return safetensors.numpy.save(tensors, {"mnist-tui": header.decode()})


def _header(file: Any) -> Header:
    return msgspec.json.decode((file.metadata() or {})["mnist-tui"], type=Header)


def read_header(folder: RunFolder) -> Header | None:
    """The checkpoint's header, checked against the log. None before the first checkpoint."""
    path = folder.checkpoint_file
    if not path.exists():
        return None
    with folder.reading(path), safetensors.safe_open(path, "numpy") as file:
        header = _header(file)
    with folder.reading(folder.log_file):
        if folder.log_file.stat().st_size < header.log_length:
            raise ValueError("it has been cut short")
    return header


def read(folder: RunFolder, path: Path | None = None) -> Checkpoint:
    """The state in `path`, or else the run's checkpoint."""
    if path is None and read_header(folder) is None:
        raise InputError(f"run {folder.name} has no saved weights yet")
    path = path or folder.checkpoint_file
    with folder.reading(path), safetensors.safe_open(path, "numpy") as file:
        header = _header(file)
        names = file.keys()
        tensors = {name: file.get_tensor(name) for name in names}
        if _checksum(tensors) != header.checksum:
            raise ValueError("its checksum is wrong")
    return Checkpoint(header, tensors)
