"""The lines at the foot of the screen: a message, and the keys."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text

from mnist_tui.drawing.lines import Lines, abridged, fit, wrapped
from mnist_tui.drawing.palette import BOLD
from mnist_tui.text.escaping import plain
from mnist_tui.ui.session.advice import Tone
from mnist_tui.ui.session.session import Session
from mnist_tui.ui.widgets.canvas import Canvas

STEADY_KEYS = ("help", "quit")  # these keep their place at the right
LAST_KEYS = ("edit", "new_run", "browse(-1)")  # unless a screen puts them first
WHILE_FIXING = ("decide('keep')", "relabel", "decide('drop')", "undo", "train_corrected")
IDLE = {
    "train": ("",),
    "one_batch": ("", "Pause", "Sweep"),
}  # keys left out, by what space does just now
MOST_MESSAGE_LINES = 4


class MessageLine(Canvas):
    def __init__(self, advice: Callable[[str | None], tuple[str, Tone]]) -> None:
        super().__init__()
        self._advice = advice

    def state(self) -> tuple[str, Tone]:
        return self._advice(self.screen.focused.name if self.screen.focused else None)

    def sync(self) -> None:
        text, _ = self.state()
        needed = len(wrapped(text, self.app.size.width - 2))
        self.styles.height = min(MOST_MESSAGE_LINES, needed)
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

    def __init__(self, session: Session, first: Sequence[str] = ("train",)) -> None:
        super().__init__()
        self._session = session
        self._first = first

    def state(self) -> list[ShownKey]:
        session = self._session
        labels: dict[str, str] = {"train": session.space}
        first = self._first
        if session.review.suggestion:
            labels["relabel"] = f"Label {abridged(plain(session.review.suggestion), 12)}"
        if session.browser.is_auditing or session.review.news:
            first = (*WHILE_FIXING, *first)

        keys: dict[str, ShownKey] = {}
        for _, binding, is_enabled, _ in self.screen.active_bindings.values():
            action = binding.action
            is_idle = session.space in IDLE.get(action, ())
            if binding.show and is_enabled and not is_idle and action not in keys:
                label = labels.get(action, binding.description)
                keys[action] = ShownKey(
                    binding.key, self.app.get_key_display(binding), label, action
                )
        leading = [keys.pop(action) for action in first if action in keys]
        return [*leading, *sorted(keys.values(), key=lambda each: each.action in LAST_KEYS)]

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
