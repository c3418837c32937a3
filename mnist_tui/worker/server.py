"""The background process: commands in, events out. The app runs it as `python -m`."""

import os
import signal
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Timer

from mnist_tui.data.catalogue import dataset_for
from mnist_tui.errors import InputError, RunError, memory_errors_explained
from mnist_tui.runs.events import UNDER_WAY, Event, Notice, Progress, Status, Tick
from mnist_tui.runs.folder import RunFolder
from mnist_tui.settings.definition import Settings
from mnist_tui.stored import Overrides, Reporter, StoredRun
from mnist_tui.system.process import tune_process
from mnist_tui.system.signals import STOP_SIGNALS
from mnist_tui.system.storage import runs_folder
from mnist_tui.training import launch
from mnist_tui.training.active_run import ActiveRun
from mnist_tui.worker import protocol
from mnist_tui.worker.answering import Answering
from mnist_tui.worker.channel import Channel
from mnist_tui.worker.protocol import Ask, Command, Forget, Quit, Reply, Request

RETRY_SECONDS = 2.0
GRACE_SECONDS = 10  # to save and leave once the app has gone


class _ToTheApp(Reporter):
    def __init__(self, send: Callable[[Reply], None]) -> None:
        self._send = send

    def progress(self, task: str, done: float) -> None:
        self._send(Progress(task, done))

    def note(self, text: str) -> None:
        self._send(Notice(text))


class Server:
    def __init__(self, inbox: SimpleQueue[Request], send: Callable[[Reply], None]) -> None:
        self._inbox = inbox
        self._send = send
        self._commands: deque[tuple[int, Command | Quit]] = deque()
        self._run: ActiveRun | None = None
        self._unsaved: list[ActiveRun] = []  # ended, but the disk would not take them
        self._tried_at = 0.0
        self._answering = Answering(send)
        self._reporter = _ToTheApp(send)

    def serve(self) -> None:
        while True:
            while not self._commands:
                self._check_inbox(wait=True)
            request, command = self._commands.popleft()
            if isinstance(command, Quit):
                return self._close()
            problem = ""
            try:
                with memory_errors_explained():
                    self._obey(request, command)
            except (InputError, RunError) as error:
                problem = str(error)
            state = self._run.history.state if self._run else None
            self._send(protocol.Done(request, state, problem))
            self._check_inbox()
            if (run := self._run) and not self._commands:
                work = run.loop.preview if run.history.state == "paused" else run.loop.train
                self._relay(run.while_under_way(work(lambda: bool(self._commands))))
            if self._run and self._run.history.state not in UNDER_WAY:
                self._close()

    def _relay(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Tick):
                self._check_inbox()
            else:
                self._send(event)

    def _check_inbox(self, *, wait: bool = False) -> None:
        """Answer questions at once, and line up commands for the next gap between batches."""
        questions: dict[str, tuple[int, Ask]] = {}
        if self._unsaved and time.monotonic() - self._tried_at > RETRY_SECONDS:
            self._save_what_is_owed()
        if self._answering.is_busy:
            wait = False
        while wait or not self._inbox.empty():
            try:
                request, message = self._inbox.get(timeout=RETRY_SECONDS if self._unsaved else None)
            except Empty:
                break
            wait = False
            if isinstance(message, Ask):
                questions[message.topic] = request, message
            elif isinstance(message, Forget):
                questions.pop(message.topic, None)
                self._answering.forget(message.topic)
            else:
                self._commands.append((request, message))
        for request, ask in questions.values():
            is_live = self._run is not None and self._run.history.folder.path == ask.folder
            self._answering.begin(request, ask, self._run.loop if self._run and is_live else None)
        self._answering.go_on()

    def _obey(self, request: int, command: Command) -> None:
        run = self._run
        match command:
            case protocol.Start() | protocol.Resume() | protocol.Fork():
                self._close()
                self._run = run = self._open(command)
                self._send(
                    protocol.Opened(request, run.history.folder.path, run.history.log_length)
                )
                changes = command.changes if isinstance(command, protocol.Resume) else {}
                self._relay(run.begin(changes))
            case protocol.Pause() if run and run.history.state == "training":
                self._relay(run.recorded([Status("paused")]))
            case protocol.Continue(changes, one_batch) if run and run.history.state == "paused":
                once = run.loop.one_batch()
                change = run.loop.change(run.loop.checked(changes))
                self._relay(
                    run.while_under_way(change, once if one_batch else [Status("training")])
                )

    def _open(self, command: protocol.Start | protocol.Resume | protocol.Fork) -> ActiveRun:
        if isinstance(command, protocol.Start):
            return self._start(command.settings)
        stored = StoredRun(RunFolder(command.folder), Overrides(command.model), self._reporter)
        if isinstance(command, protocol.Resume):
            return stored.resume(command.changes, outlasts_disk=True)
        return stored.fork(command.plan, outlasts_disk=True)

    def _start(self, settings: Settings) -> ActiveRun:
        setup = launch.prepare(settings, dataset_for(settings), self._reporter.progress)
        try:
            return launch.start(setup, runs_folder(), outlasts_disk=True)
        except RunError as error:
            spare = Path(tempfile.mkdtemp(prefix="mnist-tui-"))
            self._reporter.note(f"{error} This run is kept in {spare} instead.")
            return launch.start(setup, spare, outlasts_disk=True)

    def _close(self) -> None:
        if self._run:
            self._unsaved = [*self._unsaved, self._run]
            self._run = None
        self._save_what_is_owed()

    def _save_what_is_owed(self) -> None:
        self._tried_at = time.monotonic()
        for run in self._unsaved:
            self._relay(run.close())
        self._unsaved = [run for run in self._unsaved if run.is_behind]


def _app_has_gone() -> Request:
    deadline = Timer(GRACE_SECONDS, os._exit, [1])  # even a model stuck in a loop must not linger
    deadline.daemon = True
    deadline.start()
    return 0, Quit()


def main() -> None:
    tune_process()
    # The pipes move to other descriptors, so that a model that prints can't corrupt them.
    source = os.fdopen(os.dup(0), "rb")
    sink = os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    channel: Channel[Request, Reply] = Channel(source, sink, _app_has_gone)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: channel.inbox.put((0, Quit())))
    Server(channel.inbox, channel.send).serve()
    channel.close()
    os._exit(0)  # everything is saved, and unloading torch would only keep the user waiting


if __name__ == "__main__":
    main()
