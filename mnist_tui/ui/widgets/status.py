"""The right half of the header: which run is in view, and how it stands."""

from rich.style import Style
from rich.text import Text

from mnist_tui.drawing.chart import look_of
from mnist_tui.drawing.lines import Lines, abridged, fit
from mnist_tui.drawing.palette import BOLD
from mnist_tui.runs.history import History
from mnist_tui.text.escaping import plain
from mnist_tui.text.figures import clock, percent, speed
from mnist_tui.ui.session.session import Session
from mnist_tui.ui.widgets.canvas import Canvas

TONES = {"paused": "warning", "stopped": "warning", "finished": "good"}
TONES |= {"diverged": "bad", "failed": "bad"}
ROOMY = 60  # cells, from which the progress is written out


class StatusLine(Canvas):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._browser = session.browser
        self._live = session.live
        self._form = session.form
        self._sweep = session.sweep
        self._shown = session.shown

    @property
    def _name_style(self) -> Style:
        """Among several runs on the chart, the one in view is named in its line's colour."""
        charted = self._shown.charted
        run = self._run
        if run is None or len(charted) < 2 or self._sweep.is_charted:
            return BOLD
        _, style = look_of(self._shown.looks[charted.index(run)], self.palette)
        return style + BOLD

    @property
    def _run(self) -> History | None:
        return None if self._live.phase.is_starting else self._browser.run

    @property
    def _word(self) -> str:
        if self._sweep.is_charted:
            if self._sweep.is_training:
                return "sweeping"
            if self._sweep.problem:
                return "failed"
            return "paused" if self._sweep.is_paused else "finished"
        if run := self._run:
            return run.state
        if self._form.loader and not self._form.loader.is_done:
            return "reading"
        return "starting" if self._live.phase.is_starting else "ready"

    def state(self) -> object:
        revision = self._run.revision if self._run else None
        return (
            revision,
            self._word,
            self._form.settings.preset,
            self._browser.data,
            self._sweep.state,
        )

    def draw(self, width: int, height: int) -> Lines:
        tone: Style = getattr(self.palette, TONES.get(self._word, "accent"))
        status = Text.assemble((f" {self._word.upper()} ", tone + Style(reverse=True, bold=True)))
        details: list[str]
        if self._sweep.is_charted:
            sweep = self._sweep.shown
            status.append(f" {sweep.done}/{len(sweep.runs)} " if sweep else "", BOLD)
            name = sweep.name if sweep else "sweep"
            details = []
        elif run := self._run:
            status.append_text(self._progress(run, width, tone))
            hardware = run.info.hardware
            name, *details = run.name, run.info.data.title, hardware.device, hardware.precision
        else:
            data = self._browser.data
            name = self._form.settings.preset
            details = [data.about.title] if data else []

        room = width - status.cell_len - 2
        line = Text.assemble((plain(abridged(name, room)), self._name_style))
        for detail in details:
            if line.cell_len + Text(detail).cell_len + 3 < room:
                line.append(f" · {plain(detail)}", self.palette.muted)
        return [fit(line.append(" ").append_text(status), width, align="right")]

    def _progress(self, run: History, width: int, tone: Style) -> Text:
        epochs = f" {run.epoch}/{run.settings.epochs}"
        latest = run.preview or run.last
        accuracy = f" {percent(latest.test_accuracy)}" if latest else ""
        left = run.seconds_left if run.state == "training" else None
        if width < ROOMY:
            return Text(f"{epochs} {clock(left)}" if left is not None else accuracy or epochs, BOLD)

        length = max(4, min(30, (width - ROOMY) // 3))
        filled = round(length * run.step / run.total_steps)
        text = Text(f" epoch{epochs} ")
        text.append("━" * filled, tone).append("─" * (length - filled), self.palette.faint)
        if left is not None:
            return text.append(f" {speed(run.images_per_second):>10} {clock(left)} left ")
        if run.state != "finished":
            text.append(f" step {run.step:,}")
        if accuracy:
            text.append(f" test{accuracy}", BOLD)
        if run.state == "finished":
            text.append(f" in {sum(row.seconds for row in run.epochs):,.1f} s")
        return text.append(" ")
