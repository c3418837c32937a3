"""`mnist-tui export`"""

from argparse import Namespace

from mnist_tui.api.run import open_run
from mnist_tui.cli.output import Output, say
from mnist_tui.cli.printer import printing
from mnist_tui.cli.run_arguments import named_run
from mnist_tui.errors import InputError
from mnist_tui.sweeps.record import Sweep, find, is_sweep


def run(arguments: Namespace, out: Output) -> int:
    """A sweep is exported with its best run."""
    folder = find(arguments.run)
    sweep = Sweep.open(folder) if is_sweep(folder) else None
    if sweep:
        if sweep.best is None:
            raise InputError(f"no combination of sweep {sweep.name} has finished soundly")
        folder = sweep.best.folder
    with printing(out) as printer:
        named_run(str(folder.path), arguments, printer).export(
            arguments.output,
            arguments.epoch,
            step=arguments.step,
            force=arguments.force,
            beside=[open_run(name, observer=printer) for name in arguments.beside],
            sweep=sweep,
        )
    say(f"Wrote {arguments.output}.")
    return 0
