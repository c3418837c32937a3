"""`mnist-tui find-rate`"""

from argparse import Namespace

from rich.console import Console

from mnist_tui.cli.output import Output, say
from mnist_tui.cli.training import new_run_inputs
from mnist_tui.drawing.palette import Palette, colours_of
from mnist_tui.drawing.rates import rate_chart
from mnist_tui.runs.events import completed


def run(arguments: Namespace, out: Output) -> int:
    settings, dataset = new_run_inputs(arguments, out)
    from mnist_tui.training.own_model import failures_explained  # late, as they load torch
    from mnist_tui.training.range_test import range_test

    with out.progress() as report, failures_explained(settings.own_model):
        test = completed(range_test(settings, dataset, report), report)
    if arguments.json:
        curve = {"rates": test.rates.tolist(), "losses": test.losses.tolist()}
        out.json({"event": "rate", "suggested": test.suggested} | curve)
        say(test.verdict())
    else:
        console = Console(file=out.file)
        size, palette = (max(40, min(console.width, 100)), 18), Palette(colours=colours_of(console))
        for line in rate_chart(test, settings.lr, size, palette):
            console.print(line, no_wrap=True, crop=True)
        out.line(test.verdict())
    return int(test.suggested is None)
