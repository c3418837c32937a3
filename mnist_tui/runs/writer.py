"""Writing a run's folder, in an order that leaves it sound wherever the process dies."""

import errno
import io
import os
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from mnist_tui.runs import checkpoint, kept
from mnist_tui.runs.events import Logits, Record, Snapshot
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import History
from mnist_tui.system.storage import patiently, write_whole


class Writer:
    """Holds the run's lock. Whatever the disk refuses is owed, until a `flush` succeeds."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self._lock = folder.lock()
        self._length = 0  # of the log on disk
        self._lines = bytearray()
        self._files: dict[Path, bytes] = {}
        self._checkpoint: tuple[bytes, int] | None = None  # with the log's length at the time
        self._kept = set(folder.kept_steps())
        self._to_keep: dict[int, bytes] = {}
        self._spare: list[int] = []  # kept, but given up if the run itself needs the room
        self._thinned: set[int] = set()

    def rewind(self, log_length: int, step: int) -> None:
        """Forget what followed the last checkpoint: it is about to happen again."""
        patiently(lambda: os.truncate(self.folder.log_file, log_length))
        self._length = log_length
        later = {each for each in self._kept if each > step}
        for file in (*self.folder.path.rglob(".*.draft"), *map(self.folder.kept_file, later)):
            patiently(file.unlink)
        self._kept -= later

    def add(self, event: Record | Logits | Snapshot, run: History) -> None:
        if isinstance(event, Logits):
            np.save(content := io.BytesIO(), event.logits)
            self._files[self.folder.logits_file(event.epoch)] = content.getvalue()
        elif isinstance(event, Snapshot):
            self._add_snapshot(event, run)
        else:
            self._lines += msgspec.json.encode(event) + b"\n"

    def _add_snapshot(self, snapshot: Snapshot, run: History) -> None:
        length = self._length + len(self._lines)
        step = snapshot.position.step
        content = checkpoint.encode(snapshot.tensors, snapshot.position, length)
        self._checkpoint = content, length
        if snapshot.is_kept and step not in self._kept:
            had = self._kept | {step}
            self._to_keep[step] = content
            self._kept = kept.worth_keeping(run, had, len(content))
            self._spare = sorted(self._kept - kept.always_kept(run, had))
            self._give_up(had - self._kept)

    def _give_up(self, steps: set[int]) -> None:
        self._kept -= steps
        self._to_keep = {
            step: content for step, content in self._to_keep.items() if step in self._kept
        }
        self._thinned |= steps
        for step in list(self._thinned):
            with suppress(OSError):  # on Windows, a reader may have it open
                self.folder.kept_file(step).unlink(missing_ok=True)
                self._thinned.remove(step)

    def flush(self) -> None:
        """Kept states can be replayed, so on a tight disk they make way for the run itself."""
        while True:
            try:
                self._write_the_run()
                break
            except OSError as error:
                on_disk = [step for step in self._spare if step in self._kept - set(self._to_keep)]
                if error.errno not in (errno.ENOSPC, errno.EDQUOT) or not on_disk:
                    raise
                self._give_up({on_disk[0]})
        for step in sorted(self._to_keep, reverse=True):
            try:
                self.folder.kept_file(step).parent.mkdir(exist_ok=True)
                write_whole(self.folder.kept_file(step), self._to_keep.pop(step))
            except OSError:
                self._give_up({step})

    def _write_the_run(self) -> None:
        """No row is logged before its logits, and no ending before its checkpoint."""
        for file in list(self._files):
            write_whole(file, self._files[file])
            del self._files[file]
        if self._checkpoint:
            content, length = self._checkpoint
            self._append(length - self._length, durably=True)
            write_whole(self.folder.checkpoint_file, content)
            self._checkpoint = None
        self._append(len(self._lines))

    def _append(self, count: int, *, durably: bool = False) -> None:
        with self.folder.log_file.open("rb+") as log:
            log.seek(self._length)  # over whatever part a failed write left
            log.write(self._lines[:count])
            log.flush()
            if durably:
                os.fsync(log.fileno())
        self._length += count
        del self._lines[:count]

    def close(self) -> None:
        self._lock.release()
