"""The settings form. Its fields come from settings.py."""

from pathlib import Path

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Input, Static

from mnist_tui.architectures import ARCHITECTURES
from mnist_tui.drawing.lines import Lines, fit
from mnist_tui.presets import PRESETS
from mnist_tui.rules import Choice, ChoiceOrPath
from mnist_tui.settings import DATASETS, SPECS
from mnist_tui.ui.canvas import Canvas, app_of
from mnist_tui.ui.dialogs import Choose, PathPrompt

ABOUT = {
    "preset": {name: preset.about for name, preset in PRESETS.items()},
    "model": {name: each.about for name, each in ARCHITECTURES.items()},
    "dataset": DATASETS,
}
YOUR_OWN = {
    "dataset": "IDX files, CSV, .npz, or folders of pictures.",
    "model": "A class or function in a Python file: file.py:Net.",
}


class ChoiceField(Canvas, can_focus=True):
    BINDINGS = [
        Binding("enter", "pick", "List"),
        Binding("right", "cycle(1)", "Change", key_display="←→"),
        Binding("left", "cycle(-1)", show=False),
    ]

    def __init__(self, setting: str, rule: Choice) -> None:
        super().__init__("field", setting)
        self._setting, self._rule = setting, rule

    @property
    def value(self) -> str:
        return self.bench.draft.texts[self._setting]

    def state(self) -> object:
        return self.value

    def draw(self, width: int, height: int) -> Lines:
        shown = self.value if self.value in self._rule.options else Path(self.value).name
        line = fit(shown, width - 1).append("▾", "" if self.has_focus else self.palette.muted)
        return [Text.assemble(line, style=self.palette.cursor if self.has_focus else "")]

    def on_click(self) -> None:
        self.action_pick()

    def action_cycle(self, by: int) -> None:
        options = list(self._rule.options)
        position = options.index(self.value) + by if self.value in options else 0
        self._set(options[position % len(options)])

    def action_pick(self) -> None:
        about = ABOUT.get(self._setting, {})
        options = {name: about.get(name, "") for name in self._rule.options}
        if isinstance(self._rule, ChoiceOrPath):
            options["your own…"] = YOUR_OWN[self._setting]

        def chosen(position: int) -> None:
            if position < len(self._rule.options):
                self._set(list(options)[position])
            else:
                typed = "" if self.value in options else self.value
                app_of(self).ask(PathPrompt(YOUR_OWN[self._setting], typed), self._set_path)

        app_of(self).ask(Choose(SPECS[self._setting].label, options, self.value), chosen)

    def _set(self, text: str) -> None:
        self.bench.draft.edit(self._setting, text)
        self.bench.read_form_data()

    def _set_path(self, text: str) -> None:
        self._set(text)
        if self._setting in self.bench.draft.errors:
            return
        if self._setting == "model":
            self.bench.agree(self.bench.draft.settings.model)  # the user has just named it
        else:
            self.bench.read_form_data(afresh=True)
            app_of(self).action_view("data")


class TextField(Input):
    BINDINGS = [Binding("enter", "screen.leave_form", show=False)]

    def __init__(self, setting: str, text: str) -> None:
        super().__init__(text, name=setting, classes="field", compact=True, max_length=200)
        self.cursor_blink = False  # a blinking cursor would keep an idle app busy

    def on_focus(self) -> None:
        self.call_later(app_of(self).sync)


class Form(VerticalScroll):
    BINDINGS = [
        Binding("down", "move(1)", "Field", key_display="↑↓"),
        Binding("up", "move(-1)", "Previous field", show=False),
        Binding("enter", "screen.edit", show=False),
    ]
    BORDER_TITLE = "Settings"

    def __init__(self, classes: str) -> None:
        super().__init__(classes=classes)
        self._rows: dict[str, tuple[Static, Widget]] = {}
        self._marks: dict[str, str] = {}
        self._shown_state: object = None
        self._revision = -1
        self._last = "preset"

    def compose(self) -> ComposeResult:
        draft = app_of(self).bench.draft
        for name, spec in SPECS.items():
            rule, text = spec.rule, draft.texts[name]
            field = ChoiceField(name, rule) if isinstance(rule, Choice) else TextField(name, text)
            self._rows[name] = Static(spec.label, classes="label"), field
            for widget in self._rows[name]:
                widget.display = spec.applies(draft.settings)
                yield widget

    def on_mount(self) -> None:
        app_of(self).canvases.add(self)
        self.sync()

    def on_focus(self) -> None:
        self.call_later(app_of(self).sync)

    def sync(self) -> None:
        bench = app_of(self).bench
        draft, errors = bench.draft, bench.form_errors
        edited = (
            draft.differences(bench.run.settings) if bench.run and not bench.is_starting else []
        )
        data = bench.form_data and bench.form_data.result
        state = draft.revision, draft.settings, errors, edited, data, bench.run
        if state == self._shown_state:
            return
        is_replaced, self._shown_state, self._revision = (
            draft.revision != self._revision,
            state,
            draft.revision,
        )
        for name, (label, field) in self._rows.items():
            label.display = field.display = SPECS[name].applies(draft.settings)
            mark = "✗" if name in errors else "•" if name in edited else ""
            if mark != self._marks.get(name, ""):
                self._marks[name] = mark
                label.update(f"{SPECS[name].label} {mark}", layout=False)
                label.set_class(mark == "✗", "wrong").set_class(mark == "•", "edited")
            if is_replaced and isinstance(field, TextField) and field.value != draft.texts[name]:
                with field.prevent(Input.Changed):
                    field.value, field.cursor_position = draft.texts[name], 0
        self.border_subtitle = self._parameters(
            len(data.about.classes) if data else len(bench.classes) or 10
        )

    def _parameters(self, classes: int) -> str:
        bench = app_of(self).bench
        if plan := bench.draft.settings.plan(classes):
            return f"{plan.parameters:,} parameters"
        if bench.run and bench.run.settings.model == bench.draft.settings.model:
            return f"{bench.run.info.parameters:,} parameters"
        return "counted at the start"

    @on(Input.Changed)
    def typed(self, event: Input.Changed) -> None:
        app, name = app_of(self), str(event.input.name)
        if event.input.value != app.bench.draft.texts[name]:
            app.attempt(lambda: app.bench.draft.edit(name, event.input.value))

    def enter(self, name: str | None = None) -> None:
        """Focus a field: the one named, or the one that had the focus last."""
        self._last = name or self._last
        field = self._rows[self._last][1]
        self.screen.set_focus(
            field if field.display else self._rows["preset"][1], scroll_visible=False
        )
        self.scroll_to_widget(field, animate=False)

    def action_move(self, by: int) -> None:
        names = [name for name, (_, field) in self._rows.items() if field.display]
        current = self.screen.focused.name if self.screen.focused else None
        self.enter(names[(names.index(current) + by) % len(names)] if current in names else None)
