"""Retake every picture from real runs on a real terminal: `python -m screenshots.retake`.

It needs the DejaVu fonts, Chromium, and Debian's tuxpaint-stamps-default for its photos.
"""

import os
import shutil
import subprocess
from contextlib import chdir, contextmanager
from pathlib import Path

from PIL import Image

import mnist_tui
from screenshots.camera import photograph
from tests.benchmarks.harness import scratch_home
from tests.manual import ROOT, follow
from tests.terminal import COMMAND, Terminal

HERE = Path(__file__).parent.absolute()
STAMPS = Path("/usr/share/tuxpaint/stamps")
CLASSES = ("animals/birds", "animals/mammals", "food/fruit", "plants/flowers")
MISFILED = {"fruit/kiwi.png": "birds", "birds/hen.png": "flowers", "flowers/rose.png": "fruit"}
TRAINING_FRAMES = 16
A_THREE = [  # strokes across the draw pad at 120×36, as columns and rows
    [(18, 9), (24, 7), (32, 7), (38, 9)],
    [(38, 9), (38, 12), (33, 15), (27, 16)],
    [(27, 16), (35, 17), (41, 20), (41, 23)],
    [(41, 23), (35, 26), (25, 27), (17, 25)],
]


@contextmanager
def app(*words, size=(120, 36), theme=""):
    with scratch_home() as home:
        (home / "theme").write_text(theme)
        with Terminal(*words, size=size) as terminal:
            terminal.wait_for("READY")
            terminal.idle(6)  # for PyTorch to load
            yield terminal


def look(terminal, *keys):
    terminal.press(*keys)
    terminal.idle(0.5)
    while terminal.read(0.03):  # never in the middle of a frame
        pass
    return photograph(terminal)


def shoot(terminal, name, *keys):
    look(terminal, *keys).save(HERE / f"{name}.png", optimize=True)


def main_screens():
    for width, height in ((80, 24), (120, 36)):
        with app(size=(width, height)) as terminal:
            terminal.press("space")
            terminal.wait_for(" 8/10 ")
            shoot(terminal, f"main-{width}x{height}", "m", "n", "n")


def views():
    with app("--epochs=5", size=(100, 30)) as terminal:
        terminal.press("space")
        terminal.wait_for("FINISHED")
        shoot(terminal, "gallery", "2")
        shoot(terminal, "confusion", "right", "right", "2")
        terminal.press("2")
        terminal.wait_for("most alike")
        shoot(terminal, "alike")
        terminal.press("3", "3")
        terminal.wait_for("measured on")
        terminal.press("enter")
        terminal.wait_for("multiplied by the slope")
        shoot(terminal, "slopes")
        shoot(terminal, "maths", "3", "enter")
        terminal.press("3")
        terminal.wait_for("mistakes among")
        shoot(terminal, "map", "down")
        terminal.press("6", "6")
        terminal.wait_for("Suggested")
        shoot(terminal, "rate")
        terminal.press("4", pause=1)
        for stroke in (
            [(14, 10), (19, 9), (22, 11), (17, 14)],
            [(17, 14), (23, 16), (19, 19), (12, 18)],
        ):
            terminal.drag(stroke)
        shoot(terminal, "draw")
        terminal.press("escape", "e", *["down"] * 3, "0.05", "escape", "r")
        terminal.wait_for("tutorial-2")
        terminal.wait_for("FINISHED")
        shoot(terminal, "compare", "5", "5")
        terminal.press("escape", "s")
        terminal.wait_for(" left")
        shoot(terminal, "fixing", "2", "l", "k")
    with app("--preset=quick", "--batch-size=32", size=(100, 30)) as terminal:
        terminal.press("e", *["down"] * 3, "0.0003,0.001,0.003,0.01,0.03", "escape", "space")
        terminal.wait_for("FINISHED")
        terminal.press("5", "5", "5")
        terminal.wait_for("─ Sweep")
        shoot(terminal, "sweep")
    with app(
        "--preset=least-squares", "--loss=cross-entropy", "--weight-decay=0.001", size=(100, 30)
    ) as terminal:
        terminal.press("space")
        terminal.wait_for("FINISHED")
        shoot(terminal, "layers", "3", "3")
    with app("--preset=quick") as terminal:
        terminal.press("space")
        terminal.wait_for("FINISHED")
        terminal.press("e", "enter", "fast", "enter", "escape", ".")
        terminal.wait_for("afterwards")
        shoot(terminal, "step", ".", ".")
        terminal.press("space")
        terminal.wait_for("FINISHED")
        terminal.press("4", "4", *["right"] * 4)
        terminal.wait_for("% quick")
        shoot(terminal, "distort")
    with app("--preset=fast", "--model=cnn", "--hidden=8,16") as terminal:
        terminal.press("space")
        terminal.wait_for("FINISHED")
        terminal.press("n", "3")
        terminal.wait_for("excite it most")
        shoot(terminal, "units")
    with app("--preset=one-hidden", theme="mnist-light") as terminal:
        terminal.press("space")
        terminal.wait_for("FINISHED")
        terminal.press("e", *["down"] * 9, "right", "escape", "r")
        terminal.wait_for("one-hidden-2")
        terminal.wait_for("FINISHED")
        shoot(terminal, "light", "m", "n")


