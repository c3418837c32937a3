"""`mnist-tui export`"""

from argparse import Namespace

from mnist_tui.cli.output import Output, say
from mnist_tui.export.formats import export
from mnist_tui.runs.history import open_history
from mnist_tui.runs.store import find


def run(arguments: Namespace, out: Output) -> int:
    history = open_history(find(arguments.run))
    note = export(history, arguments.output, arguments.force, arguments.model)
    say(f"Wrote {arguments.output}. {note}".strip())
    return 0
