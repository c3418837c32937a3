"""`mnist-tui find-rate`"""

from argparse import Namespace
from functools import partial

from mnist_tui.api.training import find_rate
from mnist_tui.cli.output import Output, say
from mnist_tui.cli.printer import printing
from mnist_tui.drawing.rates import rate_chart


def run(arguments: Namespace, out: Output) -> int:
    with printing(out) as printer:
        settings, test = find_rate(arguments.settings, arguments.config, printer)
    if arguments.json:
        curve = {"rates": test.rates.tolist(), "losses": test.losses.tolist()}
        out.json({"event": "rate", "suggested": test.suggested} | curve)
        say(test.verdict())
    else:
        out.drawing(partial(rate_chart, test, settings.lr))
        out.line(test.verdict())
    return int(test.suggested is None)
