"""The command line. Each command's code is imported only when it runs, so --help is instant."""

import io
import os
import sys
from contextlib import redirect_stdout
from importlib import import_module

from mnist_tui.cli.parser import parse_arguments
from mnist_tui.errors import InputError, RunError, cause
from mnist_tui.text.escaping import plain


def main(words: list[str] | None = None) -> int:
    # OpenMP reads this when torch loads. By default its threads spin for so long while they wait
    # that two CNNs sharing two cores can each run thirty times slower. Less slows a lone run.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the terminal may not speak UTF-8
    try:
        name, arguments = parse_arguments(sys.argv[1:] if words is None else words)
        from mnist_tui.cli.output import Output

        out = Output(sys.stdout)
        with redirect_stdout(sys.stderr):  # what a user's model prints is no result
            status: int = import_module(f"mnist_tui.cli.commands.{name}").run(arguments, out)
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as with `| head`: Python must not try to flush again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 130
    except (InputError, RunError, OSError) as error:
        place = f"{error.filename or 'error'}: " if isinstance(error, OSError) else ""
        print(plain(f"mnist-tui: {place}{cause(error) if place else error}"), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
