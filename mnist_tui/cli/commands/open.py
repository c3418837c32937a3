"""`mnist-tui open`"""

from argparse import Namespace

from mnist_tui.cli.commands.app import show
from mnist_tui.cli.output import Output
from mnist_tui.runs.history import open_history
from mnist_tui.runs.store import find


def run(arguments: Namespace, out: Output) -> int:
    history = open_history(find(arguments.run))
    return show(history.settings.changed({"name": ""}), history, arguments, out)
