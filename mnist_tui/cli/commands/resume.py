"""`mnist-tui resume`"""

from argparse import Namespace

from mnist_tui.cli.output import Output
from mnist_tui.cli.stored import find_run, whereabouts
from mnist_tui.cli.training import train_to_end
from mnist_tui.errors import InputError
from mnist_tui.runs import store
from mnist_tui.runs.folder import RunFolder
from mnist_tui.settings.definition import parse


def _choose(arguments: Namespace) -> RunFolder:
    if arguments.run:
        return store.find(arguments.run)
    if unfinished := store.latest_unfinished():
        return unfinished.folder
    if arguments.epochs:
        return store.find("latest")
    raise InputError("no run is unfinished; to extend a finished one, give --epochs")


def run(arguments: Namespace, out: Output) -> int:
    folder = find_run(_choose(arguments), arguments)
    where = whereabouts(folder.info().settings, arguments)
    changes = {"epochs": parse("epochs", arguments.epochs)} if arguments.epochs else {}
    from mnist_tui.training import launch  # late, so that bad input is refused at once

    with out.progress() as report:
        active = launch.resume(folder, where, changes, report)
    return train_to_end(active, changes, out, arguments.json)
