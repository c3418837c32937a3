"""The app: it polls the bench, redraws what has changed, and opens views and dialogs."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, Protocol, TypeVar

from textual import events
from textual.actions import ActionParseResult
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.geometry import Size
from textual.screen import Screen

from mnist_tui.drawing.palette import Palette, colours_of
from mnist_tui.errors import InputError
from mnist_tui.signals import STOP_SIGNALS
from mnist_tui.ui import themes, too_small
from mnist_tui.ui.actions import Actions
from mnist_tui.ui.canvas import Canvas
from mnist_tui.ui.dialogs import Confirm, Dialog
from mnist_tui.ui.keys import GROUPS, documented
from mnist_tui.ui.main_screen import MainScreen
from mnist_tui.ui.state.background import Background
from mnist_tui.ui.state.bench import Bench, ConsentNeededError
from mnist_tui.ui.views import VIEWS
from mnist_tui.ui.views.help import Help
from mnist_tui.ui.views.screen import ViewScreen
from mnist_tui.wording import plain

T = TypeVar("T")
POLL_SECONDS = 0.025


class Synced(Protocol):
    @property
    def screen(self) -> Screen[Any]: ...

    @property
    def is_attached(self) -> bool: ...

    def sync(self) -> None: ...


class MnistApp(Actions, App[None]):
    TITLE = "mnist-tui"
    CSS_PATH = "app.tcss"
    ALLOW_SELECT = False
    BINDINGS = [
        *(binding for group in GROUPS.values() for binding in group),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(self, bench: Bench, start: bool = False) -> None:
        # Without this, Textual greys an ANSI theme into black on black under NO_COLOR.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.bench = bench
        self.canvases: set[Synced] = set()
        self.main = MainScreen()
        self._starts_at_once = start
        self._has_objected = False  # the message goes with the next key
        self._colours = 2 if self.no_color else colours_of(self.console)
        self._palettes: dict[str, Palette] = {}
        self.animation_level = "none"
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        chosen = themes.remembered()
        self.theme = chosen if chosen in self.available_themes else themes.DARK.name
        if self._colours < 256 and not self.current_theme.ansi:
            self.theme = themes.FEW_COLOURS
        self._remembered_theme = self.theme

    @property
    def palette(self) -> Palette:
        if self.theme not in self._palettes:
            variables = self.current_theme.to_color_system().generate()
            self._palettes[self.theme] = themes.palette_of(
                self.current_theme, variables, self._colours
            )
        return self._palettes[self.theme]

    def get_default_screen(self) -> Screen[None]:
        if self.bench.source:
            self.bench.source.wait(0.3)  # so that the first frame has an image
        self.bench.poll()
        return self.main

    def on_mount(self) -> None:
        with suppress(NotImplementedError):  # as on Windows
            for number in STOP_SIGNALS:
                asyncio.get_running_loop().add_signal_handler(
                    number, partial(self.exit, return_code=130)
                )
        self.theme_changed_signal.subscribe(self, lambda theme: self._theme_changed())
        self.screen_change_signal.subscribe(
            self, lambda screen: self.call_later(self._screen_changed)
        )
        self.set_interval(POLL_SECONDS, self._poll)
        self.call_after_refresh(self._after_first_frame)

    def _after_first_frame(self) -> None:
        self.bench.warm_up()
        Background(lambda report: import_module("plotext"))  # now, rather than while training
        if self._starts_at_once:
            self.attempt(self.bench.start)

    def _theme_changed(self) -> None:
        if self.theme != self._remembered_theme:
            self._remembered_theme = self.theme
            themes.remember(self.theme)
        self.sync()

    def _poll(self) -> None:
        if self.bench.poll():
            self._redraw()

    def sync(self) -> None:
        self.bench.poll()
        self._redraw()

    def _redraw(self) -> None:
        for canvas in list(self.canvases) if self.is_running else []:
            if canvas.is_attached and canvas.screen.is_current:
                canvas.sync()

    def on_resize(self, event: events.Resize) -> None:
        self._mind_size(event.size)

    def _screen_changed(self) -> None:
        self._mind_size(self.size)
        self.sync()

    def _mind_size(self, size: Size) -> None:
        is_small = not too_small.fits(size)
        is_shown = isinstance(self.screen, too_small.TooSmall)
        if is_small and not is_shown:
            self.push_screen(too_small.TooSmall())
        elif is_shown and not is_small:
            self.pop_screen()

    # Every action ends in a redraw, and bad input in a message.

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        if self._has_objected:
            self._has_objected = False
            self.clear_notifications()
        try:
            return await super().run_action(action, default_namespace, namespaces)
        except (InputError, ConsentNeededError) as error:
            self._object(error, lambda: self.call_later(self.run_action, action, default_namespace))
            return True
        finally:
            self.sync()

    def attempt(self, work: Callable[[], object]) -> None:
        try:
            work()
        except (InputError, ConsentNeededError) as error:
            self._object(error, work)
        self.sync()

    def _object(self, error: Exception, retry: Callable[[], object]) -> None:
        if isinstance(error, ConsentNeededError):

            def agree(confirmed: bool) -> None:
                self.bench.agree(error.model)
                retry()

            question = f"This model is Python code, and can do whatever you can: {error.model}"
            self.ask(Confirm("Run this code?", question), agree)
        else:
            self._has_objected = True
            self.notify(plain(str(error)), severity="warning", markup=False, timeout=4)

    def ask(self, dialog: Dialog[T], then: Callable[[T], object]) -> None:
        def answered(answer: T | None) -> None:
            self.attempt(lambda: None if answer is None else then(answer))

        self.push_screen(dialog, answered)

    # Views

    def open_view(self, name: str, body: Canvas) -> None:
        if name != "help":
            self.action_close_view(every=True)
        self.push_screen(ViewScreen(name, body))

    def action_view(self, name: str) -> None:
        if self.screen.name == name:
            self.action_close_view()
            return
        if VIEWS[name].runs_model and self.bench.run:
            self.bench.agreed_model(self.bench.run.settings)
        self.open_view(name, import_module(f"mnist_tui.ui.views.{name}").Body())

    def action_close_view(self, every: bool = False) -> None:
        while isinstance(self.screen, ViewScreen):
            self.pop_screen()
            if not every:
                break

    def show_inspector(self) -> None:
        self.action_close_view(every=True)
        self.main.show_inspector()

    def _local_keys(self, screen: Screen[Any]) -> list[BindingType]:
        return [*(screen.body.BINDINGS if isinstance(screen, ViewScreen) else []), *screen.BINDINGS]

    def action_help(self) -> None:
        if self.screen.name == "help":
            self.action_close_view()
        else:
            here = "This view" if isinstance(self.screen, ViewScreen) else "Panes"
            self.open_view("help", Help({here: self._local_keys(self.screen), **GROUPS}))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        owners: list[tuple[DOMNode, Iterable[BindingType]]] = [
            (screen, screen.BINDINGS),
            (self, self.BINDINGS),
        ]
        if isinstance(screen, ViewScreen):
            owners.insert(0, (screen.body, screen.body.BINDINGS))
        yield SystemCommand("Theme", "Choose the colours", self.action_change_theme)
        for owner, bindings in owners:
            for keys, binding in documented(self, bindings):
                if binding.action != "command_palette":
                    run = partial(self.run_action, binding.action, owner)
                    yield SystemCommand(binding.tooltip, f"key: {keys}".replace("[", r"\["), run)
