"""What `train`, `resume` and `sweep` print: a progress bar and a table, or JSON Lines."""

from argparse import Namespace
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from mnist_tui.cli.output import Output, say
from mnist_tui.data.catalogue import dataset_for
from mnist_tui.data.dataset import Dataset
from mnist_tui.data.recipe import suited
from mnist_tui.drawing.tables import epoch_columns
from mnist_tui.runs.events import Epoch, Progress, Steps
from mnist_tui.runs.history import History
from mnist_tui.settings.config import resolve, with_consent
from mnist_tui.settings.definition import Settings
from mnist_tui.system.signals import stop_requests
from mnist_tui.text.figures import clock, speed

if TYPE_CHECKING:  # torch loads late, so that bad input is refused at once
    from mnist_tui.training.active_run import ActiveRun

EXIT_STATUS = {"finished": 0, "stopped": 130}


def read_dataset(settings: Settings, out: Output) -> Dataset:
    with out.progress() as report:
        return dataset_for(settings, report)


def new_run_inputs(arguments: Namespace, out: Output) -> tuple[Settings, Dataset]:
    settings = with_consent(resolve(arguments.settings, arguments.config), arguments.model)
    for name in arguments.settings.keys() - settings.in_use().keys():
        say(f"--{name.replace('_', '-')} has no effect with this model, loss and optimizer.")
    dataset = read_dataset(settings, out)
    return resolve(arguments.settings, arguments.config, partial(suited, dataset)), dataset


def train_to_end(active: "ActiveRun", changes: dict[str, Any], out: Output, as_json: bool) -> int:
    run, hardware = active.history, active.history.info.hardware
    say(
        f"{run.name}: {run.info.parameters:,} parameters, {run.info.train_size:,} images of "
        f"{run.info.data.title}, {hardware.device}, {hardware.precision}"
    )
    for note in run.info.notes:
        say(note)
    columns = epoch_columns(run.info.has_validation, run.info.data.is_unbalanced)

    def print_row(cells: Iterable[str]) -> None:
        out.line("  ".join(cell.rjust(c.width) for cell, c in zip(cells, columns, strict=True)))

    with stop_requests() as stop, out.progress() as report:
        if not as_json:
            print_row(column.title for column in columns)
            for row in run.epochs:
                print_row(column.cell(row) for column in columns)
        for event in active.to_end(stop.is_made, changes):
            try:
                if isinstance(event, Epoch) and as_json:
                    out.json(msgspec.to_builtins(event))
                elif isinstance(event, Epoch):
                    print_row(column.cell(event) for column in columns)
                elif isinstance(event, Progress):
                    report(event.task, event.done)
                elif isinstance(event, Steps):
                    pace = f"{speed(run.images_per_second)}, {clock(run.seconds_left or 0)} left"
                    task = f"epoch {run.epoch}/{run.settings.epochs}, {pace}"
                    report(task, run.step / run.total_steps)
            except OSError:  # the terminal or pipe has gone, which must not cost the run
                stop.make()
    _conclude(run, out, as_json)
    return EXIT_STATUS.get(run.state, 1)


def _conclude(run: History, out: Output, as_json: bool) -> None:
    if as_json:
        accuracy = run.epochs[-1].test_accuracy if run.epochs else None
        record = {"event": run.state, "run": run.name, "test_accuracy": accuracy, "step": run.step}
        extras = {
            "message": run.message,
            "hint": run.hint(),
            "best_epoch": run.best and run.best.epoch,
        }
        out.json(record | {name: value for name, value in extras.items() if value})
    for line in filter(None, (run.result(), run.hint(), run.way_on())):
        say(line)
