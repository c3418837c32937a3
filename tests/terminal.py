"""The real program on a real pseudo-terminal, for tests, benchmarks and screenshots."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time

import psutil
import pyte

COMMAND = [sys.executable, "-m", "mnist_tui"]
KEYS = {
    "space": " ",
    "enter": "\r",
    "tab": "\t",
    "escape": "\x1b[27u",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "home": "\x1b[H",
    "end": "\x1b[F",
    "pageup": "\x1b[5~",
    "pagedown": "\x1b[6~",
    "delete": "\x1b[3~",
    "f5": "\x1b[15~",
    "ctrl+c": "\x03",
    "ctrl+p": "\x10",
}


class Terminal:
    def __init__(self, *arguments, size=(120, 36), **environment):
        self.screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.screen)
        self.output = bytearray()
        self._shown = 0
        self.master, self._slave = pty.openpty()
        self._set_size(*size)
        self.modes_before = self.modes()
        dropped = ("TEXTUAL_COLOR_SYSTEM", "COLUMNS", "LINES", "NO_COLOR")
        env = {name: value for name, value in os.environ.items() if name not in dropped}
        self.launched_at = time.perf_counter()
        self.process = subprocess.Popen(
            [*COMMAND, *map(str, arguments)],
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            env=env | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | environment,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def _set_size(self, width, height):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", height, width, 0, 0))

    def resize(self, width, height):
        self.screen.resize(height, width)
        self._set_size(width, height)

    def modes(self):
        return termios.tcgetattr(self._slave)

    def hang_up(self):
        """Close the terminal, as a dropped SSH connection does."""
        if self.master is not None:
            os.close(self._slave)
            os.close(self.master)
            self.master = None

    def family(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def read(self, seconds):
        """Wait for output. Returns whether there was any."""
        if not select.select([self.master], [], [], seconds)[0]:
            return False
        self.output += os.read(self.master, 1 << 16)
        return True

    def idle(self, seconds):
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self.read(left)

    def text(self):
        while self.read(0):
            pass
        # pyte would print the tail of the keyboard protocol's escape sequences.
        fresh = self.output[self._shown :].replace(b"\x1b[<u", b"")
        self._stream.feed(bytes(fresh))
        self._shown = len(self.output)
        return "\n".join(self.screen.display)

    def wait_for(self, wanted, seconds=180):
        end = time.perf_counter() + seconds
        while wanted not in self.text():
            assert time.perf_counter() < end, f"never saw {wanted!r} in:\n{self.text()}"
            self.read(0.1)
            self.idle(0.03)

    def wait_for_bytes(self, wanted, start=0, seconds=60):
        """Like `wait_for`, but cheap enough to time the program by. Returns when they came."""
        end = time.perf_counter() + seconds
        while self.output.find(wanted.encode(), start) < 0:
            assert time.perf_counter() < end, f"never saw {wanted!r} in:\n{self.text()}"
            self.read(0.1)
        return time.perf_counter()

    def send(self, key):
        os.write(self.master, KEYS.get(key, key).encode())

    def press(self, *keys, pause=0.15):
        for key in keys:
            self.send(key)
            self.idle(pause)

    def drag(self, cells):
        """Drag the mouse through (column, row) cells, counted from 0."""
        (x, y), (last_x, last_y) = cells[0], cells[-1]
        moves = [f"\x1b[<32;{column + 1};{row + 1}M" for column, row in cells[1:]]
        release = f"\x1b[<0;{last_x + 1};{last_y + 1}m"
        self.press(f"\x1b[<0;{x + 1};{y + 1}M", *moves, release, pause=0.03)

    def wait_for_exit(self, seconds=30):
        end = time.perf_counter() + seconds
        while self.process.poll() is None:
            assert time.perf_counter() < end, f"still running:\n{self.text()}"
            self.read(0.05)
        self.idle(0.05)
        return self.process.returncode
