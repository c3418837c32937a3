"""`mnist-tui compare`"""

import textwrap
from argparse import Namespace
from dataclasses import asdict

from mnist_tui.cli.output import Output
from mnist_tui.runs.comparison import compare
from mnist_tui.runs.history import open_history
from mnist_tui.runs.store import find


def run(arguments: Namespace, out: Output) -> int:
    result = compare(open_history(find(arguments.a)), open_history(find(arguments.b)))
    if arguments.json:
        out.json({"event": "comparison", **asdict(result), "verdict": result.verdict()})
    else:
        out.table(result.rows())
        out.line(f"\n{textwrap.fill(result.verdict(), 79)}")
    return 0
