"""One step of learning in its own numbers: from an image to its loss, and from a batch back."""

from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len
from rich.text import Text
from textual.binding import Binding

from mnist_tui.analysis.evaluation import scores, targets
from mnist_tui.analysis.step_report import LayerStep, StepReport, update_in_numbers
from mnist_tui.drawing.bars import log_bar, shown_classes
from mnist_tui.drawing.derivation import worked_example
from mnist_tui.drawing.lines import Lines, abridged, beside, centred, fit, notice, wrapped
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.drawing.tables import Column
from mnist_tui.drawing.tiles import best_grid, in_rows, tile
from mnist_tui.inference.questions import NextStep
from mnist_tui.settings.losses import LOSSES
from mnist_tui.text.figures import counted, number
from mnist_tui.ui.session.queries import Query, Topic
from mnist_tui.ui.widgets.canvas import BrowsingCanvas
from mnist_tui.ui.widgets.table import Table

NEXT_STEP: Topic[StepReport] = Topic("step")
MATHS_HEIGHT = 20
ROOM_FOR_BOTH = 42  # rows
HOW = "Press . to train one batch, and see what it does."


def _rough_percent(share: float) -> str:
    """To two significant digits."""
    rounded = float(f"{100 * share:.2g}")
    return f"{rounded:g}%"