def recording():
    with app() as terminal:
        frames = [(look(terminal), 1000), (look(terminal, "space"), 500)]
        training = []
        while "FINISHED" not in terminal.text():
            training.append((look(terminal), 500))
        stride = max(1, len(training) // TRAINING_FRAMES)  # A slow machine makes no longer a film.
        frames += [*training[::stride], (look(terminal), 500)]
        frames += [(look(terminal, key), 1400) for key in "mnv223"]
        terminal.press("4", pause=1)
        for stroke in A_THREE:
            terminal.drag(stroke)
            frames.append((look(terminal), 600))
        frames.append((frames[-1][0], 1500))
    pictures = [
        frame.quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
        for frame, _ in frames
    ]
    durations = [milliseconds for _, milliseconds in frames]
    pictures[0].save(
        HERE / "demo.gif", save_all=True, append_images=pictures[1:], duration=durations, loop=0
    )


def report():
    """The top of one, as Chromium shows it."""
    with scratch_home() as home:
        slow = mnist_tui.train(preset="one-hidden", lr=0.05, epochs=8)
        run = mnist_tui.train(preset="one-hidden", lr=0.2, epochs=8)
        page = home / "report.html"
        run.export(page, beside=[slow])
        quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
        flags = [
            "--headless",
            "--no-first-run",
            "--hide-scrollbars",
            *(f"--disable-{each}" for each in quiet),
            f"--user-data-dir={home}/browser",
            "--window-size=880,1000",
            f"--screenshot={HERE / 'report.png'}",
        ]
        if os.geteuid() == 0:  # Chromium's sandbox refuses to run as root
            flags.append("--no-sandbox")
        subprocess.run(["chromium", *flags, page.as_uri()], check=True, capture_output=True)


def write_photos():
    """The folders that the manual's examples on photos use."""
    for group in CLASSES:
        folder = Path("photos", Path(group).name)
        folder.mkdir(parents=True)
        for file in (STAMPS / group).rglob("*.png"):
            if "cartoon" not in file.parts:
                shutil.copy(file, folder)
    for file, wrong in MISFILED.items():
        shutil.move(Path("photos", file), Path("photos", wrong))


def walk_throughs():
    def run(command):
        if "--dataset" in command.words:  # No other command changes what the app shows.
            subprocess.run([*COMMAND, *command.words[1:]], check=True, capture_output=True)

    for page in ("first-lab.md", "clean-photos.md"):
        with scratch_home() as home, chdir(home):
            write_photos()
            follow(ROOT / "docs" / page, run, shoot, size=(100, 30))


if __name__ == "__main__":
    walk_throughs()
    report()
    main_screens()
    views()
    recording()
