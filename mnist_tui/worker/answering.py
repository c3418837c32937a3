"""The questions that the worker is busy with. Long ones go on a piece at a time."""

import time
from collections.abc import Callable, Iterator

import torch

from mnist_tui.errors import InputError, RunError
from mnist_tui.inference.answers import answer
from mnist_tui.inference.surveys import Survey
from mnist_tui.models.own_errors import failures_explained
from mnist_tui.runs.folder import RunFolder
from mnist_tui.settings.architectures import ModelFile
from mnist_tui.training.loop import Loop
from mnist_tui.worker.protocol import Answer, Ask, Reply, Working

PROGRESS_SECONDS = 0.1


class Answering:
    def __init__(self, send: Callable[[Reply], None]) -> None:
        self._send = send
        self._jobs: dict[str, Iterator[bool]] = {}  # by topic, oldest first

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs)

    def begin(self, request: int, ask: Ask, loop: Loop | None) -> None:
        """A quick question is answered at once, ahead of any long ones."""
        self.forget(ask.topic)
        self._jobs[ask.topic] = self._job(request, ask, loop)
        self.go_on(ask.topic)

    def forget(self, topic: str) -> None:
        self._jobs.pop(topic, None)

    def go_on(self, topic: str = "") -> None:
        """Do one more piece of work, on `topic` or else on the oldest."""
        topic = topic or next(iter(self._jobs), "")
        if topic and not next(self._jobs[topic], False):
            del self._jobs[topic]

    def _job(self, request: int, ask: Ask, loop: Loop | None) -> Iterator[bool]:
        folder = RunFolder(ask.folder) if ask.folder else None

        def explained() -> Survey[tuple[object, int]]:
            with failures_explained(ModelFile.parse(ask.model)):
                return (yield from answer(ask.question, folder, ask.model, ask.step, loop))

        work = explained()
        own_threads = torch.get_num_threads()
        told_at = 0.0
        while True:
            # A question that trains a copy sets the threads, and they decide a run's rounding.
            threads = torch.get_num_threads()
            torch.set_num_threads(own_threads)
            try:
                with torch.random.fork_rng([]):  # a user's model may draw numbers as it evaluates
                    progress = next(work)
            except StopIteration as end:
                return self._send(Answer(request, ask.topic, *end.value))
            except (InputError, RunError) as error:
                return self._send(Answer(request, ask.topic, problem=str(error)))
            finally:
                own_threads = torch.get_num_threads()
                torch.set_num_threads(threads)
            if time.monotonic() - told_at > PROGRESS_SECONDS:
                told_at = time.monotonic()
                self._send(Working(request, ask.topic, progress))
            yield True
