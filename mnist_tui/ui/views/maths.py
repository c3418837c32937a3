"""The inspected sample's way from logits to loss, in its real numbers."""

from rich.cells import cell_len
from rich.text import Text

from mnist_tui.analysis.scores import READINGS
from mnist_tui.analysis.working import Working, work_out
from mnist_tui.architectures import SIDE
from mnist_tui.drawing.bars import Bars, shown_classes
from mnist_tui.drawing.image import grey_image
from mnist_tui.drawing.lines import Lines, beside, centred, fit, wrapped
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.ui.canvas import Canvas
from mnist_tui.ui.panes.inspector import inspected_image, nothing_to_show

CELL = 9
TEXT_WIDTH = 84


def _figure(value: float) -> str:
    """At most 8 characters, however large."""
    for places in (4, 2):
        if len(text := f"{value:.{places}f}") < CELL:
            return text
    return f"{value:.1e}"


class Body(Canvas):
    def state(self) -> object:
        browser = self.bench.browser
        return self.bench.data, browser.evaluation, browser.sample, browser.selection

    def titles(self) -> tuple[str, str]:
        browser = self.bench.browser
        place = "" if nothing_to_show(self.bench) else browser.describe(self.bench.classes)
        return f"Maths · #{browser.sample} · {browser.moment}", place

    def draw(self, width: int, height: int) -> Lines:
        browser, now = self.bench.browser, self.bench.browser.evaluation
        if (reason := nothing_to_show(self.bench)) or now is None:
            return self.say(
                reason or "The numbers appear with the first evaluation: train, or start and pause."
            )
        logits, true = now.logits[browser.sample], int(now.labels[browser.sample])
        working = work_out(logits, true, now.settings)
        pixels = inspected_image(self.bench)
        has_image = pixels is not None and width >= TEXT_WIDTH + SIDE
        room = min(TEXT_WIDTH, width - (SIDE + 3) * has_image)

        *steps, result = working.steps
        prose = [line for step in steps for line in wrapped(step, room)]
        prose += wrapped(result, room, self.palette.accent + BOLD)
        bars = Bars(self.bench.classes, logits, READINGS[now.settings.loss], true)
        lines = [*self._table(working, bars, room, height - len(prose) - 3), Text(), *prose]
        if pixels is not None and has_image:
            scale = 2 if width >= TEXT_WIDTH + 2 * SIDE + 3 and height >= SIDE else 1
            lines = beside([grey_image(pixels, self.palette, scale), lines], gap=3)
        return centred(lines, width, height)

    def _table(self, working: Working, bars: Bars, width: int, most_rows: int) -> Lines:
        assert bars.scores is not None
        columns, names = working.columns, bars.classes
        name_width = min(width - CELL * len(columns) - 2, max(5, *map(cell_len, names)))
        cell = min(CELL + 2, (width - name_width - 2) // len(columns))

        def row(name: str, mark: str, cells: list[str]) -> str:
            return f"{fit(name, name_width, align='right').plain} {mark}" + "".join(
                c.rjust(cell) for c in cells
            )

        lines = [Text(row("class", " ", [c.title for c in columns]), self.palette.muted + BOLD)]
        for label in shown_classes(bars.scores, bars.true, most_rows):
            mark, style = bars.look(label, self.palette)
            text = row(names[label], mark, [_figure(c.values[label]) for c in columns])
            lines.append(Text(text, PLAIN if mark == " " else style + BOLD))
        totals = ["" if c.total is None else _figure(c.total) for c in columns]
        return [*lines, Text(row("sum", " ", totals), self.palette.muted)]
