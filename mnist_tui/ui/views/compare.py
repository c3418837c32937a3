"""Two runs side by side: their settings, their curves, and the images that they disagree on."""

from functools import lru_cache

import numpy as np
from rich.cells import cell_len
from rich.text import Text
from textual.binding import Binding

from mnist_tui.analysis.evaluation import Evaluation
from mnist_tui.analysis.selection import Rival, Selection
from mnist_tui.drawing.chart import chart, chart_caption, chart_title
from mnist_tui.drawing.lines import (
    Lines,
    abridged,
    beside,
    centred,
    first_that_fits,
    fit,
    notice,
    wrapped,
)
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.drawing.tiles import best_grid, in_rows, tile
from mnist_tui.errors import InputError
from mnist_tui.inference.comparison import Comparison, compare, latest_evaluation, rival
from mnist_tui.runs.history import History
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.shown_runs import ShownRuns
from mnist_tui.ui.widgets.canvas import Canvas
from mnist_tui.ui.widgets.messages import GoTo, send

LABEL_WIDTH = 16
NO_PAIR = "It takes two runs: change something and press r, or in the List press = on each of two."


@lru_cache(maxsize=1)
def _results(a: History, b: History, epochs: tuple[int, int]) -> tuple[Rival, Evaluation]:
    """A's and B's, image by image. They are read again only when `epochs` has changed."""
    return rival(a, b), latest_evaluation(b)


class CompareView(Canvas):
    BINDINGS = [
        Binding("left", "browse('fixed')", "Browse fixed", tooltip="Browse what B fixed"),
        Binding("right", "browse('broken')", "Browse broken", tooltip="Browse what B broke"),
        Binding("equals_sign", "swap", "Swap", tooltip="Compare the other way round"),
    ]

    def __init__(self, shown: ShownRuns, browser: Browser) -> None:
        super().__init__()
        self._shown = shown
        self._browser = browser

    @property
    def _pair(self) -> tuple[History, History]:
        if (pair := self._shown.pair) is None:
            raise InputError(NO_PAIR)
        return pair

    def state(self) -> object:
        return (
            [run.revision for run in self._shown.pair or ()],
            self._shown.scale,
            self._browser.data,
        )

    @property
    def shared_keys(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("measure",) if self._shown.pair else ()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._shown.pair is not None

    def titles(self) -> tuple[str, str]:
        return "Compare", ""

    def action_swap(self) -> None:
        a, b = self._pair
        self._shown.compare(b, a, by_age=False)

    def action_browse(self, show: str) -> None:
        a, b = self._pair
        browser = self._browser
        other = rival(a, b)
        self._shown.compare(a, b, by_age=False)
        self._shown.view(b)
        browser.other = other
        if b.preview:
            browser.show_epoch(len(b.epochs))  # the counts are of whole epochs
        browser.select(Selection(show))
        send(self, GoTo("inspector"))

    def draw(self, width: int, height: int) -> Lines:
        if self._shown.pair is None:
            return self.say(NO_PAIR)
        a, b = self._pair
        result = compare(a, b)
        is_roomy = height > 24
        blank = [Text()] if is_roomy else []
        half = (width - 3) // 2
        fixed = self._images(a, b, "fixed", half, height * 2 // 5)
        broken = self._images(a, b, "broken", half, height * 2 // 5)
        images = beside([fixed, broken], gap=3)
        room = height - len(images) - len(blank)

        least_width = 50 if is_roomy and width > 90 else 46
        wide = max(least_width, min(80, width * 9 // 20))
        sentence = result.verdict() if is_roomy else result.summary()
        verdict = wrapped(sentence, wide - 2, self.palette.accent)
        table = self._table(result, wide, room - len(verdict) - len(blank), has_interval=is_roomy)
        text = centred([*table, *blank, *verdict], wide, room)
        curves = self._curves(a, b, width - wide - 2, room)
        return [*beside([text, curves], gap=2), *blank, *images]

    def _curves(self, a: History, b: History, width: int, height: int) -> Lines:
        scale = self._shown.scale
        title = chart_title([a, b], scale)
        caption = chart_caption([a, b], scale)
        unit = first_that_fits(width, caption, caption.rpartition(" · ")[2])
        return [
            fit(
                first_that_fits(width, title, title.partition(" · ")[0]), width, self.palette.muted
            ),
            *chart([a, b], (width, height - 2), scale, self.palette, names="AB"),
            fit(unit, width, self.palette.muted, "right"),
        ]

    def _table(self, result: Comparison, width: int, height: int, *, has_interval: bool) -> Lines:
        heading, *differences, epoch, accuracy, interval = result.rows()
        results = [epoch, accuracy]
        if has_interval:
            results.append(interval)
        room = max(1, height - 1 - len(results))
        if len(differences) > room:
            shown = differences[: room - 1]
            differences = [*shown, ("…", f"{len(differences) - len(shown)} more differ", "")]
        column = (width - LABEL_WIDTH) // 2 - 1
        lines = []
        for row in (heading, *differences, *results):
            styles = [BOLD if row is accuracy else PLAIN] * 2
            if row is heading:
                styles = [style + BOLD for style in self.palette.series[:2]]
            cells = (
                fit(abridged(cell, column), column, style).append(" ")
                for cell, style in zip(row[1:], styles, strict=True)
            )
            lines.append(Text.assemble(fit(row[0], LABEL_WIDTH, self.palette.muted), *cells))
        return lines

    def _images(self, a: History, b: History, word: str, width: int, height: int) -> Lines:
        palette = self.palette
        data = self._browser.data
        names = b.info.data.classes
        other, now = _results(a, b, (len(a.epochs), len(b.epochs)))
        if word == "fixed":
            found = np.flatnonzero(other.fixed(now))
            wrong_confidence = other.scores.max(1)
            verb = "fixed"
            style = palette.good
            mark_a, mark_b = "✗", "✓"
        else:
            found = np.flatnonzero(other.broken(now))
            wrong_confidence = now.confidence
            verb = "broke"
            style = palette.bad
            mark_a, mark_b = "✓", "✗"
        found = found[np.argsort(-wrong_confidence[found], kind="stable")]
        title = fit(f"B {verb} {len(found):,}", width, style + BOLD, "center")
        if data is None or data.about.test_fingerprint != b.info.data.test_fingerprint:
            return [title, *notice("← and → browse them.", width, 1, palette.muted)]
        is_short = max(map(cell_len, names)) <= 3
        shape = data.test.images.shape[1:]
        side, columns, rows = best_grid((width, height), shape, 1 if is_short else 2, enough=3)
        room = 3 if is_short else side - 4
        style_of = {"✓": palette.good, "✗": palette.bad}
        tiles = []
        for each in found[: columns * rows]:
            said_a = f"A {abridged(str(other.answers[each]), room)} {mark_a}"
            said_b = f"B {abridged(names[now.predicted[each]], room)} {mark_b}"
            if is_short:
                caption = [(f"{said_a}  {said_b}", style)]
            else:
                caption = [(said_a, style_of[mark_a]), (said_b, style_of[mark_b])]
            tiles.append(tile(data.test.images[each], caption, side, palette))
        return [title, *centred(in_rows(tiles, columns), width)]
