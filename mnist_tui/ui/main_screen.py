"""The main screen: four panes, arranged to suit the terminal."""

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

# Each arrangement's least width and height, and the order in which its grid is filled.
# Textual's breakpoints only set classes, and its CSS can't put panes in another order.
ARRANGEMENTS: dict[str, tuple[int, int, tuple[type[Widget], ...]]] = {
    "huge": (164, 52, (SettingsPane, Chart, Inspector, Epochs)),
    "large": (140, 43, (SettingsPane, Chart, Inspector, Epochs)),
    "wide": (114, 31, (SettingsPane, Chart, Inspector, Epochs)),
    "narrow": (0, 0, (Chart, Inspector, SettingsPane, Epochs)),
}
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

    def _arrangement(self) -> str:
        width, height = self.app.size
        return next(name for name, (w, h, _) in ARRANGEMENTS.items() if width >= w and height >= h)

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
        in_order = sorted(panes, key=lambda pane: ARRANGEMENTS[arrangement][2].index(type(pane)))
        self._panes = Container(*in_order, id="panes", classes=arrangement)
        yield StatusLine(browser, live, form)
        self._message = MessageLine(partial(advice, session))
        yield TabRow(gives_way=self._is_crowded)
        yield self._panes
        yield self._message
        yield KeyBar(lambda: session.space, FIRST_KEYS)

    def _is_crowded(self) -> bool:
        """On a short screen, a message about a run takes the place of the tabs."""
        has_run = self._session.shown.viewed is not None
        return has_run and self.app.size.height < 26 and bool(self._message.state()[0])

    def on_resize(self) -> None:
        name = self._arrangement()
        if not self._panes.has_class(name):
            self._panes.remove_class(*ARRANGEMENTS).add_class(name)
            self._panes.sort_children(key=lambda pane: ARRANGEMENTS[name][2].index(type(pane)))

    @property
    def _pane(self) -> Widget:
        holders = self.focused.ancestors_with_self if self.focused else []
        return next((p for p in self._panes.children if p in holders), self.query_one(Inspector))

    @property
    def _is_editing(self) -> bool:
        return self.focused is not None and self.focused.has_class("field")

    def _turn_to(self, pane: Widget, is_zoomed: bool) -> None:
        self._panes.set_class(is_zoomed, "zoomed")
        for each in self._panes.children:
            each.display = each is pane or not is_zoomed
        if pane is not self._pane or self.focused is None:
            self.set_focus(pane, scroll_visible=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "leave_form":
            return self._is_editing or self._panes.has_class("zoomed")
        return action != "edit" or not self._is_editing

    def action_next_pane(self, by: int) -> None:
        panes = list(self._panes.children)
        following = panes[(panes.index(self._pane) + by) % len(panes)]
        self._turn_to(following, self._panes.has_class("zoomed"))

    def action_zoom(self) -> None:
        self._turn_to(self._pane, not self._panes.has_class("zoomed"))

    def action_edit(self) -> None:
        form = self.query_one(SettingsPane)
        self._turn_to(form, self._panes.has_class("zoomed") and self._pane is form)
        form.enter()

    def action_leave_form(self) -> None:
        self._turn_to(self.query_one(Inspector) if self._is_editing else self._pane, False)

    def show_inspector(self) -> None:
        self._turn_to(self.query_one(Inspector), False)
