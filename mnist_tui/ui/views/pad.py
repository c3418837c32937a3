"""The draw pad: the model's answer follows each stroke."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from rich.text import Text
from textual import events
from textual.binding import Binding

from mnist_tui.analysis.evaluation import scores
from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.data.dataset import Input
from mnist_tui.data.pictures.conversion import blank_frames, to_frames
from mnist_tui.drawing.bars import Bars, card
from mnist_tui.drawing.image import TILE, picture
from mnist_tui.drawing.lines import Lines, beside, centred, fit
from mnist_tui.drawing.palette import BOLD
from mnist_tui.inference.questions import Classify
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.queries import ModelQueries, Query, Topic
from mnist_tui.ui.session.sketch import Point, Sketch
from mnist_tui.ui.views.files import OwnFiles
from mnist_tui.ui.widgets.messages import Attempt
from mnist_tui.worker.protocol import Answer

LOGITS: Topic[Floats] = Topic("pad")
STEP = 2  # pixels for each key: one row of the terminal
RIGHT_BUTTON = 3  # of the mouse, which erases
DIRECTIONS = {
    "up": (-1, 0),
    "down": (1, 0),
    "left": (0, -1),
    "right": (0, 1),
    "home": (-1, -1),
    "pageup": (-1, 1),
    "end": (1, -1),
    "pagedown": (1, 1),
}


@dataclass(frozen=True)
class Drawing:
    """The pad's pixels, and all else that decides what the model is given."""

    pixels: bytes  # unlike an array, these can be compared and cached
    to: Input
    is_on_white: bool


@lru_cache(maxsize=1)
def _prepared(drawing: Drawing) -> Pixels | None:
    from mnist_tui.data.handwriting.clean_up import prepare_drawing  # late: scipy is slow to load

    pixels = np.frombuffer(drawing.pixels, np.uint8).reshape(TILE, TILE)
    return prepare_drawing(pixels, drawing.to, is_on_white=drawing.is_on_white)


