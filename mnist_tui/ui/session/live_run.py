"""The run that this app trains, as seen from the app's side of the worker."""

from mnist_tui.errors import InputError
from mnist_tui.runs.events import UNDER_WAY, Event, Notice, Progress, Saving, Status
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import History
from mnist_tui.text.figures import progress_line
from mnist_tui.ui.session.phase import Phase, PhaseEvent, Queued, transition
from mnist_tui.worker.client import Worker
from mnist_tui.worker.protocol import (
    Answer,
    Continue,
    Died,
    Done,
    Fork,
    Opened,
    Reply,
    Resume,
    Start,
    Working,
)


class LiveRun:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self.phase = Phase()
        self.history: History | None = None
        self.notice = ""
        self.problem = ""
        self.progress = ""
        self.has_stepped = False  # whether the newest run has been asked for a single batch
        self.unsaved: dict[str, str] = {}  # the runs that the disk refuses, and why

    def is_writing(self, folder: RunFolder) -> bool:
        return bool(self.history and self.history.folder == folder and self.phase.stage != "idle")

    def advance(self, event: PhaseEvent) -> None:
        if isinstance(event, Queued | Resume | Fork):
            self.has_stepped = False
        elif isinstance(event, Continue) and event.one_batch:
            self.has_stepped = True
        self.phase, requests = transition(self.phase, event)
        for number, command in requests:
            if isinstance(command, Start | Resume | Fork):
                self.notice = ""
            if isinstance(command, Start | Resume | Fork | Continue):
                self.problem = ""
            self._worker.send((number, command))

    def receive(self, reply: Reply) -> None:
        run = self.history
        if isinstance(reply, Progress):
            self.progress = progress_line(reply.task, reply.done)
        elif not isinstance(reply, Answer | Working):
            self.progress = ""
        match reply:
            case Notice(text=text):
                self.notice = text
            case Saving(run=name, problem=""):
                self.unsaved.pop(name, None)
                self.notice = "Saving works again, and nothing was lost."
            case Saving(run=name, problem=problem):
                self.unsaved[name] = problem
            case Event() if run:
                run.apply(reply)
            case Opened(_, folder, log_length):
                try:
                    self.history = History(RunFolder(folder), log_length)
                    self.problem = ""
                    self.history.apply(Status("training"))
                except InputError as error:
                    self.history = None
                    self.problem = str(error)
            case Done(problem=problem) if problem:
                self.problem = problem
            case Died() if run and run.state in UNDER_WAY:
                run.apply(Status("failed", f"{reply} c continues this run, and r starts another."))
            case Died():
                self.problem = f"{reply} r starts a new run."
        if isinstance(reply, Done | Status | Died):
            self.advance(reply)
