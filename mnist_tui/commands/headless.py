"""Running a loop with no screen: a progress bar and a table, plain lines, or JSON Lines."""

import sys
from contextlib import redirect_stdout
from typing import IO

import msgspec

from mnist_tui.commands.output import print_json, progress_bar, say
from mnist_tui.data.dataset import Report
from mnist_tui.events import Epoch, Event, Steps
from mnist_tui.runs.history import History
from mnist_tui.runs.table import epoch_columns
from mnist_tui.signals import stop_requests
from mnist_tui.training import launch
from mnist_tui.training.loop import Loop
from mnist_tui.wording import clock, speed

EXIT_STATUS = {"finished": 0, "stopped": 130}


class Printer:
    def __init__(self, history: History, as_json: bool, report: Report, out: IO[str]) -> None:
        self._history, self._as_json, self._report, self._out = history, as_json, report, out
        self._columns = epoch_columns(bool(history.settings.validation))
        if not as_json:
            self._print_row([column.title for column in self._columns])
            for row in history.epochs:
                self.show(row)

    def _print_row(self, cells: list[str]) -> None:
        padded = (cell.rjust(c.width) for cell, c in zip(cells, self._columns, strict=True))
        print("  ".join(padded), file=self._out, flush=True)

    def show(self, event: Event) -> None:
        run = self._history
        if isinstance(event, Epoch) and self._as_json:
            print_json(msgspec.to_builtins(event), self._out)
        elif isinstance(event, Epoch):
            self._print_row([column.cell(event) for column in self._columns])
        elif isinstance(event, Steps):
            pace = f"{speed(run.images_per_second)}, {clock(run.seconds_left or 0)} left"
            self._report(
                f"epoch {run.epoch}/{run.settings.epochs}, {pace}", run.step / run.total_steps
            )


def train_to_end(loop: Loop, as_json: bool, epochs: int | None = None) -> int:
    run, hardware = loop.history, loop.history.info.hardware
    say(
        f"{run.name}: {run.info.parameters:,} parameters, {run.info.train_size:,} images of "
        f"{run.info.data.title}, {hardware.device}, {hardware.precision}"
    )
    with stop_requests() as stop, progress_bar() as report:
        printer = Printer(run, as_json, report, sys.stdout)

        def listen(event: Event) -> None:
            try:
                printer.show(event)
            except OSError:  # the terminal or pipe has gone, which must not cost the run
                stop.make()

        loop.recorder.listen = listen
        with redirect_stdout(sys.stderr):  # a user's model may print
            launch.run_to_end(loop, stop.is_made, epochs)
    _conclude(run, as_json)
    return EXIT_STATUS.get(run.state, 1)


def _conclude(run: History, as_json: bool) -> None:
    if as_json:
        accuracy = run.epochs[-1].test_accuracy if run.epochs else None
        record = {"event": run.state, "run": run.name, "test_accuracy": accuracy, "step": run.step}
        print_json(record | ({"message": run.message} if run.message else {}))
    say(run.result())
    if hint := run.hint():
        say(hint)
    if run.state == "stopped":
        say(f"Go on with: {run.resume_command()}")
