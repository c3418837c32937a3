"""The lines around every screen: status above, and a message and the keys below."""

from rich.style import Style
from rich.text import Text

from mnist_tui.drawing.lines import Lines, fit, wrapped
from mnist_tui.drawing.palette import BOLD
from mnist_tui.runs.history import History
from mnist_tui.ui.canvas import Canvas, app_of
from mnist_tui.ui.state.advice import Tone, advice
from mnist_tui.wording import clock, percent, plain, speed

TONES = {"training": "accent", "finished": "good", "diverged": "bad", "failed": "bad"}
FIRST_KEYS = ("train", "one_batch", "browse(1)", "browse(-1)", "mistakes", "edit", "new_run")
STEADY_KEYS = ("help", "quit")  # these keep their place at the right
MOST_MESSAGE_LINES = 4


class StatusLine(Canvas):
    def state(self) -> object:
        bench, run = self.bench, self.bench.run
        shown = run and (
            run,
            run.name,
            run.state,
            run.step,
            run.settings,
            run.preview and run.preview.step,
        )
        return shown, bench.is_starting, bench.draft.settings.preset, bench.data

    def draw(self, width: int, height: int) -> Lines:
        bench, palette = self.bench, self.palette
        run = None if bench.is_starting else bench.run
        word = run.state if run else "starting" if bench.is_starting else "ready"
        tone: Style = getattr(palette, TONES.get(word, "warning" if run else "accent"))
        status = Text.assemble((f" {word.upper()} ", tone + Style(reverse=True, bold=True)))
        if run:
            status.append_text(self._progress(run, width, tone))
            hardware = run.info.hardware
            details = [run.name, run.info.data.title, hardware.device, hardware.precision]
        else:
            details = [
                bench.draft.settings.preset,
                *([bench.data.about.title] if bench.data else []),
            ]

        room = width - status.cell_len - 2
        while len(details) > 1 and Text(" · ".join(details)).cell_len > room - 12:
            details.pop()
        name = Text(" ")
        if Text(details[0]).cell_len <= room - 12:
            name.append("mnist-tui  ", palette.accent + BOLD)
        name.append(plain(details[0]), BOLD).append(
            "".join(f" · {d}" for d in details[1:]), palette.muted
        )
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
        latest = run.preview or (run.epochs[-1] if run.epochs else None)
        if latest:
            text.append(f" test {percent(latest.test_accuracy)}", BOLD)
        if run.state == "finished":
            text.append(f" in {sum(row.seconds for row in run.epochs):,.1f} s")
        return text


class MessageLine(Canvas):
    _message: tuple[str, Tone] = ("", "muted")

    def state(self) -> object:
        focused = self.screen.focused
        self._message = advice(self.bench, focused.name if focused else None)
        width, height = self.app.size
        needed = len(wrapped(self._message[0], width - 2)) if self._message[0] else 0
        self.styles.height = min(MOST_MESSAGE_LINES, max(needed, height > 24))
        return self._message

    def draw(self, width: int, height: int) -> Lines:
        text, tone = self._message
        return wrapped(text, width, getattr(self.palette, tone))


class KeyBar(Canvas):
    """The keys that work just now, as many as fit. They can be clicked too."""

    def _keys(self) -> list[tuple[str, str, str, str]]:
        trainer, run = self.bench.trainer, self.bench.run
        if trainer.is_busy or self.bench.is_starting:
            toggle = "Pause" if trainer.wants_training else "Continue"
        else:
            toggle = "Resume" if run and run.state == "stopped" else "Start"
        keys: dict[str, tuple[str, str, str, str]] = {}
        for binding in (each.binding for each in self.screen.active_bindings.values()):
            if binding.show and binding.action not in keys:
                label = toggle if binding.action == "train" else binding.description
                keys[binding.action] = (
                    binding.key,
                    self.app.get_key_display(binding),
                    label,
                    binding.action,
                )
        first = FIRST_KEYS if self.screen is app_of(self).main else FIRST_KEYS[:1]
        return [*(keys.pop(action) for action in first if action in keys), *keys.values()]

    def state(self) -> object:
        return self._keys()

    def draw(self, width: int, height: int) -> Lines:
        items = {
            action: Text.assemble(
                (f" {shown}", self.palette.accent + BOLD),
                f" {label} ",
                meta={"@click": f"app.simulate_key({key!r})"},
            )
            for key, shown, label, action in self._keys()
        }
        steady = Text.assemble(*(items.pop(action) for action in STEADY_KEYS if action in items))
        line = Text()
        for item in items.values():
            if line.cell_len + item.cell_len + steady.cell_len > width:
                break
            line.append_text(item)
        return [fit(line, width - steady.cell_len).append_text(steady)]
