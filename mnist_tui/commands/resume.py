"""`mnist-tui resume`"""

import sys
from argparse import Namespace
from contextlib import redirect_stdout

from mnist_tui.commands.output import progress_bar
from mnist_tui.config import with_consent
from mnist_tui.errors import InputError
from mnist_tui.runs import store
from mnist_tui.runs.folder import RunFolder


def _choose(arguments: Namespace) -> RunFolder:
    if arguments.run:
        return store.find(arguments.run)
    if unfinished := store.latest_unfinished():
        return unfinished.folder
    if arguments.epochs:
        return store.find("latest")
    raise InputError("no run is unfinished; to extend a finished one, give --epochs")


def run(arguments: Namespace) -> int:
    folder = _choose(arguments)
    settings = with_consent(folder.info().settings, arguments.model)
    epochs = arguments.epochs and settings.changed({"epochs": arguments.epochs}).epochs

    from mnist_tui.commands.headless import train_to_end
    from mnist_tui.training import launch

    with progress_bar() as report, redirect_stdout(sys.stderr):
        loop = launch.resume(folder, settings.model, epochs or None, report)
    return train_to_end(loop, arguments.json, epochs or None)
