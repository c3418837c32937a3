"""`mnist-tui open`"""

from argparse import Namespace

from mnist_tui.cli.commands.app import show
from mnist_tui.cli.output import Output
from mnist_tui.runs.history import open_history
from mnist_tui.sweeps.record import Sweep, find, is_sweep


def run(arguments: Namespace, out: Output) -> int:
    folder = find(arguments.run)
    if is_sweep(folder):
        sweep = Sweep.open(folder)
        return show(sweep.combinations[0].settings.changed({"name": ""}), sweep, arguments, out)
    history = open_history(folder)
    return show(history.settings.changed({"name": ""}), history, arguments, out)
