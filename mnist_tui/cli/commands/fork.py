"""`mnist-tui fork`"""

from argparse import Namespace

from mnist_tui.cli.output import Output
from mnist_tui.cli.printer import printing
from mnist_tui.cli.run_arguments import named_run
from mnist_tui.runs.forks import CHANGEABLE


def run(arguments: Namespace, out: Output) -> int:
    changes = {name: value for name, value in arguments.settings.items() if name in CHANGEABLE}
    with printing(out, as_json=arguments.json) as printer:
        named_run(arguments.run, arguments, printer).fork(
            arguments.epoch,
            step=arguments.step,
            name=arguments.name,
            device=arguments.device,
            **changes,
        )
    return printer.status
