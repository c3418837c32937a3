"""`predict` in the app: the user's own pictures, as the model sees them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from textual.binding import Binding

from mnist_tui.analysis.scores import READINGS, scores
from mnist_tui.arrays import Floats
from mnist_tui.data.samples import Sample, read_samples
from mnist_tui.drawing.bars import Bars, sample_card
from mnist_tui.drawing.lines import Lines, beside, centred, notice
from mnist_tui.errors import InputError
from mnist_tui.messages import Answer, Classify
from mnist_tui.runs.table import Column
from mnist_tui.ui.canvas import app_of
from mnist_tui.ui.dialogs import PathPrompt
from mnist_tui.ui.state.background import Background
from mnist_tui.ui.table import Table
from mnist_tui.wording import counted


class Body(Table[Sample]):
    BINDINGS = [
        Binding("o,enter", "open", "Open", tooltip="Open a picture or folder"),
        Binding("n,right", "move(1)", "Next"),
        Binding("p,left", "move(-1)", "Prev"),
    ]
    _reading: Background[list[Sample]] | None = None
    _answer: Answer | None = None
    _scores: dict[Sample, Floats] = {}

    def on_mount(self) -> None:
        self.set_interval(0.1, self.sync)  # pictures are read on a thread
        if self.bench.run:
            self.call_after_refresh(self.action_open)

    def on_unmount(self) -> None:
        self.bench.trainer.forget("files")
        if self._reading:
            self._reading.cancel()

    def action_open(self) -> None:
        if self.bench.run is None:
            raise InputError("there is no model yet: space starts training")
        framing = self.bench.run.info.data.framing

        def read(typed: str) -> None:
            self.on_unmount()
            self._reading = Background(
                lambda report: list(read_samples([Path(typed).expanduser()], framing, report))
            )
            self.cursor, self._answer, self._scores = 0, None, {}

        app_of(self).ask(PathPrompt("A picture, or a folder of them"), read)

    def rows(self) -> Sequence[Sample]:
        return (self._reading and self._reading.result) or []

    def state(self) -> object:
        run, reading = self.bench.run, self._reading

        def readable() -> list[Sample]:
            return [sample for sample in self.rows() if sample.image is not None]

        if run and any(sample.image is not None for sample in self.rows()):
            answer, is_current = self.bench.consult(
                "files",
                reading,
                lambda: Classify(np.array([sample.image for sample in readable()])),
            )
            if answer and is_current and answer is not self._answer:
                found = np.empty(0) if answer.problem else scores(answer.value, run.settings)
                self._answer, self._scores = answer, dict(zip(readable(), found, strict=False))
        return (
            run,
            reading and (reading, reading.progress, reading.is_done),
            self._answer,
            self.cursor,
        )

    def titles(self) -> tuple[str, str]:
        return "Your pictures, as the model sees them", counted(len(self.rows()), "image")

    def _found(self, sample: Sample) -> Floats | None:
        found = self._scores.get(sample)
        return found if found is not None and len(found) == len(self.bench.classes) else None

    def columns(self) -> list[Column[Sample]]:
        def name(sample: Sample) -> str:
            return f"row {sample.row}" if sample.row else sample.file.name

        def label(sample: Sample) -> str | None:
            if sample.image is None:
                return "unreadable" if sample.problem else "blank"
            found = self._found(sample)
            return None if found is None else self.bench.classes[found.argmax()]

        return [Column("file", 12, name, is_text=True), Column("predicted", 11, label)]

    def draw(self, width: int, height: int) -> Lines:
        reading, run = self._reading, self.bench.run
        if run is None:
            return self.say("There is no model yet: space starts training.")
        if reading is None or not self.rows():
            return self.say(
                (reading and (reading.problem or reading.progress))
                or "o opens a picture, or a folder of them."
            )
        listing = super().draw(min(44, width // 3), height)
        room, sample = width - listing[0].cell_len - 2, self.rows()[self.cursor]
        problem = sample.problem or (self._answer.problem if self._answer else "")
        if problem or sample.image is None:
            shown = notice(problem or "This picture is blank.", room, height, self.palette.warning)
        else:
            bars = Bars(self.bench.classes, self._found(sample), READINGS[run.settings.loss])
            shown = centred(
                sample_card(sample.image, bars, room, height, self.palette), room, height
            )
        return beside([listing, shown], gap=2)
