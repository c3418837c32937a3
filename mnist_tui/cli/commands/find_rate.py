"""`mnist-tui find-rate`"""

from argparse import Namespace

from rich.console import Console

from mnist_tui.api.training import find_rate
from mnist_tui.cli.output import Output, say
from mnist_tui.cli.printer import printing
from mnist_tui.drawing.palette import Palette, colours_of
from mnist_tui.drawing.rates import rate_chart


def run(arguments: Namespace, out: Output) -> int:
    with printing(out) as printer:
        settings, test = find_rate(arguments.settings, arguments.config, printer)
    if arguments.json:
        curve = {"rates": test.rates.tolist(), "losses": test.losses.tolist()}
        out.json({"event": "rate", "suggested": test.suggested} | curve)
        say(test.verdict())
    else:
        console = Console(file=out.file)
        size = (max(40, min(console.width, 100)), 18)
        palette = Palette(colours=colours_of(console))
        for line in rate_chart(test, settings.lr, size, palette):
            console.print(line, no_wrap=True, crop=True)
        out.line(test.verdict())
    return int(test.suggested is None)
