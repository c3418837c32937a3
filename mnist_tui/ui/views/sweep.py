"""A sweep: accuracy against its setting, beside its runs."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.binding import Binding

from mnist_tui.drawing.lines import Lines, beside, notice, wrapped
from mnist_tui.drawing.sweep import sweep_chart
from mnist_tui.drawing.tables import Column
from mnist_tui.runs.differences import short_text
from mnist_tui.runs.store import Summary
from mnist_tui.sweeps.picture import picture_of
from mnist_tui.sweeps.ranking import cautions, verdict
from mnist_tui.sweeps.record import Slot
from mnist_tui.text.figures import percent
from mnist_tui.ui.session.advice import in_fields
from mnist_tui.ui.session.shown_runs import ShownRuns
from mnist_tui.ui.session.sweep import ShownSweep
from mnist_tui.ui.widgets.messages import GoTo, send
from mnist_tui.ui.widgets.table import Table

HOW = (
    "Type several values in one field of the form, such as 0.003,0.01,0.03 for the Rate, "
    "and press space. Or open a sweep from the List."
)
MOST_REMARK_LINES = 5


class Row(NamedTuple):
    values: str
    slot: Slot
    run: Summary | None

    def accuracy(self, split: str) -> float | None:
        if self.run is None or self.run.state != "finished":
            return None
        return getattr(self.run.last, f"{split}_accuracy", None)


def _validation(row: Row) -> str:
    accuracy = row.accuracy("validation")
    if accuracy is None:
        return row.run.state if row.run else "waiting"
    return percent(accuracy)


class SweepView(Table[Row]):
    BINDINGS = [Binding("enter", "open", "Open run", tooltip="Show this run")]

    def __init__(self, sweep: ShownSweep, shown: ShownRuns) -> None:
        super().__init__()
        self._sweep = sweep
        self._shown_runs = shown

    def state(self) -> object:
        return self._sweep.state, self.cursor

    def titles(self) -> tuple[str, str]:
        if (sweep := self._sweep.shown) is None:
            return "Sweep", ""
        return f"Sweep · {sweep.name}", f"{sweep.done} of {len(sweep.runs)} runs done"

    def rows(self) -> Sequence[Row]:
        if (sweep := self._sweep.shown) is None:
            return []
        values = [
            " ".join(short_text(each.settings, name) for name in each.values)
            for each in sweep.combinations
        ]
        pairs = zip(sweep.record.slots, sweep.runs, strict=True)
        rows = [Row(values[slot.combination], slot, run) for slot, run in pairs]
        return sorted(rows, key=lambda row: row.slot.combination)

    def columns(self) -> list[Column[Row]]:
        assert self._sweep.shown
        varied = " ".join(self._sweep.shown.record.varied).replace("_", "-")
        return [
            Column(varied, 10, lambda row: row.values, need=9, is_text=True),
            Column("seed", 4, lambda row: row.slot.seed, need=7),
            Column("val acc", 8, _validation, need=8),
            Column("test acc", 8, lambda row: row.accuracy("test"), percent, need=6),
        ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open" or bool(self.rows() and self.rows()[self.cursor].run)

    def action_open(self) -> None:
        run = self.rows()[self.cursor].run
        assert run
        history = self._shown_runs.history_of(run.folder)
        self._sweep.is_charted = False
        self._shown_runs.pins = []
        self._shown_runs.view(history)
        send(self, GoTo("inspector"))

    def draw(self, width: int, height: int) -> Lines:
        palette = self.palette
        if (sweep := self._sweep.shown) is None:
            return self.say("Starting the sweep." if self._sweep.is_training else HOW)
        combinations = sweep.combinations
        remarks = []
        for caution in cautions(combinations):
            remarks += wrapped(caution, width, palette.warning)
        if sweep.state == "finished":
            remarks += wrapped(in_fields(verdict(combinations)), width, palette.accent)
        remarks = remarks[:MOST_REMARK_LINES]
        room = height - len(remarks)

        table = super().draw(max(33, min(50, width // 3)), room)
        size = width - table[0].cell_len - 2, room
        if any(each.results for each in combinations):
            picture = picture_of(combinations)
            row = self.rows()[self.cursor]
            accuracy = row.accuracy("validation")
            chosen = None if accuracy is None else (picture.places[row.slot.combination], accuracy)
            chart = sweep_chart(picture, size, palette, chosen)
        else:
            chart = notice("No run has finished yet.", *size, palette.muted)
        return [*beside([table, chart], gap=2), *remarks]
