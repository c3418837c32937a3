"""The live loss chart."""

from mnist_tui.drawing.lines import Lines, first_that_fits
from mnist_tui.drawing.loss_chart import loss_chart
from mnist_tui.ui.session.live_run import LiveRun
from mnist_tui.ui.session.shown_runs import ShownRuns
from mnist_tui.ui.widgets.canvas import Canvas


class Chart(Canvas, can_focus=True):
    least = (16, 5)
    is_log = False

    def __init__(self, shown: ShownRuns, live: LiveRun) -> None:
        super().__init__("pane")
        self._shown, self._live = shown, live

    def state(self) -> object:
        runs = filter(None, (self._shown.viewed, *self._shown.other_pins))
        return self.is_log, self._live.phase.is_busy, [run.revision for run in runs]

    def titles(self) -> tuple[str, str]:
        legend = ("⠪ batch  ─ smoothed  ● test · by epoch", "─ train ● test · epochs")
        title = "Loss · log" if self.is_log else "Loss"
        return title, first_that_fits(self.size.width - 4, *legend)

    def draw(self, width: int, height: int) -> Lines:
        run, pins = self._shown.viewed, self._shown.other_pins
        if not any(each and each.step for each in (run, *pins)):
            is_busy = self._live.phase.is_busy
            return self.say("Waiting for the first batch." if is_busy else "Press space to train.")
        return loss_chart(run, pins, (width, height), self.is_log, self.palette)
