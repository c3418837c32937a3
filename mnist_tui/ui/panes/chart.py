"""The live loss chart."""

from mnist_tui.drawing.lines import Lines, first_that_fits
from mnist_tui.drawing.loss_chart import loss_chart
from mnist_tui.ui.canvas import Canvas


class Chart(Canvas, can_focus=True):
    least = (16, 5)

    def state(self) -> object:
        runs = filter(None, (self.bench.run, *self.bench.shown_pins))
        return (
            self.bench.is_log,
            self.bench.is_starting,
            [
                (
                    run,
                    run.name,
                    run.state,
                    run.step,
                    len(run.epochs),
                    len(run.changes),
                    run.preview and run.preview.step,
                )
                for run in runs
            ],
        )

    def titles(self) -> tuple[str, str]:
        legend = ("⠪ batch  ─ smoothed  ● test · by epoch", "─ train ● test · epochs")
        return "Loss · log" if self.bench.is_log else "Loss", first_that_fits(
            self.size.width - 4, *legend
        )

    def draw(self, width: int, height: int) -> Lines:
        bench = self.bench
        if not any(run and run.step for run in (bench.run, *bench.shown_pins)):
            is_idle = not (bench.is_starting or bench.trainer.is_busy)
            return self.say("Press space to train." if is_idle else "Waiting for the first batch.")
        return loss_chart(bench.run, bench.shown_pins, (width, height), bench.is_log, self.palette)
