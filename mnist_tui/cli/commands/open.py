"""`mnist-tui open`"""

from argparse import Namespace

from mnist_tui.cli.commands.app import show
from mnist_tui.cli.output import Output
from mnist_tui.runs.history import open_history
from mnist_tui.runs.store import find
from mnist_tui.settings.config import with_consent
from mnist_tui.ui.session.session import Session
from mnist_tui.worker.client import WorkerProcess


def run(arguments: Namespace, out: Output) -> int:
    history = open_history(find(arguments.run))
    session = Session(WorkerProcess(), history.settings.changed({"name": ""}), history)
    if arguments.model:
        found_at = with_consent(history.settings, arguments.model).model
        session.consent.give(history.settings.model, found_at)
    return show(session, out)
