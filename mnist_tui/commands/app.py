"""`mnist-tui`: the app."""

import gc
import io
import sys
from argparse import Namespace
from contextlib import suppress
from typing import Any

from mnist_tui.config import resolve
from mnist_tui.ui.state.bench import Bench
from mnist_tui.wording import plain


class _Terminal(io.FileIO):
    """Drops output once the terminal has hung up.

    An error would kill Textual's writer thread, and the app would wait for it for ever.
    """

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError:
            return len(content)


def run(arguments: Namespace) -> int:
    bench = Bench(resolve(arguments.settings, arguments.config))
    if arguments.model:
        bench.agree(bench.draft.settings.model)
    return show(bench, start=arguments.start)


def show(bench: Bench, start: bool = False) -> int:
    """Run the app, then leave the run's result on the terminal."""
    # Textual makes objects by the hundred thousand as it loads, and none of them is garbage.
    gc.disable()
    from mnist_tui.ui.app import MnistApp

    gc.freeze()
    gc.enable()
    screen = io.BufferedWriter(_Terminal(sys.stderr.fileno(), "w", closefd=False))
    sys.__stderr__ = io.TextIOWrapper(screen, sys.stderr.encoding, "replace")  # type: ignore[misc]
    app = MnistApp(bench, start)
    try:
        app.run()
    finally:
        bench.close()
    history = bench.live or bench.run
    if history:
        with suppress(OSError):  # after a hang-up there is no terminal to print to
            print(plain(history.result()), flush=True)
            if bench.trainer.notice:
                print(plain(bench.trainer.notice), flush=True)
            if history.state == "stopped":
                print(plain(f"Go on with: {history.resume_command()}"), flush=True)
    has_failed = bench.live is not None and bench.live.state in ("diverged", "failed")
    return app.return_code or int(has_failed)
