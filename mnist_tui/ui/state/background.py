"""Slow reading, done on a thread so that the screen keeps answering."""

from collections.abc import Callable
from threading import Thread
from typing import Generic, TypeVar

from mnist_tui.data.dataset import Report
from mnist_tui.errors import cause

T = TypeVar("T")


class _CancelledError(Exception):
    pass


class Background(Generic[T]):
    def __init__(self, work: Callable[[Report], T]) -> None:
        self.result: T | None = None
        self.problem = ""
        self.progress = ""
        self.is_done = False
        self._is_cancelled = False
        self._thread = Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def cancel(self) -> None:
        self._is_cancelled = True

    def _report(self, task: str, done: float) -> None:
        if self._is_cancelled:
            raise _CancelledError
        self.progress = f"{'━' * round(done * 10):─<10} {done:.0%} {task}"

    def _run(self, work: Callable[[Report], T]) -> None:
        try:
            self.result = work(self._report)
        except Exception as error:  # a thread's traceback would land on the screen
            self.problem = cause(error)
        self.progress, self.is_done = "", True
