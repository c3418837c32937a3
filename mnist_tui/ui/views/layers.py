"""Each layer's size, gradient and idle units, and the first layer's weights."""

import math
from collections.abc import Sequence

import numpy as np
from rich.style import Style
from rich.text import Text
from textual.binding import Binding

from mnist_tui.drawing.bars import log_bar
from mnist_tui.drawing.image import TILE, signed_image, signed_legend
from mnist_tui.drawing.lines import Lines, centred
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.drawing.tables import Column
from mnist_tui.drawing.tiles import captioned, in_rows
from mnist_tui.inference.questions import Examine, Layer, LayerReport
from mnist_tui.ui.session.queries import Query, Topic
from mnist_tui.ui.widgets.canvas import BrowsingCanvas
from mnist_tui.ui.widgets.table import Table
from mnist_tui.worker.protocol import Answer

MOST_IMAGES = 256  # to measure gradients and idle units on
MOST_PIXELS = 1_000_000  # in those images together
LOWER_HEIGHT = 10  # rows that are kept for the weights, below the table
REPORT: Topic[LayerReport] = Topic("layers")


class LayersView(Table[Layer], BrowsingCanvas):
    BINDINGS = [Binding("tab", "more", "More weights", tooltip="Next units' weights")]
    _first_unit = 0
    _units_shown = 0

    @property
    def _image_count(self) -> int:
        image = self._browser.image
        data = self._browser.data
        pixels_each = 1 if image is None else image.size
        count = max(8, min(MOST_IMAGES, MOST_PIXELS // pixels_each))
        return min(count, len(data.train)) if data else count

    def queries_for_model(self) -> list[Query]:
        if (data := self._browser.data) is None:
            return []
        few = np.linspace(0, len(data.train) - 1, self._image_count).astype(int)
        refresh = self._browser.refresh_count

        def question() -> Examine:
            return Examine(data.train.images[few], data.train.labels[few])

        return [REPORT.query(question, key=refresh, is_live=refresh is not None)]

    def state(self) -> object:
        return self._answer, self.cursor, self._first_unit

    @property
    def _answer(self) -> Answer[LayerReport] | None:
        return self._queries.latest(REPORT)

    @property
    def report(self) -> LayerReport | None:
        return self._queries.value(REPORT)

    def titles(self) -> tuple[str, str]:
        if not (self._answer and self.report):
            return "Layers", ""
        return (
            f"Layers · {self._browser.weights(self._answer.step)}",
            f"measured on {self._image_count} training images",
        )

    def rows(self) -> Sequence[Layer]:
        return self.report.layers if self.report else []

    def row_style(self, position: int) -> Style:
        return BOLD if position == self.cursor and len(self._shown) < len(self.rows()) else PLAIN

    def columns(self) -> list[Column[Layer]]:
        norms = [layer.gradient_norm or 0.0 for layer in self.rows()]

        def length(norm: float) -> str:
            return log_bar(norm, norms)

        def idle(layer: Layer) -> str | None:
            return f"{layer.idle_share:.0%} {layer.idle_word}" if layer.idle_word else None

        return [
            Column("layer", 10, lambda layer: layer.name, need=9, is_text=True),
            Column("output", 10, lambda layer: "×".join(map(str, layer.shape)), need=8),
            Column("parameters", 11, lambda layer: layer.parameters or None, "{:,}".format, need=7),
            Column("gradient", 8, lambda layer: layer.gradient_norm, "{:.1e}".format, need=6),
            Column(
                "norm, log scale",
                15,
                lambda layer: layer.gradient_norm or 0,
                length,
                need=1,
                is_text=True,
            ),
            Column("idle units", 14, idle, need=5),
        ]

    def action_more(self) -> None:
        if self.report:
            following = self._first_unit + self._units_shown
            self._first_unit = following if following < len(self.report.first_weights) else 0

    def draw(self, width: int, height: int) -> Lines:
        report = self.report
        if report is None:
            if self._answer:
                return self.say(self._answer.problem)
            if self._browser.loading_problem:
                return self.say("This run's images are not at hand.")
            return self.say("Measuring.")
        table = super().draw(min(width, 90), min(len(report.layers) + 1, height - LOWER_HEIGHT - 1))
        weights = self._weights(report, width, height - len(table) - 1)
        return centred([*centred(table, width), Text(), *centred(weights, width)], width, height)

    def _weights(self, report: LayerReport, width: int, height: int) -> Lines:
        weights = report.first_weights
        classes = self._browser.classes
        if not len(weights):
            return []
        are_templates = len(report.layers) == 1 and len(weights) == len(classes)
        side = max(weights.shape[1:])

        def grid(scale: float) -> tuple[int, int]:
            pixels = round(TILE * scale)
            wide, tall = pixels + 1, math.ceil(pixels / 2) + 1
            return max(1, (width + 1) // wide), max(1, (height - 1) // tall)

        is_kernel = side <= TILE // 2
        scales = [times * side / TILE for times in (3, 2, 1)] if is_kernel else [1, 0.5]
        for scale in scales:  # the largest at which ten units fit, or else the smallest
            columns, rows = grid(scale)
            if columns * rows >= min(10, len(weights)):
                break
        self._first_unit %= len(weights)
        units = range(self._first_unit, min(len(weights), self._first_unit + columns * rows))
        self._units_shown = len(units)

        what = "class templates" if are_templates else "first layer's weights"
        key = signed_legend("plus", "minus", self.palette)
        tiles = []
        for unit in units:
            name = classes[unit] if are_templates else str(unit)
            image = signed_image(weights[unit], self.palette, scale)
            tiles.append(captioned(image, [(name, self.palette.muted)]))
        return [Text.assemble((f"{what}  ", BOLD), key), *in_rows(tiles, columns)]
