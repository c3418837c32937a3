"""`mnist-tui open`"""

from argparse import Namespace

from mnist_tui.commands.app import show
from mnist_tui.config import with_consent
from mnist_tui.runs.history import open_history
from mnist_tui.runs.store import find
from mnist_tui.ui.state.bench import Bench


def run(arguments: Namespace) -> int:
    history = open_history(find(arguments.run))
    bench = Bench(history.settings.changed({"name": ""}), history)
    if arguments.model:
        bench.agree(history.settings.model, with_consent(history.settings, arguments.model).model)
    return show(bench)
