"""The inspected sample's way from logits to loss, in its real numbers."""

from rich.cells import cell_len
from rich.text import Text

from mnist_tui.analysis.derivation import Derivation, derive
from mnist_tui.drawing.bars import Bars, image_scale, shown_classes
from mnist_tui.drawing.image import TILE, picture
from mnist_tui.drawing.lines import Lines, abridged, beside, centred, fit, wrapped
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.ui.widgets.canvas import BrowsingCanvas

CELL = 9
TEXT_WIDTH = 86


def _figure(value: float) -> str:
    """At most 8 characters, however large."""
    for places in (4, 2):
        if len(text := f"{value:.{places}f}") < CELL:
            return text
    return f"{value:.1e}"


class MathsView(BrowsingCanvas):
    def titles(self) -> tuple[str, str]:
        browser = self._browser
        place = browser.describe()
        return f"Maths · #{browser.sample} · {browser.moment}", place

    def draw(self, width: int, height: int) -> Lines:
        browser = self._browser
        now = self._browser.evaluation
        if (reason := self._browser.why_empty()) or now is None:
            return self.say(
                reason or "The numbers appear with the first evaluation: train, or start and pause."
            )
        logits = now.logits[browser.sample]
        true = int(now.labels[browser.sample])
        derivation = derive(logits, true, now.settings)
        pixels = self._browser.image
        has_image = pixels is not None and width >= TEXT_WIDTH + TILE
        image_width = TILE + 3 if has_image else 0
        room = min(TEXT_WIDTH, width - image_width)

        *steps, result = derivation.steps
        prose: Lines = []
        for step in steps:
            prose += wrapped(step, room)
        prose += wrapped(result, room, self.palette.accent + BOLD)
        prose += wrapped(derivation.slope, room)
        bars = Bars(self._browser.classes, logits, browser.loss, true)
        lines = [*self._table(derivation, bars, room, height - len(prose) - 3), Text(), *prose]
        if pixels is not None and has_image:
            scale = min(3, image_scale(width - TEXT_WIDTH + 27, height))
            image = picture(pixels, self.palette, scale)
            lines = beside([centred(image, 0, len(lines)), centred(lines, 0, len(image))], gap=3)
        return centred(lines, width, height)

    def _table(self, derivation: Derivation, bars: Bars, width: int, most_rows: int) -> Lines:
        assert bars.scores is not None
        columns = derivation.columns
        names = bars.classes
        if width - CELL * len(columns) - 2 < min(9, max(map(cell_len, names))):
            columns = {title: each for title, each in columns.items() if title != "z − max"}
        name_width = min(width - CELL * len(columns) - 2, max(5, *map(cell_len, names)))
        cell = min(CELL + 2, (width - name_width - 2) // len(columns))

        def row(name: str, mark: str, cells: list[str]) -> str:
            fitted = fit(abridged(name, name_width), name_width, align="right").plain
            figures = "".join(each.rjust(cell) for each in cells)
            return f"{fitted} {mark}{figures}"

        corner = "class" if name_width >= len("class") else ""
        lines = [Text(row(corner, " ", list(columns)), self.palette.muted + BOLD)]
        for label in shown_classes(bars.scores, bars.true, most_rows):
            mark, style = bars.look(label, self.palette)
            text = row(names[label], mark, [_figure(c[label]) for c in columns.values()])
            lines.append(Text(text, PLAIN if mark == " " else style + BOLD))
        totals = [_figure(derivation.totals[c]) if c in derivation.totals else "" for c in columns]
        return [*lines, Text(row("sum", " ", totals), self.palette.muted)]
