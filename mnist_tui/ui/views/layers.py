"""Each layer's size, gradient and idle units, the first weights, and the activations' slopes."""

from collections.abc import Sequence

import numpy as np
from rich.style import Style
from rich.text import Text
from textual.binding import Binding

from mnist_tui.drawing.bars import log_bar
from mnist_tui.drawing.image import TILE, signed_image, signed_legend
from mnist_tui.drawing.lines import Lines, centred
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.drawing.slopes import slopes
from mnist_tui.drawing.tables import Column
from mnist_tui.drawing.tiles import captioned, grid, in_rows
from mnist_tui.inference.questions import Examine, Layer, LayerReport
from mnist_tui.ui.session.queries import Query, Topic
from mnist_tui.ui.widgets.canvas import BrowsingCanvas
from mnist_tui.ui.widgets.table import Table
from mnist_tui.worker.protocol import Answer

MOST_IMAGES = 256  # to measure gradients and idle units on
MOST_PIXELS = 1_000_000  # in those images together
LOWER_HEIGHT = 10  # rows that are kept for the weights, below the table
SLOPES_HEIGHT = 18
REPORT: Topic[LayerReport] = Topic("layers")


class LayersView(Table[Layer], BrowsingCanvas):
    BINDINGS = [
        Binding("enter", "turn", "Slopes or weights", tooltip="The slopes, or the weights"),
        Binding("right", "more(1)", "More weights", key_display="←→", tooltip="More weights"),
        Binding("left", "more(-1)", show=False),
    ]
    shared_keys = ("epoch",)
    _shows_slopes = False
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
        return self._answer, self.cursor, self._first_unit, self._shows_slopes

    @property
    def _answer(self) -> Answer[LayerReport] | None:
        return self._queries.latest(REPORT)

    @property
    def report(self) -> LayerReport | None:
        return self._queries.value(REPORT)

    def titles(self) -> tuple[str, str]:
        if self._shows_slopes or not (self._answer and self.report):
            return "Layers", "a gradient is multiplied by the slope at each layer"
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

    def action_turn(self) -> None:
        self._shows_slopes = not self._shows_slopes

    def action_more(self, by: int) -> None:
        if self.report:
            following = max(0, self._first_unit + by * self._units_shown)
            self._first_unit = following if following < len(self.report.first_weights) else 0

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._browser.run is not None and not (action == "more" and self._shows_slopes)

    def draw(self, width: int, height: int) -> Lines:
        report = self.report
        has_room_for_both = report is not None and height - len(report.layers) > SLOPES_HEIGHT + 2
        if self._browser.run is None or (self._shows_slopes and not has_room_for_both):
            return centred(slopes(width, height, self.palette), width, height)
        if report is None:
            if self._answer:
                return self.say(self._answer.problem)
            if self._browser.loading_problem:
                return self.say("This run's images are not at hand.")
            return self.say("Measuring.")
        table = super().draw(min(width, 90), min(len(report.layers) + 1, height - LOWER_HEIGHT - 1))
        room = height - len(table) - 1
        if self._shows_slopes:
            lower = slopes(width, room, self.palette)
        else:
            lower = self._weights(report, width, room)
        return centred([*centred(table, width), Text(), *centred(lower, width)], width, height)

    def _weights(self, report: LayerReport, width: int, height: int) -> Lines:
        weights = report.first_weights
        classes = self._browser.classes
        if not len(weights):
            return []
        are_templates = len(report.layers) == 1 and len(weights) == len(classes)
        own = max(weights.shape[1:])
        is_kernel = own <= TILE // 2
        sides = [times * own for times in (4, 2)] if is_kernel else [2 * TILE, TILE, TILE // 2]
        for side in sides:  # the largest at which ten units fit, or else the smallest
            _, columns, rows = grid((width, height - 1), side, caption_lines=1)
            if columns * rows >= min(10, len(weights)):
                break
        self._first_unit %= len(weights)
        units = range(self._first_unit, min(len(weights), self._first_unit + columns * rows))
        self._units_shown = columns * rows

        what = "class templates" if are_templates else "first layer's weights"
        key = signed_legend("plus", "minus", self.palette)
        tiles = []
        for unit in units:
            name = classes[unit] if are_templates else str(unit)
            image = signed_image(weights[unit], self.palette, side)
            tiles.append(captioned(image, [(name, self.palette.muted)]))
        return [Text.assemble((f"{what}  ", BOLD), key), *in_rows(tiles, columns)]
