"""A command that the app has started. It saves and stops once the app closes its input, or dies."""

import os
import signal
import sys
from threading import Thread

from mnist_tui.cli import main


def _stop_at_end_of_input() -> None:
    os.read(0, 1)
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    Thread(target=_stop_at_end_of_input, daemon=True).start()
    sys.exit(main())