class StepView(Table[LayerStep], BrowsingCanvas):
    BINDINGS = [
        Binding("enter", "turn", "Maths or batch", tooltip="An image's maths, or the batch"),
        Binding("down", "move(1)", "Layer", key_display="↑↓", tooltip="Next layer's weight"),
        Binding("right", "image(1)", "Image", key_display="←→", tooltip="Next image of the batch"),
        Binding("left", "image(-1)", show=False),
    ]
    _image = 0
    _is_turned = False  # to the maths, on a screen with room for only one part

    @property
    def _own(self) -> StepReport | None:
        """The step that was just taken, unless another moment is in view."""
        run = self._browser.run
        if run is None or run.stepped is None or self._browser.epoch is not None:
            return None
        return run.stepped if run.stepped.step == run.step else None

    @property
    def report(self) -> StepReport | None:
        return self._own or self._queries.value(NEXT_STEP)

    def queries_for_model(self) -> list[Query]:
        if self._own or self._browser.step is None:
            return []
        return [NEXT_STEP.query(NextStep)]

    def state(self) -> object:
        return (
            self.report,
            self._browser.run.state if self._browser.run else None,
            self._queries.news(NEXT_STEP),
            self.cursor,
            self._image,
            self._is_turned,
            self._browser.state,
        )

    def titles(self) -> tuple[str, str]:
        report = self.report
        run = self._browser.run
        if self._is_turned or not (report and run):
            return "Step", self._browser.describe()
        where = f"the one after {run.info.moment(report.step - 1)}, taken on a copy"
        if run.state == "finished" and report.step > run.step:
            where = "the next one, if the run were extended"
        return f"Step {report.step:,}", "" if self._own else where

    def action_image(self, by: int) -> None:
        if self._is_turned:
            self._browser.move(by)
        else:
            self._image += by

    def action_turn(self) -> None:
        self._is_turned = not self._is_turned

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "turn":
            return self.size.height < ROOM_FOR_BOTH and self._browser.run is not None
        return action != "move" if self._is_turned else self.report is not None

    def on_resize(self) -> None:
        self._is_turned = self._is_turned and self.size.height < ROOM_FOR_BOTH

    def rows(self) -> Sequence[LayerStep]:
        return self.report.layers if self.report else []

    def columns(self) -> list[Column[LayerStep]]:
        norms = [layer.gradient_norm for layer in self.rows()]

        def length(layer: LayerStep) -> str:
            return log_bar(layer.gradient_norm, norms)

        def share(layer: LayerStep) -> float | None:
            return layer.update_norm / layer.weight_norm if layer.weight_norm else None

        return [
            Column("layer", 12, lambda layer: abridged(layer.name, 14), need=9, is_text=True),
            Column("gradient", 8, lambda layer: layer.gradient_norm, "{:.1e}".format, need=8),
            Column("log scale", 14, length, need=1, is_text=True),
            Column("update", 7, lambda layer: layer.update_norm, "{:.1e}".format, need=7),
            Column("relative", 8, share, _rough_percent, need=6),
        ]

    def draw(self, width: int, height: int) -> Lines:
        if height < ROOM_FOR_BOTH:
            part = self._forward if self._is_turned else self._backward
            return centred(part(width, height), width, height)
        forward = self._forward(width, MATHS_HEIGHT)
        backward = self._backward(width, height - len(forward) - 2)
        rule = Text("─" * width, self.palette.faint)
        return centred([*forward, Text(), rule, *backward], width, height)

    def _forward(self, width: int, height: int) -> Lines:
        browser = self._browser
        now = browser.evaluation
        if (reason := browser.why_empty()) or now is None:
            return notice(reason or HOW, width, 0, self.palette.muted)
        sample = browser.sample
        title = f"From logits to loss: {browser.split} image #{sample}, {browser.moment}"
        example = worked_example(
            browser.image,
            now.logits[sample],
            int(now.labels[sample]),
            browser.classes,
            now.settings,
            (width, height - 1),
            self.palette,
        )
        return [fit(title, width, BOLD, "center"), *centred(example, width)]

    def _backward(self, width: int, height: int) -> Lines:
        palette = self.palette
        if (report := self.report) is None or not report.layers:
            run = self._browser.run
            message = run.message if run else ""
            return notice(self._queries.news(NEXT_STEP) or message or HOW, width, 0, palette.muted)
        gap = [Text()] if height > 24 else []
        outcome = palette.good if report.loss_after < report.loss else palette.bad
        heading = Text.assemble(
            (f"{counted(report.batch_size, 'image')}, rate {report.rate:.3g}.  ", palette.muted),
            (f"Loss {number(report.loss, 4)}, and afterwards ", BOLD),
            (number(report.loss_after, 4), BOLD + outcome),
        )
        errors = self._errors(report, width)
        weight = self._weight(report, width)
        room = height - 1 - len(errors) - max(len(weight), 3) - 2 * len(gap)
        spare = [Text()] if room > 8 else []
        room -= len(spare)
        wide = 42 if width < 110 else 58
        batch = self._batch(report, width - wide - 3, room)
        table_height = max(len(batch), min(room, len(report.layers) + 1))
        table = centred(super().draw(wide, table_height), wide, len(batch))
        lines: Lines = []
        for part in ([heading], gap, beside([batch, table], gap=3), gap, errors, spare, weight):
            lines += centred(part, width)
        return lines

    def _batch(self, report: StepReport, width: int, height: int) -> Lines:
        side, columns, rows = best_grid(
            (width, min(height, 16)), report.images.shape[1:], 1, enough=3
        )
        chosen = self._image % len(report.images)
        per_page = columns * rows
        first = chosen // per_page * per_page
        tiles = []
        for each in range(first, min(first + per_page, len(report.images))):
            style = self.palette.cursor if each == chosen else self.palette.muted
            caption = [(self._browser.classes[report.labels[each]], style)]
            tiles.append(tile(report.images[each], caption, side, self.palette))
        return in_rows(tiles, columns)

    def _errors(self, report: StepReport, width: int) -> Lines:
        """The chosen image's scores, less its targets: where backpropagation starts."""
        names = self._browser.classes
        palette = self.palette
        at = self._image % len(report.images)
        true = int(report.labels[at])
        title = LOSSES[report.settings.loss].error
        found = scores(report.logits[at], report.settings)
        wanted = targets(np.array([true]), len(names), report.settings)[0]
        cell = max(7, min(13, max(map(cell_len, names)) + 1, (width - 6) // len(names)))
        lines = [fit(word, 6, palette.muted) for word in ("class", title[0], "y", title)]
        for label in shown_classes(found, true, (width - 6) // cell):
            style = palette.good + BOLD if label == true else PLAIN
            figures = (
                f"{x:.3f}" if abs(x) < 10 else f"{x:.0e}"
                for x in (found[label], wanted[label], found[label] - wanted[label])
            )
            for line, text in zip(lines, (abridged(names[label], cell - 1), *figures), strict=True):
                line.append_text(fit(text, cell, style, "right"))
        return lines

    def _weight(self, report: StepReport, width: int) -> Lines:
        layer = report.layers[self.cursor]
        for digits in (6, 5, 4):
            written, _ = update_in_numbers(layer, report.rate, report.settings, digits)
            if max(map(len, written)) <= width:
                break
        title = f"{layer.name}'s steepest, {layer.weight}: "
        gradient = layer.gradient + 0.0  # adding zero turns −0 into 0
        title += f"w = {layer.before:.6g}, g = {gradient:.6g}"
        lines = wrapped(title, width, BOLD)
        for step in written[:-1]:
            lines += wrapped(step, width)
        return lines + wrapped(written[-1], width, self.palette.accent + BOLD)
