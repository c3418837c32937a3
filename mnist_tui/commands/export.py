"""`mnist-tui export`"""

import sys
from argparse import Namespace
from contextlib import redirect_stdout

from mnist_tui.commands.output import say
from mnist_tui.runs.export import export
from mnist_tui.runs.history import open_history
from mnist_tui.runs.store import find


def run(arguments: Namespace) -> int:
    history = open_history(find(arguments.run))
    with redirect_stdout(sys.stderr):  # a user's model may print
        note = export(history, arguments.output, arguments.force, arguments.model)
    say(f"Wrote {arguments.output}. {note}".strip())
    return 0
