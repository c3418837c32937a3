"""The background process: commands in, events out. The app runs it as `python -m`."""

import os
import signal
import tempfile
from collections import deque
from pathlib import Path
from threading import Timer

from mnist_tui.channel import Channel
from mnist_tui.data.catalogue import load_dataset
from mnist_tui.errors import InputError, RunError
from mnist_tui.events import Notice, Status
from mnist_tui.messages import (
    Ask,
    Command,
    Continue,
    Opened,
    Pause,
    Quit,
    Refused,
    Reply,
    Resume,
    Start,
)
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import UNDER_WAY
from mnist_tui.signals import STOP_SIGNALS
from mnist_tui.storage import runs_folder
from mnist_tui.training import launch
from mnist_tui.training.loop import Loop
from mnist_tui.training.probe import Probe

GRACE_SECONDS = 10  # to save and leave once the app has gone


class Worker:
    def __init__(self, channel: Channel[Command, Reply]) -> None:
        self._channel = channel
        self._commands: deque[Command] = deque()
        self._loop: Loop | None = None
        self._probe = Probe()
        self._needs_preview = False

    def serve(self) -> None:
        while True:
            self._check_inbox()
            if self._commands:
                command = self._commands.popleft()
                if isinstance(command, Quit):
                    self._close()
                    return
                self._obey(command)
            elif self._loop and (self._needs_preview or self._loop.history.state == "training"):
                self._work(self._loop)
            else:
                self._check_inbox(wait=True)
            if self._loop and self._loop.history.state not in UNDER_WAY:
                self._close()

    def _work(self, loop: Loop) -> None:
        with launch.failures_recorded(loop):
            if loop.history.state == "training":
                loop.train(should_stop=lambda: bool(self._commands))
            else:
                loop.save(preview=True)
        self._needs_preview = False

    def _check_inbox(self, wait: bool = False) -> None:
        """Answer questions at once, and line up commands for the next gap between batches."""
        questions: dict[str, Ask] = {}
        while wait or not self._channel.inbox.empty():
            message, wait = self._channel.inbox.get(), False
            if isinstance(message, Ask):
                questions[message.topic] = message
            else:
                self._commands.append(message)
        for ask in questions.values():
            self._channel.send(self._probe.answer(ask, self._loop))

    def _obey(self, command: Command) -> None:
        loop = self._loop
        match command:
            case Start() | Resume():
                self._close()
                try:
                    self._open(command)
                except (InputError, RunError) as error:
                    self._channel.send(Refused(str(error)))
            case Pause() if loop and loop.history.state == "training":
                loop.recorder.record(Status("paused"))
                self._needs_preview = True
            case Continue() if loop and loop.history.state == "paused":
                with launch.failures_recorded(loop):
                    self._continue(loop, command)

    def _open(self, command: Start | Resume) -> None:
        if isinstance(command, Start):
            loop, epochs = self._start(command), None
        else:
            loop = launch.resume(RunFolder(command.folder), command.model, command.epochs)
            epochs = command.epochs
        self._loop, self._needs_preview = loop, False
        self._channel.send(Opened(loop.history.folder.path, loop.history.log_length))
        loop.recorder.listen, loop.recorder.outlasts_disk = self._channel.send, True
        loop.between = self._check_inbox
        with launch.failures_recorded(loop):
            launch.begin(loop, epochs)

    def _start(self, command: Start) -> Loop:
        dataset = load_dataset(command.settings.dataset)
        try:
            return launch.start(command.settings, dataset, runs_folder())
        except RunError as error:
            spare = Path(tempfile.mkdtemp(prefix="mnist-tui-"))
            self._channel.send(Notice(f"{error} This run is kept in {spare} instead."))
            return launch.start(command.settings, dataset, spare)

    def _continue(self, loop: Loop, command: Continue) -> None:
        changes = {
            name: value
            for name, value in command.changes.items()
            if value != getattr(loop.history.settings, name)
        }
        try:
            if changes:
                loop.change(changes)
        except InputError as error:
            self._channel.send(Refused(str(error)))
            return
        if loop.history.state != "paused":
            return
        if command.one_batch:
            loop.train(should_stop=iter((False, True)).__next__)
        else:
            loop.recorder.record(Status("training"))
        self._needs_preview = command.one_batch

    def _close(self) -> None:
        if self._loop:
            launch.close(self._loop)
            self._loop = None


def _app_has_gone() -> Quit:
    deadline = Timer(GRACE_SECONDS, os._exit, [1])  # even a model stuck in a loop must not linger
    deadline.daemon = True
    deadline.start()
    return Quit()


def main() -> None:
    # The pipes move to other descriptors, so that a model that prints can't corrupt them.
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    channel: Channel[Command, Reply] = Channel(source, sink, _app_has_gone)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: channel.inbox.put(Quit()))
    Worker(channel).serve()
    channel.close()
    os._exit(0)  # everything is saved, and unloading torch would only keep the user waiting


if __name__ == "__main__":
    main()
