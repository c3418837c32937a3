"""Training many runs side by side, a process a core."""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from threading import Thread

from mnist_tui.data.catalogue import load_dataset
from mnist_tui.errors import RunError
from mnist_tui.runs.folder import RunFolder
from mnist_tui.settings.definition import Settings
from mnist_tui.system.signals import STOP_SIGNALS, StopRequest
from mnist_tui.system.storage import runs_folder

Order = tuple[Settings, RunFolder | None]  # a run to train, and its folder if it has begun

_stop = StopRequest()  # each of the pool's processes has its own


def train_all(
    orders: list[Order], processes: int | None, stop: StopRequest
) -> Iterator[tuple[int, RunFolder, str]]:
    """Yield each run's place in `orders`, its folder and any failure, as it ends."""
    if not orders:
        return
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(processes or cores, len(orders)), context, _set_up) as pool:
        futures = {pool.submit(_train, *order): position for position, order in enumerate(orders)}
        try:
            while futures and not stop.is_made():
                for future in wait(futures, 0.1, FIRST_COMPLETED).done:
                    if ending := future.result():
                        yield futures[future], *ending
                    del futures[future]
        except BrokenProcessPool:
            if not stop.is_made():
                raise RunError("a process was killed; the same command goes on from here") from None
        finally:
            if futures:
                for process in multiprocessing.active_children():
                    process.terminate()  # SIGTERM: each saves its run, and takes no other
            pool.shutdown(cancel_futures=True)


def _set_up() -> None:
    os.dup2(2, 1)  # a user's model may print
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: _stop.make())
    Thread(target=_leave_when_orphaned, daemon=True).start()


def _leave_when_orphaned() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    _stop.make()
    time.sleep(2)  # to write a checkpoint
    os._exit(1)


def _train(settings: Settings, stored: RunFolder | None) -> tuple[RunFolder, str] | None:
    """Train one run to its end. None if it was interrupted."""
    from mnist_tui.training import launch

    if _stop.is_made():
        return None
    if stored:
        run = launch.resume(stored, settings.model, {})
    else:
        run = launch.start(settings, load_dataset(settings.dataset), runs_folder())
    for _ in run.to_end(_stop.is_made, {}):
        pass
    failure = run.history.result() if run.history.state == "failed" else ""
    return None if run.history.state == "stopped" else (run.history.folder, failure)