class PadView(OwnFiles):
    BINDINGS = [
        Binding("enter", "pen", "Pen", tooltip="Lower or lift the pen"),
        Binding("o", "open", "Open files", tooltip="Open a picture or a folder"),
        Binding("delete", "clear", "Clear", tooltip="Clear the pad or the files"),
        Binding("u", "undo", "Undo", tooltip="Undo the last stroke"),
        Binding("backspace", "eraser", "Eraser", tooltip="Erase, or draw again"),
        Binding("i", "inspected", "Inspected", tooltip="Copy the inspected image"),
        *(Binding(key, f"step{step}", show=False) for key, step in DIRECTIONS.items()),
    ]
    shared_keys = ("epoch",)

    def __init__(self, browser: Browser, queries: ModelQueries) -> None:
        super().__init__(browser, queries)
        self.sketch = Sketch()
        self._at: Point = (6, 14)
        self._is_down = False
        self._is_erasing = False
        self._dragging: int | None = None  # the mouse button held
        self._origin = (0, 0)  # the cell of the pad's top left pixel
        self._scale = 1  # how many times the pad is enlarged

    @property
    def _drawing(self) -> Drawing:
        run = self._browser.run
        image = self._browser.image
        to = run.info.data.input if run else Input(framing="digit")
        is_on_white = to.framing == "whole" and image is not None and bool(np.median(image) > 127)
        return Drawing(self.sketch.pixels.tobytes(), to, is_on_white)

    @property
    def _answer(self) -> Answer[Floats] | None:
        return self._queries.latest(LOGITS)

    def queries_for_model(self) -> list[Query]:
        if self.has_files:
            return super().queries_for_model()
        seen = _prepared(self._drawing)
        images = blank_frames(1, self._drawing.to) if seen is None else seen[None]
        return [LOGITS.query(lambda: Classify(images), key=self._drawing)]

    def state(self) -> object:
        pen = self._at, self._is_down, self._is_erasing, self._dragging
        return self._drawing, self._answer, pen, self.has_files, super().state()

    def titles(self) -> tuple[str, str]:
        if self.has_files:
            return super().titles()
        tool = "eraser" if self._is_erasing else "pen"
        position = "down" if self._is_down else "up"
        weights = ""
        if self._answer and not self._answer.problem:
            weights = f"weights of {self._browser.weights(self._answer.step)}"
        return f"Draw · {tool} {position}", weights

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "open":
            return self._browser.run is not None
        return not (self.has_files and action in ("pen", "undo", "eraser", "inspected"))

    def _move_to(self, point: Point) -> None:
        row, column = np.clip(point, 0, TILE - 1).tolist()
        self._at = row, column

    def _draw_to(self, point: Point, *, erase: bool) -> None:
        start = self._at
        self._move_to(point)
        self.sketch.stroke(start, self._at, erase=erase)

    def action_step(self, down: int, right: int) -> None:
        if self.has_files:
            self.action_move(down or right)
            return
        row, column = self._at
        point = row + STEP * down, column + STEP * right
        if self._is_down:
            self._draw_to(point, erase=self._is_erasing)
        else:
            self._move_to(point)

    def action_pen(self) -> None:
        self._is_down = not self._is_down
        if self._is_down:
            self.sketch.begin()
            self.action_step(0, 0)

    def action_eraser(self) -> None:
        self._is_erasing = not self._is_erasing
        self._is_down = False

    def action_undo(self) -> None:
        self._is_down = False
        self.sketch.undo()

    def action_clear(self) -> None:
        self._is_down = False
        if self.has_files:
            self.has_files = False
        else:
            self.sketch.replace(None)

    def action_inspected(self) -> None:
        self._is_down = False
        if (image := self._browser.image) is not None:
            grey = to_frames(image[None], Input(1, TILE, TILE))[0]
            self.sketch.replace(255 - grey if self._drawing.is_on_white else grey)

    def _pixel_under(self, event: events.MouseEvent) -> Point:
        x, y = event.get_content_offset_capture(self) - self._origin
        return (2 * y + 1) / self._scale - 0.5, (x + 0.5) / self._scale - 0.5

    def on_mouse_down(self, event: events.MouseDown) -> None:
        point = self._pixel_under(event)
        if not self.has_files and all(-1 <= each <= TILE for each in point):
            self._dragging = event.button
            self._is_down = False
            self.capture_mouse()
            self.sketch.begin()
            self._move_to(point)
            self._drag_to(point)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._dragging is not None:
            self._drag_to(self._pixel_under(event))

    def _drag_to(self, point: Point) -> None:
        self._draw_to(point, erase=self._is_erasing or self._dragging == RIGHT_BUTTON)
        self.post_message(Attempt())

    def on_mouse_up(self) -> None:
        self._dragging = None
        self.release_mouse()
        self.sync()

    def _pad(self) -> Lines:
        pad = picture(self.sketch.pixels, self.palette, TILE * self._scale)
        scale = self._scale
        if self._dragging is None:
            row, column = int((self._at[0] + 0.5) * scale / 2), int((self._at[1] + 0.5) * scale)
            mark = Text("●" if self._is_down else "+", self.palette.cursor)
            pad[row] = Text.assemble(pad[row][:column], mark, pad[row][column + 1 :])
        edge = self.palette.muted
        return [
            Text(f"┌{'─' * TILE * scale}┐", edge),
            *(Text.assemble(("│", edge), line, ("│", edge)) for line in pad),
            Text(f"└{'─' * TILE * scale}┘", edge),
        ]

    def draw(self, width: int, height: int) -> Lines:
        if self.has_files:
            return super().draw(width, height)
        browser = self._browser
        palette = self.palette
        answer = self._answer
        self._scale = max(1, min(width - 50, 2 * (height - 4)) // TILE)
        prepared = _prepared(self._drawing)
        found = None
        if browser.run and answer and answer.value is not None and prepared is not None:
            found = scores(answer.value[0], browser.run.settings)
        if found is not None and len(found) != len(browser.classes):
            found = None  # an answer from the run that was in view before
        bars = Bars(browser.classes or ("",), found, browser.loss)

        seen = np.zeros((TILE, TILE), np.uint8) if prepared is None else prepared
        small = picture(seen, palette, TILE if width - TILE * self._scale >= 70 else TILE // 2)
        small = [Text(), *small, fit("the model sees", small[0].cell_len, palette.muted, "center")]
        pad = self._pad()
        room = min(width - small[1].cell_len - 2, pad[0].cell_len + 50)
        block = beside([card(pad, bars, room, palette), small], 2)
        if answer and answer.problem:
            note = fit(answer.problem, width, palette.warning + BOLD, "center")
        else:
            how = "Blank. Drag with the mouse, or lower the pen with enter and use the arrows."
            note = fit(how if prepared is None else "", width, palette.muted, "center")
        left = (width - block[0].cell_len) // 2
        top = max(0, (height - len(block) - 2) // 2)
        self._origin = (left + 1, top + 1)  # inside the pad's border
        return centred([*centred(block, width), Text(), note], width, height)
