"""Writing a run's folder, in an order that leaves it sound wherever the process dies."""

import io
import os

import msgspec
import numpy as np

from mnist_tui.data.arrays import Floats
from mnist_tui.runs import checkpoint
from mnist_tui.runs.events import Logits, Record, Snapshot
from mnist_tui.runs.folder import RunFolder
from mnist_tui.system.storage import write_whole


class Writer:
    """Holds the run's lock. What the disk refuses is kept, and tried again with the next write."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self._lock = folder.lock()
        self._length = 0
        self._lines = bytearray()
        self._logits: dict[int, Floats] = {}

    def rewind(self, log_length: int) -> None:
        """Forget what followed the last checkpoint: it is about to happen again."""
        os.truncate(self.folder.log_file, log_length)
        self._length = log_length
        for draft in self.folder.path.rglob(".*.draft"):
            draft.unlink()

    def write(self, event: Record | Logits | Snapshot) -> None:
        if isinstance(event, Logits):
            self._logits[event.epoch] = event.logits
        elif isinstance(event, Record):
            self._lines += msgspec.json.encode(event) + b"\n"
        self._flush(durably=isinstance(event, Snapshot))
        if isinstance(event, Snapshot):
            content = checkpoint.encode(event.tensors, event.position, self._length)
            write_whole(self.folder.checkpoint_file, content)

    def _flush(self, durably: bool = False) -> None:
        # Logits go first, so that no row in the log is without them.
        for epoch in list(self._logits):
            content = io.BytesIO()
            np.save(content, self._logits[epoch])
            write_whole(self.folder.logits_file(epoch), content.getvalue())
            del self._logits[epoch]
        with self.folder.log_file.open("rb+") as log:
            log.seek(self._length)  # over whatever part a failed write left
            log.write(self._lines)
            log.flush()
            if durably:
                os.fsync(log.fileno())
        self._length += len(self._lines)
        self._lines.clear()

    def close(self) -> None:
        self._lock.release()
