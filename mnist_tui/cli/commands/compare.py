"""`mnist-tui compare`"""

import textwrap
from argparse import Namespace
from dataclasses import asdict

from mnist_tui.api.run import open_run
from mnist_tui.cli.output import Output
from mnist_tui.cli.printer import printing


def run(arguments: Namespace, out: Output) -> int:
    with printing(out) as printer:
        result = open_run(arguments.a, observer=printer).compare(arguments.b)
    if arguments.json:
        out.json({"event": "comparison", **asdict(result), "verdict": result.verdict()})
    else:
        out.table(result.rows())
        out.line(f"\n{textwrap.fill(result.verdict(), 79)}")
    return 0
