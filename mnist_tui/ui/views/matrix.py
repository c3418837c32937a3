"""The confusion matrix, as a heat map to move over, beside accuracy against confidence."""

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.color import Color

from mnist_tui.analysis.calibration import Calibration
from mnist_tui.analysis.confusion import Confusion
from mnist_tui.analysis.selection import Selection
from mnist_tui.drawing.calibration import calibration_chart
from mnist_tui.drawing.lines import Lines, beside, centred, first_that_fits, fit, window
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.text.figures import counted
from mnist_tui.ui.widgets.canvas import BrowsingCanvas
from mnist_tui.ui.widgets.messages import Attempt, GoTo, send

SHARE_WIDTH = 6
OTHER_LINES = 7  # two above the cells, and five below
LEAST_CHART_WIDTH = 22


def _share(fraction: float | None, width: int = SHARE_WIDTH) -> str:
    if fraction is None:
        return "–"
    if fraction == 1:
        return "100%"
    if width < len("99.9%"):
        return f"{min(fraction, 0.99):.0%}"
    return f"{min(fraction, 0.999):.1%}"  # so that rounding never hides a mistake


class MatrixView(BrowsingCanvas):
    BINDINGS = [
        Binding("enter", "inspect", "Browse cell", tooltip="Browse this cell's images"),
        Binding("n", "worst", "Worst pair", tooltip="Next most confused pair"),
        Binding("up", "step(-1, 0)", show=False),
        Binding("down", "step(1, 0)", show=False),
        Binding("left", "step(0, -1)", show=False),
        Binding("right", "step(0, 1)", show=False),
    ]
    shared_keys = ("epoch",)
    _cell: tuple[int, int] | None = None
    _rows = range(0)
    _columns = range(0)

    @property
    def confusion(self) -> Confusion | None:
        evaluation = self._browser.evaluation
        return Confusion.of(evaluation) if evaluation else None

    def cell(self, confusion: Confusion) -> tuple[int, int]:
        if self._cell is None or max(self._cell) >= len(confusion.counts):
            worst = confusion.worst_pairs(1)
            self._cell = worst[0][:2] if worst else (0, 0)
        return self._cell

    def state(self) -> object:
        return self._browser.evaluation, self._cell

    def titles(self) -> tuple[str, str]:
        now = self._browser.evaluation
        wrong = counted(now.mistakes, "mistake") if now else ""
        return f"Confusion · {self._browser.moment}", wrong

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._browser.evaluation is not None

    def action_step(self, down: int, right: int) -> None:
        if confusion := self.confusion:
            row, column = self.cell(confusion)
            count = len(confusion.counts)
            self._cell = (row + down) % count, (column + right) % count

    def action_worst(self) -> None:
        if (confusion := self.confusion) is None:
            return
        pairs = [(true, predicted) for true, predicted, _ in confusion.worst_pairs(20)]
        if pairs:
            here = self.cell(confusion)
            position = pairs.index(here) + 1 if here in pairs else 0
            self._cell = pairs[position % len(pairs)]

    def action_inspect(self) -> None:
        if confusion := self.confusion:
            true, predicted = self.cell(confusion)
            self._browser.select(Selection("all", true, predicted, "confident mistakes"))
            send(self, GoTo("inspector"))

    def on_click(self, event: events.Click) -> None:
        if cell := event.style.meta.get("cell"):
            is_second = tuple(cell) == self._cell
            self._cell = (cell[0], cell[1])
            self.post_message(Attempt(self.action_inspect) if is_second else Attempt())

    def _heat(self, count: int, worst: int, *, is_right: bool) -> Style:
        """Scaled to the largest error, not to the diagonal, which would drown every error."""
        palette = self.palette
        base = palette.good if is_right else palette.bad
        if not count:
            return palette.faint
        strength = 0.14 if is_right else 0.1 + 0.75 * (count / worst) ** 0.7
        if palette.background is None or base.color is None:
            if strength > 0.55:
                return base + BOLD
            return base if is_right or strength > 0.3 else PLAIN
        ground = Color(*palette.background).blend(Color.from_rich_color(base.color), strength)
        if not palette.can_blend:
            if is_right:
                return base
            level = min(3, int(4 * count / worst))
            pale = 215 - 40 * level
            is_dark = Color(*palette.background).brightness < 0.5
            ground = Color(95 + 40 * level, 0, 0) if is_dark else Color(255, pale, pale)
        ink = base.color if is_right else ground.get_contrast_text(1).rich_color
        return Style(color=ink, bgcolor=ground.rich_color)

    def draw(self, width: int, height: int) -> Lines:
        confusion = self.confusion
        names = self._browser.classes
        palette = self.palette
        now = self._browser.evaluation
        if confusion is None or now is None:
            return self.say(
                "The matrix appears with the first evaluation: train, or start and pause."
            )
        true, predicted = self.cell(confusion)
        name_width = max(5 if width < 100 else 9, min(width // 9, max(map(cell_len, names))))
        room = width - name_width - 1 - SHARE_WIDTH - max(LEAST_CHART_WIDTH, width // 4) - 2
        wide = max(4, len(str(confusion.counts.max())), min(13, room // len(names)))
        tall = max(1, min(wide // 2 - 1, (height - OTHER_LINES) // len(names)))
        self._columns = window(len(names), predicted, room // wide, self._columns.start)
        self._rows = window(len(names), true, (height - OTHER_LINES) // tall, self._rows.start)

        def line(
            label: str, cells: list[Text], last: str = "", style: Style = palette.muted
        ) -> Text:
            start = fit(label, name_width, style, "right").append(" ")
            return Text.assemble(start, *cells, fit(last, SHARE_WIDTH, palette.muted, "right"))

        def small(text: str, style: Style) -> Text:
            return fit(text, wide - 1, style, "center").append(" ")

        lit = palette.accent + BOLD
        shown = self._columns
        count = len(names)
        more = f" {shown.start + 1}–{shown.stop} of {count}" if len(shown) < count else ""
        heads = [small(names[c], lit if c == predicted else BOLD) for c in shown]
        title = fit(f"predicted{more}", wide * len(shown), palette.muted, "center")
        lines = [line("", [title]), line("true", heads, "recall")]
        worst = max(1, int(confusion.errors.max()))
        for row in self._rows:
            for part in range(tall):
                cells = []
                is_middle = part == (tall - 1) // 2
                for column in self._columns:
                    count = int(confusion.counts[row, column])
                    style = self._heat(count, worst, is_right=row == column)
                    if (row, column) == (true, predicted):
                        style = palette.cursor
                    style += Style(meta={"cell": (row, column)})
                    figure = str(count or "·")
                    cells.append(fit(figure if is_middle else "", wide, style, "center"))
                name = names[row] if is_middle else ""
                recall = _share(confusion.recall(row)) if is_middle else ""
                lines.append(line(name, cells, recall, lit if row == true else BOLD))
        shares = [
            fit(_share(confusion.precision(c), wide - 1), wide, palette.muted, "center")
            for c in shown
        ]
        table = [*lines, line(first_that_fits(name_width, "precision", "prec."), shares)]
        calibration = Calibration.of(now)
        chart_width = min(60, width - table[0].cell_len - 2)
        size = chart_width, min(height - 4, max(13, chart_width // 2))
        chart = centred(calibration_chart(calibration, size, palette), 0, len(table))
        both = centred(beside([centred(table, 0, len(chart)), chart], gap=2), width)
        sentence = fit(calibration.sentence(), width, palette.accent, "center")
        return centred([*both, Text(), *self._summary(confusion, width), sentence], width, height)

    def _summary(self, confusion: Confusion, width: int) -> Lines:
        names = self._browser.classes
        true, predicted = self.cell(confusion)
        count = counted(int(confusion.counts[true, predicted]), "image")
        here = f"true {names[true]}, predicted {names[predicted]}: {count}"
        worst = "most confused:"
        for row, column, errors in confusion.worst_pairs(8):
            pair = f"  {names[row]} → {names[column]} ({errors})"
            if cell_len(worst + pair) <= width:
                worst += pair
        if not confusion.errors.any():
            worst = "no mistakes"
        return [fit(here, width, BOLD, "center"), fit(worst, width, self.palette.muted, "center")]
