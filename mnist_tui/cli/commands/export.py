"""`mnist-tui export`"""

from argparse import Namespace
from functools import partial

from mnist_tui.cli.output import Output, say
from mnist_tui.cli.stored import chosen_weights, find_run
from mnist_tui.errors import InputError
from mnist_tui.export.formats import OF_THE_RUN, export
from mnist_tui.runs.history import open_history


def run(arguments: Namespace, out: Output) -> int:
    history = open_history(find_run(arguments.run, arguments))
    if (arguments.epoch or arguments.step) and arguments.output.suffix.lower() in OF_THE_RUN:
        raise InputError(
            f"{arguments.output} is of the whole run: --epoch and --step choose weights"
        )
    weights = partial(chosen_weights, history, arguments, out)
    note = export(history, arguments.output, weights, arguments.force, arguments.model)
    say(f"Wrote {arguments.output}. {note}".strip())
    return 0
