"""`mnist-tui train`"""

from argparse import Namespace

from mnist_tui.api.training import train
from mnist_tui.cli.output import Output
from mnist_tui.cli.printer import printing


def run(arguments: Namespace, out: Output) -> int:
    with printing(out, as_json=arguments.json) as printer:
        train(config=arguments.config, observer=printer, **arguments.settings)
    return printer.status
