"""`mnist-tui export`"""

from argparse import Namespace

from mnist_tui.api.run import open_run
from mnist_tui.cli.output import Output, say
from mnist_tui.cli.printer import printing
from mnist_tui.cli.run_arguments import named_run


def run(arguments: Namespace, out: Output) -> int:
    with printing(out) as printer:
        named_run(arguments.run, arguments, printer).export(
            arguments.output,
            arguments.epoch,
            step=arguments.step,
            force=arguments.force,
            beside=[open_run(name, observer=printer) for name in arguments.beside],
        )
    say(f"Wrote {arguments.output}.")
    return 0
