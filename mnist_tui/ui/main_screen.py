"""The main screen: four panes, arranged to suit the terminal."""

from dataclasses import dataclass
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.screen import Screen
from textual.widget import Widget

from mnist_tui.ui.panes.chart import Chart
from mnist_tui.ui.panes.epochs import Epochs
from mnist_tui.ui.panes.inspector import Inspector
from mnist_tui.ui.panes.settings import SettingsPane
from mnist_tui.ui.session.advice import advice
from mnist_tui.ui.session.session import Session
from mnist_tui.ui.views.tabs import TabRow
from mnist_tui.ui.widgets.bars import KeyBar, MessageLine, StatusLine


@dataclass(frozen=True)
class Arrangement:
    """Textual's breakpoints only set classes, and its CSS can't put panes in another order."""

    name: str  # its class in app.tcss
    least_width: int
    least_height: int
    order: tuple[type[Widget], ...]  # in which the panes fill its grid

    def place_of(self, pane: Widget) -> int:
        return self.order.index(type(pane))


ARRANGEMENTS = (
    Arrangement("huge", 164, 52, (SettingsPane, Chart, Inspector, Epochs)),
    Arrangement("large", 140, 43, (SettingsPane, Chart, Inspector, Epochs)),
    Arrangement("wide", 114, 31, (SettingsPane, Chart, Inspector, Epochs)),
    Arrangement("narrow", 0, 0, (Chart, Inspector, SettingsPane, Epochs)),
)
FIRST_KEYS = ("train", "one_batch", "browse(1)", "mistakes", "evidence", "edit", "new_run")


class MainScreen(Screen[None]):
    AUTO_FOCUS = "Inspector"
    BINDINGS = [
        Binding("escape", "leave_form", "Back", tooltip="Leave the form, or the zoom"),
        Binding("e", "edit", "Edit", tooltip="Edit the settings"),
        Binding("tab", "next_pane(1)", "Next pane", show=False, tooltip="Go to the next pane"),
        Binding("shift+tab", "next_pane(-1)", show=False),
        Binding("z", "zoom", "Zoom", tooltip="Zoom the focused pane"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def _arrangement(self) -> Arrangement:
        """The largest that fits the terminal."""
        width, height = self.app.size
        return next(
            each
            for each in ARRANGEMENTS
            if width >= each.least_width and height >= each.least_height
        )

    def compose(self) -> ComposeResult:
        session = self._session
        arrangement = self._arrangement()
        browser = session.browser
        live = session.live
        form = session.form
        panes = (
            SettingsPane(form, session.consent, browser, live),
            Chart(session.shown, live),
            Inspector(browser, session.queries),
            Epochs(browser, form),
        )
        in_order = sorted(panes, key=arrangement.place_of)
        self._panes = Container(*in_order, id="panes", classes=arrangement.name)
        yield StatusLine(browser, live, form)
        self._message = MessageLine(partial(advice, session))
        yield TabRow(is_hidden=self._is_crowded)
        yield self._panes
        yield self._message
        yield KeyBar(lambda: session.space, FIRST_KEYS)

    def _is_crowded(self) -> bool:
        """On a short screen, a message about a run takes the place of the tabs."""
        has_run = self._session.shown.viewed is not None
        message, _ = self._message.state()
        return has_run and self.app.size.height < 26 and bool(message)

    def on_resize(self) -> None:
        arrangement = self._arrangement()
        if not self._panes.has_class(arrangement.name):
            self._panes.remove_class(*(each.name for each in ARRANGEMENTS))
            self._panes.add_class(arrangement.name)
            self._panes.sort_children(key=arrangement.place_of)

    @property
    def _pane(self) -> Widget:
        """The one that has the focus, or else the inspector."""
        holders = self.focused.ancestors_with_self if self.focused else []
        for pane in self._panes.children:
            if pane in holders:
                return pane
        return self.query_one(Inspector)

    @property
    def _is_zoomed(self) -> bool:
        return self._panes.has_class("zoomed")

    @property
    def _is_editing(self) -> bool:
        return self.focused is not None and self.focused.has_class("field")

    def _turn_to(self, pane: Widget, *, is_zoomed: bool) -> None:
        self._panes.set_class(is_zoomed, "zoomed")
        for each in self._panes.children:
            each.display = each is pane or not is_zoomed
        if pane is not self._pane or self.focused is None:
            self.set_focus(pane, scroll_visible=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "leave_form":
            return self._is_editing or self._is_zoomed
        return action != "edit" or not self._is_editing

    def action_next_pane(self, by: int) -> None:
        panes = list(self._panes.children)
        following = panes[(panes.index(self._pane) + by) % len(panes)]
        self._turn_to(following, is_zoomed=self._is_zoomed)

    def action_zoom(self) -> None:
        self._turn_to(self._pane, is_zoomed=not self._is_zoomed)

    def action_edit(self) -> None:
        form = self.query_one(SettingsPane)
        self._turn_to(form, is_zoomed=self._is_zoomed and self._pane is form)
        form.enter()

    def action_leave_form(self) -> None:
        pane = self.query_one(Inspector) if self._is_editing else self._pane
        self._turn_to(pane, is_zoomed=False)

    def show_inspector(self) -> None:
        self._turn_to(self.query_one(Inspector), is_zoomed=False)
