"""The lines around every screen: status above, and a message and the keys below."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.style import Style
from rich.text import Text

from mnist_tui.drawing.lines import Lines, fit, wrapped
from mnist_tui.drawing.palette import BOLD
from mnist_tui.runs.history import History
from mnist_tui.text.escaping import plain
from mnist_tui.text.figures import clock, percent, speed
from mnist_tui.ui.session.advice import Tone
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.form import SettingsForm
from mnist_tui.ui.session.live_run import LiveRun
from mnist_tui.ui.widgets.canvas import Canvas

TONES = {"training": "accent", "finished": "good", "diverged": "bad", "failed": "bad"}
STEADY_KEYS = ("help", "quit")  # these keep their place at the right
IDLE = {"train": ("",), "one_batch": ("", "Pause")}  # keys left out, by what space does just now
MOST_MESSAGE_LINES = 4


class StatusLine(Canvas):
    def __init__(self, browser: Browser, live: LiveRun, form: SettingsForm) -> None:
        super().__init__()
        self._browser = browser
        self._live = live
        self._form = form

    def state(self) -> object:
        run = self._browser.run
        is_starting = self._live.phase.is_starting
        revision = run.revision if run else None
        return revision, is_starting, self._form.settings.preset, self._browser.data

    def draw(self, width: int, height: int) -> Lines:
        palette = self.palette
        data = self._browser.data
        is_starting = self._live.phase.is_starting
        run = None if is_starting else self._browser.run
        if run:
            word: str = run.state
            tone: Style = getattr(palette, TONES.get(word, "warning"))
        else:
            word = "starting" if is_starting else "ready"
            tone = palette.accent
        status = Text.assemble((f" {word.upper()} ", tone + Style(reverse=True, bold=True)))
        if run:
            status.append_text(self._progress(run, width, tone))
            hardware = run.info.hardware
            details = [run.name, run.info.data.title, hardware.device, hardware.precision]
        else:
            details = [self._form.settings.preset]
            if data:
                details.append(data.about.title)

        room = width - status.cell_len - 2
        while len(details) > 1 and Text(" · ".join(details)).cell_len > room - 12:
            details.pop()
        name = Text(" ")
        if Text(details[0]).cell_len <= room - 12:
            name.append("mnist-tui  ", palette.accent + BOLD)
        name.append(plain(details[0]), BOLD)
        name.append("".join(f" · {detail}" for detail in details[1:]), palette.muted)
        return [fit(name, room).append(" ").append_text(status)]

    def _progress(self, run: History, width: int, tone: Style) -> Text:
        length = max(6, min(30, (width - 60) // 3))
        filled = round(length * run.step / run.total_steps)
        text = Text(f" epoch {run.epoch}/{run.settings.epochs} ")
        text.append("━" * filled, tone).append("─" * (length - filled), self.palette.faint)
        if run.state == "training" and run.seconds_left is not None:
            return text.append(
                f" {speed(run.images_per_second):>10} {clock(run.seconds_left)} left"
            )
        if run.state != "finished":
            text.append(f" step {run.step:,}")
        if run.preview or run.epochs:
            latest = run.preview or run.epochs[-1]
            text.append(f" test {percent(latest.test_accuracy)}", BOLD)
        if run.state == "finished":
            text.append(f" in {sum(row.seconds for row in run.epochs):,.1f} s")
        return text


class MessageLine(Canvas):
    def __init__(self, advice: Callable[[str | None], tuple[str, Tone]]) -> None:
        super().__init__()
        self._advice = advice

    def state(self) -> tuple[str, Tone]:
        return self._advice(self.screen.focused.name if self.screen.focused else None)

    def sync(self) -> None:
        text, _ = self.state()
        width, height = self.app.size
        needed = len(wrapped(text, width - 2)) if text else 0
        least = 1 if height > 24 else 0  # the shortest screen can't spare an empty line
        self.styles.height = min(MOST_MESSAGE_LINES, max(needed, least))
        super().sync()

    def draw(self, width: int, height: int) -> Lines:
        text, tone = self.state()
        return wrapped(text, width, getattr(self.palette, tone))


class ShownKey(NamedTuple):
    key: str  # as Textual names it
    shown: str
    label: str
    action: str


class KeyBar(Canvas):
    """The keys that work just now, as many as fit. They can be clicked too.

    Textual's Footer scrolls instead, which at 80 columns cuts a key in two and hides Help and Quit.
    """

    def __init__(self, space: Callable[[], str], first: Sequence[str] = ("train",)) -> None:
        super().__init__()
        self._space = space
        self._first = first

    def state(self) -> list[ShownKey]:
        keys: dict[str, ShownKey] = {}
        space = self._space()
        for binding in (each.binding for each in self.screen.active_bindings.values()):
            is_idle = space in IDLE.get(binding.action, ())
            if binding.show and not is_idle and binding.action not in keys:
                label = space if binding.action == "train" else binding.description
                shown = self.app.get_key_display(binding)
                keys[binding.action] = ShownKey(binding.key, shown, label, binding.action)
        first = [keys.pop(action) for action in self._first if action in keys]
        return [*first, *keys.values()]

    def draw(self, width: int, height: int) -> Lines:
        items = {
            action: Text.assemble(
                (f" {shown}", self.palette.accent + BOLD),
                f" {label} ",
                meta={"@click": f"app.simulate_key({key!r})"},
            )
            for key, shown, label, action in self.state()
        }
        steady = Text.assemble(*(items.pop(action) for action in STEADY_KEYS if action in items))
        line = Text()
        for item in items.values():
            if line.cell_len + item.cell_len + steady.cell_len > width:
                break
            line.append_text(item)
        return [fit(line, width - steady.cell_len).append_text(steady)]
