"""Inside the model: each layer's gradients and idle units, the activation, the first weights."""

import math
import time
from collections.abc import Sequence

import numpy as np
from rich.style import Style
from rich.text import Text
from textual.binding import Binding

from mnist_tui.drawing.image import TILE, signed_image, signed_legend
from mnist_tui.drawing.lines import Lines, beside, fit
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.drawing.plot import Axis, Series, plot, round_step
from mnist_tui.drawing.tables import Column
from mnist_tui.inference.questions import Examine, Layer, LayerReport
from mnist_tui.ui.session.queries import Query
from mnist_tui.ui.widgets.canvas import BrowsingCanvas
from mnist_tui.ui.widgets.table import Table
from mnist_tui.worker.protocol import Answer

MOST_IMAGES, MOST_PIXELS = 256, 1_000_000  # that gradients and idle units are measured on
REFRESH_SECONDS = 1.0
BAR_WIDTH = 14
BAR_DECADES = 4
LOWER_HEIGHT = 10


class LayersView(Table[Layer], BrowsingCanvas):
    BINDINGS = [Binding("tab", "more", "More weights", tooltip="Next units' weights")]
    _first_unit = _units_shown = 0

    @property
    def _image_count(self) -> int:
        image = self._browser.image
        return max(8, min(MOST_IMAGES, MOST_PIXELS // (1 if image is None else image.size)))

    def query_for_model(self) -> Query | None:
        run, data = self._browser.run, self._browser.data
        if data is None:
            return None
        is_live = run is not None and run.state == "training" and self._browser.epoch is None
        moment = is_live and time.monotonic() // REFRESH_SECONDS
        few = np.linspace(0, len(data.train_labels) - 1, self._image_count).astype(int)
        return Query(
            "layers",
            moment,
            lambda: Examine(data.train_images[few], data.train_labels[few]),
            is_live,
        )

    def state(self) -> object:
        return self._answer, self.cursor, self._first_unit

    @property
    def _answer(self) -> Answer | None:
        return self._queries.latest("layers")

    @property
    def report(self) -> LayerReport | None:
        return self._answer.value if self._answer else None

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
        top = max(filter(math.isfinite, norms), default=0.0)

        def length(norm: float) -> str:
            share = 1 + math.log10(norm / top) / BAR_DECADES if 0 < norm <= top else 0
            return "━" * round(max(0, share) * BAR_WIDTH)

        def idle(layer: Layer) -> str | None:
            return f"{layer.idle_share:.0%} {layer.idle_word}" if layer.idle_word else None

        return [
            Column("layer", 11, lambda layer: layer.kind, need=9, is_text=True),
            Column("output", 10, lambda layer: "×".join(map(str, layer.shape)), need=8),
            Column("parameters", 11, lambda layer: layer.parameters or None, "{:,}".format, 7),
            Column("gradient", 8, lambda layer: layer.gradient_norm, "{:.1e}".format, 6),
            Column("norm, log scale", 15, lambda layer: layer.gradient_norm or 0, length, 1, True),
            Column("idle units", 14, idle, need=5),
        ]

    def action_more(self) -> None:
        if self.report:
            following = self._first_unit + self._units_shown
            self._first_unit = following if following < len(self.report.first_weights) else 0

    def draw(self, width: int, height: int) -> Lines:
        report = self.report
        if report is None:
            has_failed = self._browser.loader and self._browser.loader.problem
            waiting = "This run's images are not at hand." if has_failed else "Measuring."
            return self.say(self._answer.problem if self._answer else waiting)
        table = super().draw(min(width, 90), min(len(report.layers) + 1, height - LOWER_HEIGHT - 1))
        room = height - len(table) - 1
        blocks = []
        if report.activation != "none":
            blocks.append(self._curve(report, min(50, width // 3 + 2), min(room, 18)))
        left = width - sum(block[-1].cell_len + 2 for block in blocks)
        return [*table, Text(), *beside([*blocks, self._weights(report, left, room)], gap=2)]

    def _curve(self, report: LayerReport, width: int, height: int) -> Lines:
        palette, (inputs, outputs, slopes) = self.palette, report.curve
        low, high = math.floor(min(0, outputs.min() + 0.2)), math.ceil(outputs.max() - 0.01)
        step = round_step((high - low) / 4)
        series = [
            Series(inputs, slopes, palette.warning, is_joined=False),
            Series(inputs, outputs, palette.accent),
        ]
        y = Axis(min(low, outputs.min()), high, np.arange(low, high + step / 2, step).tolist())
        title = Text.assemble(
            (f"─ {report.activation}", palette.accent + BOLD), ("  ⠒ slope", palette.warning)
        )
        x = Axis(-4, 4, [-4, -2, 0, 2, 4])
        return [title, *plot(series, x, y, (width, height - 1), palette.muted)]

    def _weights(self, report: LayerReport, width: int, height: int) -> Lines:
        weights, classes = report.first_weights, self._browser.classes
        if not len(weights):
            return []
        are_templates = len(report.layers) == 1 and len(weights) == len(classes)
        side = max(weights.shape[1:])

        def grid(scale: float) -> tuple[int, int]:
            wide, tall = round(TILE * scale) + 1, math.ceil(round(TILE * scale) / 2) + 1
            return max(1, (width + 1) // wide), max(1, (height - 1) // tall)

        is_kernel = side <= TILE // 2
        scales = [times * side / TILE for times in (3, 2, 1)] if is_kernel else [1, 0.5]
        scale = next((s for s in scales if math.prod(grid(s)) >= min(10, len(weights))), scales[-1])
        columns, rows = grid(scale)
        self._first_unit %= len(weights)
        units = range(self._first_unit, min(len(weights), self._first_unit + columns * rows))
        self._units_shown = len(units)

        what = "class templates" if are_templates else "first layer's weights"
        title = Text(f"{what} {units.start + 1}–{units.stop}  ", BOLD)
        lines = [Text.assemble(title, signed_legend("plus", "minus", self.palette))]
        for start in range(0, len(units), columns):
            tiles = []
            for unit in units[start : start + columns]:
                image = signed_image(weights[unit], self.palette, scale)
                name = classes[unit] if are_templates else str(unit + 1)
                tiles.append([*image, fit(name, image[0].cell_len, self.palette.muted, "center")])
            lines += beside(tiles)
        return lines
