"""The signals that ask a process to save and stop."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

# One that was ignored when we were started, as under nohup, stays ignored.
STOP_SIGNALS = [
    number
    for number in signal.Signals
    if number.name in ("SIGINT", "SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN
]
PATIENCE_SECONDS = 3.0


class StopRequest:
    made_at: float | None = None
    signal: int | None = None  # the number of the signal that made the request

    def make(self) -> None:
        self.made_at = self.made_at or time.monotonic()

    def is_made(self) -> bool:
        return self.made_at is not None


@contextmanager
def stop_requests() -> Iterator[StopRequest]:
    """Note signals instead of dying of them. Another Ctrl+C, some seconds on, stops by force."""
    request = StopRequest()

    def note(number: int, frame: FrameType | None) -> None:
        waited = time.monotonic() - request.made_at if request.made_at else 0.0
        if number == signal.SIGINT and waited > PATIENCE_SECONDS:
            raise KeyboardInterrupt
        request.make()
        request.signal = number

    previous = {}
    if threading.current_thread() is threading.main_thread():  # no other thread gets signals
        for number in STOP_SIGNALS:
            previous[number] = signal.signal(number, note)
    try:
        yield request
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
