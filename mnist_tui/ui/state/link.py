"""The app's end of the background worker."""

import subprocess
import sys
import tempfile
from contextlib import suppress

from mnist_tui.channel import Channel
from mnist_tui.messages import Command, Died, Quit, Reply

SAVE_SECONDS = 15  # allowed for a last checkpoint


class WorkerLink:
    def __init__(self) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the worker
        # Its own session keeps the terminal's signals from it. It leaves when its stdin closes.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "mnist_tui.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,
        )
        assert self.process.stdout and self.process.stdin
        self._channel: Channel[Reply, Command] = Channel(
            self.process.stdout, self.process.stdin, self._obituary
        )

    def send(self, command: Command) -> None:
        self._channel.send(command)

    def receive(self) -> list[Reply]:
        inbox = self._channel.inbox
        return [inbox.get() for _ in range(inbox.qsize())]

    def close(self, needs_saving: bool) -> None:
        if needs_saving:
            self.send(Quit())
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(SAVE_SECONDS)
        self.process.kill()
        self._channel.close()
        self._channel.wait_for_last()

    def _obituary(self) -> Died:
        status = self.process.wait()
        with self._errors as errors:
            errors.seek(max(0, errors.seek(0, 2) - 1000))
            last_line = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        if status < 0:
            return Died(
                f"was killed by signal {-status}{', perhaps for lack of memory' * (status == -9)}"
            )
        return Died(
            f"crashed ({last_line or f'status {status}'})" if status else "was told to stop"
        )
