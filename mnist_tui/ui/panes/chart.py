"""The live chart."""

from rich.text import Text

from mnist_tui.drawing.chart import chart, chart_key
from mnist_tui.drawing.lines import Lines, first_that_fits
from mnist_tui.ui.session.live_run import LiveRun
from mnist_tui.ui.session.shown_runs import ShownRuns
from mnist_tui.ui.widgets.canvas import Canvas


class Chart(Canvas, can_focus=True):
    least = (16, 5)

    def __init__(self, shown: ShownRuns, live: LiveRun) -> None:
        super().__init__("pane")
        self._shown = shown
        self._live = live

    def state(self) -> object:
        runs = filter(None, (self._shown.viewed, *self._shown.other_pins))
        return self._shown.scale, self._live.phase.is_busy, [run.revision for run in runs]

    def titles(self) -> tuple[str, Text]:
        scale = self._shown.scale
        width = self.size.width - 4
        runs = [run for run in (*self._shown.other_pins, self._shown.viewed) if run]
        title = first_that_fits(width, f"{scale} (y: {scale.other_measure})", str(scale))
        return title, chart_key(runs, scale, width, self.palette)

    def draw(self, width: int, height: int) -> Lines:
        run = self._shown.viewed
        pins = self._shown.other_pins
        if not any(each and each.step for each in (run, *pins)):
            is_busy = self._live.phase.is_busy
            return self.say("Waiting for the first batch." if is_busy else "Press space to train.")
        return chart(run, pins, (width, height), self._shown.scale, self.palette)
