"""The screen that holds a view."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen

from mnist_tui.settings.definition import Settings
from mnist_tui.ui.session.session import Session
from mnist_tui.ui.views.registry import VIEWS
from mnist_tui.ui.views.tabs import ViewRow, header
from mnist_tui.ui.widgets.bars import KeyBar
from mnist_tui.ui.widgets.canvas import Canvas
from mnist_tui.ui.widgets.dialogs import HEIGHT, WIDTH
from mnist_tui.ui.widgets.messages import Attempt


class ViewScreen(Screen[None]):
    AUTO_FOCUS = ".view"
    BINDINGS = [
        Binding("a", "allow", "Allow", tooltip="Allow the model's code to run"),
        Binding("tab", "app.next_view(1)", "Next view"),
        Binding("shift+tab", "app.next_view(-1)", show=False),
        Binding("escape", "app.close_view", "Back", tooltip="Back"),
    ]

    def __init__(self, name: str, body: Canvas, session: Session) -> None:
        super().__init__(name)
        self.body = body
        self._entry = VIEWS.get(name)  # help has none
        self._session = session
        body.can_focus = True
        body.least = (WIDTH - 2, HEIGHT - 5)  # the smallest screen, less the bars and the border
        body.add_class("pane", "view")

    def compose(self) -> ComposeResult:
        session = self._session
        yield header(session, self._entry.tab if self._entry else "")
        if self._entry:
            yield ViewRow(str(self.name))
        yield self.body
        yield KeyBar(
            session, ("allow", "train", "one_batch") if self.name == "step" else ("allow", "train")
        )

    def on_mount(self) -> None:
        self.post_message(Attempt())  # the view may have a question for the model

    @property
    def _settings(self) -> Settings | None:
        """Those that name the model which this view runs."""
        run = self._session.shown.viewed
        whose = self._entry.runs_model if self._entry else ""
        if whose == "form":
            return self._session.form.settings
        return run.settings if run and whose == "viewed" else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "allow":
            return bool(self._settings and not self._session.consent.given_for(self._settings))
        return True

    def action_allow(self) -> None:
        if self._settings:
            self._session.consent.model_of(self._settings)  # which has the app ask
