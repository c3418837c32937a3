"""`mnist-tui export`"""

from argparse import Namespace
from functools import partial

from mnist_tui.cli.output import Output, say
from mnist_tui.cli.stored import chosen_weights
from mnist_tui.export.formats import export
from mnist_tui.runs.history import open_history
from mnist_tui.runs.store import find


def run(arguments: Namespace, out: Output) -> int:
    history = open_history(find(arguments.run))
    weights = partial(chosen_weights, history, arguments, out)
    note = export(history, arguments.output, weights, arguments.force, arguments.model)
    say(f"Wrote {arguments.output}. {note}".strip())
    return 0
