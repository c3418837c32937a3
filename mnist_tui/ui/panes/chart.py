"""The live chart."""

from mnist_tui.drawing.chart import chart, chart_caption, chart_title
from mnist_tui.drawing.lines import Lines
from mnist_tui.ui.session.live_run import LiveRun
from mnist_tui.ui.session.shown_runs import ShownRuns
from mnist_tui.ui.session.sweep import ShownSweep
from mnist_tui.ui.widgets.canvas import Canvas


class Chart(Canvas, can_focus=True):
    least = (16, 5)

    def __init__(self, shown: ShownRuns, live: LiveRun, sweep: ShownSweep) -> None:
        super().__init__("pane")
        self._shown = shown
        self._live = live
        self._sweep = sweep

    @property
    def _is_busy(self) -> bool:
        return self._live.phase.is_busy or self._sweep.is_training

    def state(self) -> object:
        revisions = [run.revision for run in self._shown.charted]
        return self._shown.scale, self._is_busy, revisions

    def titles(self) -> tuple[str, str]:
        runs = self._shown.charted
        scale = self._shown.scale
        has_begun = any(run.step for run in runs)
        return chart_title(runs, scale), chart_caption(runs, scale) if has_begun else ""

    def draw(self, width: int, height: int) -> Lines:
        runs = self._shown.charted
        if not any(run.step for run in runs):
            is_busy = self._is_busy
            return self.say("Waiting for the first batch." if is_busy else "Press space to train.")
        return chart(runs, (width, height), self._shown.scale, self.palette, self._shown.looks)
