"""What widgets ask of the app. Each of these ends in a redraw, and bad input in a message."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from textual.message import Message
from textual.widget import Widget

from mnist_tui.runs.folder import RunFolder
from mnist_tui.ui.widgets.dialogs import Dialog


def send(widget: Widget, message: Message) -> None:
    """Have the app handle `message` at once. Posted, it would be overtaken by keys typed ahead."""
    getattr(widget.app, message.handler_name)(message)


@dataclass
class Attempt(Message):
    work: Callable[[], object] = lambda: None


@dataclass
class OpenDialog(Message):
    dialog: Dialog[Any]
    then: Callable[[Any], object]  # called with the answer, unless it is cancelled


@dataclass
class GoTo(Message):
    place: str  # "main", "inspector", or a view's name


@dataclass
class ResumeRun(Message):
    folder: RunFolder  # or a sweep's
