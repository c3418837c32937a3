"""`mnist-tui resume`"""

from argparse import Namespace

from mnist_tui.cli.commands import sweep
from mnist_tui.cli.output import Output
from mnist_tui.cli.printer import printing
from mnist_tui.cli.run_arguments import named_run
from mnist_tui.errors import InputError
from mnist_tui.runs import store
from mnist_tui.sweeps.record import find, is_sweep


def _default(arguments: Namespace) -> str:
    if unfinished := store.latest_unfinished(store.summaries()):
        return str(unfinished.folder.path)
    if arguments.epochs:
        return "latest"
    raise InputError("no run is unfinished; to extend a finished one, give --epochs")


def run(arguments: Namespace, out: Output) -> int:
    if arguments.run and is_sweep(folder := find(arguments.run)):
        return sweep.resume(folder, arguments, out)
    with printing(out, as_json=arguments.json) as printer:
        stored = named_run(arguments.run or _default(arguments), arguments, printer)
        stored.resume(arguments.epochs, device=arguments.device)
    return printer.status
