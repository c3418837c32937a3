"""What the commands print as they work: a progress bar, and a table or JSON Lines."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import msgspec

from mnist_tui.api.watching import Observer
from mnist_tui.cli.output import Output, say
from mnist_tui.data.dataset import Dataset, Report
from mnist_tui.data.recipe import suited
from mnist_tui.data.splits import parts_of
from mnist_tui.drawing.tables import epoch_columns
from mnist_tui.runs.events import Epoch, Event, Progress, Steps
from mnist_tui.runs.hints import hint
from mnist_tui.runs.history import History
from mnist_tui.runs.wording import correction_counts, leaks_of, result, way_on
from mnist_tui.text.figures import clock, dashed, speed

EXIT_STATUS = {"finished": 0, "stopped": 130}


class Printer(Observer):
    status = 0  # for the command to exit with

    def __init__(self, out: Output, report: Report, *, as_json: bool) -> None:
        self._out = out
        self._report = report
        self._as_json = as_json

    def progress(self, task: str, done: float) -> None:
        self._report(task, done)

    def note(self, text: str) -> None:
        say(text)

    def warn(self, text: str) -> None:
        say(text)

    def began(self, run: History, dataset: Dataset | None) -> None:
        info = run.info
        if dataset:
            self._describe(run, dataset)
        say(
            f"{run.name}: {info.parameters:,} parameters, {info.train_size:,} images of "
            f"{info.data.title}, {info.hardware.device}, {info.hardware.precision}"
        )
        for note in info.notes:
            say(note)
        self._columns = epoch_columns(
            has_validation=info.has_validation, is_unbalanced=info.data.is_unbalanced
        )
        if not self._as_json:
            self._row(column.title for column in self._columns)
            for row in run.epochs:
                self.event(run, row)

    def _describe(self, run: History, dataset: Dataset) -> None:
        data = run.info.data
        settings = run.settings
        say(f"{replace(dataset, about=data).describe()}: {', '.join(data.classes)}.")
        for note in replace(dataset, about=data).notes:
            say(note)
        taken = settings.in_use().items() & suited(dataset, settings).items()
        if flags := [f"--{dashed(k)} {settings.text(k)}" for k, _ in sorted(taken)]:
            say(f"With --preset {settings.preset}, this data gets: {' '.join(flags)}")
        if self._as_json:
            parts = parts_of(dataset, settings)
            counts = {name: len(parts.get(name, ())) for name in ("train", "validation", "test")}
            record = {"event": "data", "classes": data.classes, "shape": data.input.shape}
            self._out.json(record | counts | {"notes": [*data.notes, *run.info.notes]})

    def _row(self, cells: Iterable[str]) -> None:
        pairs = zip(cells, self._columns, strict=True)
        self._out.line("  ".join(cell.rjust(column.width) for cell, column in pairs))

    def event(self, run: History, event: Event) -> None:
        if isinstance(event, Epoch) and self._as_json:
            self._out.json(msgspec.to_builtins(event))
        elif isinstance(event, Epoch):
            self._row(column.cell(event) for column in self._columns)
        elif isinstance(event, Progress):
            self.progress(event.task, event.done)
        elif isinstance(event, Steps):
            pace = f"{speed(run.images_per_second)}, {clock(run.seconds_left or 0)} left"
            task = f"epoch {run.epoch}/{run.settings.epochs}, {pace}"
            self.progress(task, run.step / run.total_steps)

    def ended(self, run: History, stopped_by: int | None) -> None:
        self.status = EXIT_STATUS.get(run.state, 1)
        if self._as_json:
            accuracy = run.last.test_accuracy if run.last else None
            record: dict[str, object] = {
                "event": run.state,
                "run": run.name,
                "test_accuracy": accuracy,
                "step": run.step,
            }
            best = run.best.epoch if run.best else None
            extras = {"message": run.message, "hint": hint(run), "best_epoch": best}
            if run.last and (leaks := leaks_of(run, run.last.epoch)).images:
                record["leaks"] = leaks.images
                record["accuracy_without_leaks"] = leaks.accuracy_without
            record |= correction_counts(run.info)
            self._out.json(record | {name: value for name, value in extras.items() if value})
        for line in filter(None, (result(run), hint(run), way_on(run))):
            say(line)


@contextmanager
def printing(out: Output, *, as_json: bool = False) -> Iterator[Printer]:
    with out.progress() as report:
        yield Printer(out, report, as_json=as_json)
