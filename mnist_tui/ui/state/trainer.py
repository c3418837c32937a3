"""The run that this app trains, as seen from the app's side of the worker."""

from collections.abc import Callable, Hashable
from itertools import count
from typing import Any

from mnist_tui.errors import InputError
from mnist_tui.events import Event, Notice, Status
from mnist_tui.messages import (
    Answer,
    Ask,
    Classify,
    Command,
    Continue,
    Died,
    Examine,
    Explain,
    Opened,
    Pause,
    Refused,
    Reply,
    Resume,
    Start,
)
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import UNDER_WAY, History
from mnist_tui.ui.state.link import WorkerLink

Question = Classify | Explain | Examine


class Trainer:
    def __init__(self) -> None:
        self.link: WorkerLink | None = None
        self.run: History | None = None
        self.notice = ""
        self.problem = ""
        self.opening = 0  # runs asked for and not yet opened or refused
        # What was last asked for. Keys can come faster than the worker's replies.
        self.wants_training = False
        self._tickets = count(1)
        self._asked: dict[str, tuple[Hashable, int]] = {}
        self._answers: dict[str, Answer] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self.opening) or (self.run is not None and self.run.state in UNDER_WAY)

    def warm_up(self) -> WorkerLink:
        self.link = self.link or WorkerLink()
        return self.link

    def _send(self, command: Command) -> None:
        self.warm_up().send(command)

    def open(self, command: Start | Resume) -> None:
        self.opening += 1
        self.wants_training, self.notice, self.problem = True, "", ""
        self._send(command)

    def pause(self) -> None:
        self.wants_training = False
        self._send(Pause())

    def go_on(self, changes: dict[str, Any], one_batch: bool = False) -> None:
        self.wants_training, self.problem = not one_batch, ""
        self._send(Continue(changes, one_batch))

    def consult(
        self, topic: str, key: Hashable, run: History, model: str, question: Callable[[], Question]
    ) -> tuple[Answer | None, bool]:
        """Ask, unless `key` was asked last. Returns the newest answer, and if it is for `key`."""
        if topic not in self._asked or self._asked[topic][0] != key:
            ticket = next(self._tickets)
            self._asked[topic] = key, ticket
            self._send(Ask(topic, ticket, run.folder.path, model, question()))
        answer = self._answers.get(topic)
        return answer, answer is not None and answer.ticket == self._asked[topic][1]

    def forget(self, topic: str) -> None:
        self._asked.pop(topic, None)
        self._answers.pop(topic, None)

    def poll(self) -> bool:
        """Take in what the worker has sent. Returns whether there was anything."""
        replies = self.link.receive() if self.link else []
        for reply in replies:
            self.receive(reply)
        return bool(replies)

    def receive(self, reply: Reply) -> None:
        match reply:
            case Notice(text=text):
                self.notice = text
            case Event() if self.run:
                self.run.apply(reply)
            case Answer(topic) if topic in self._asked:
                self._answers[topic] = reply
            case Opened(folder, log_length):
                self.opening -= 1
                try:
                    self.run = History(RunFolder(folder), log_length)
                    self.run.apply(Status("training"))
                except InputError as error:
                    self.run, self.problem = None, str(error)
            case Refused(problem):
                self.opening, self.problem = max(0, self.opening - 1), problem
                self.wants_training = bool(self.opening)
            case Died(reason):
                self._mourn(f"The training process {reason}.")

    def _mourn(self, news: str) -> None:
        if self.run and self.run.state in UNDER_WAY:
            self.run.apply(Status("failed", f"{news} u resumes this run, and r starts another."))
        else:
            self.problem = f"{news} r starts a new run."
        for topic, (_, ticket) in self._asked.items():
            self._answers[topic] = Answer(topic, ticket, problem=news)
        if self.link:
            self.link.close(needs_saving=False)
        self.link, self.opening = None, 0

    def close(self) -> None:
        if self.link:
            self.link.close(needs_saving=self.run is not None and self.run.state in UNDER_WAY)
            for reply in self.link.receive():
                if self.is_busy:
                    self.receive(reply)
            self.link = None
