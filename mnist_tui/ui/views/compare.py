"""Two runs side by side: their settings, their curves, and the images that they disagree on."""

from dataclasses import replace

import numpy as np
from rich.cells import cell_len
from rich.text import Text
from textual.binding import Binding

from mnist_tui.analysis.selection import Selection
from mnist_tui.drawing.chart import chart, counts_steps
from mnist_tui.drawing.image import TILE
from mnist_tui.drawing.lines import Lines, abridged, beside, centred, fit, notice, wrapped
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.drawing.tiles import best_grid, in_rows, tile
from mnist_tui.errors import InputError
from mnist_tui.inference.comparison import Comparison, compare, latest_evaluation, rival
from mnist_tui.runs.differences import can_share_loss_axis
from mnist_tui.runs.history import History
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.shown_runs import ShownRuns
from mnist_tui.ui.widgets.canvas import Canvas
from mnist_tui.ui.widgets.messages import GoTo, send

LABEL_WIDTH = 15
NO_PAIR = "It takes two runs: change something and press r, or in Runs press c on each of two."


class CompareView(Canvas):
    BINDINGS = [
        Binding("f,enter", "browse('fixed')", "Fixed", tooltip="Browse what B fixed"),
        Binding("b", "browse('broken')", "Broken", tooltip="Browse what B broke"),
        Binding("s", "swap", "Swap", tooltip="Swap A and B"),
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

    def titles(self) -> tuple[str, str]:
        return "Compare", ""

    def action_swap(self) -> None:
        self._shown.compare(*self._pair[::-1], by_age=False)

    def action_browse(self, show: str) -> None:
        (a, b) = self._pair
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
        half = (width - 3) // 2
        images = beside(
            [self._images(a, b, word, half, height * 2 // 5) for word in ("fixed", "broken")], gap=3
        )
        room = height - len(images) - is_roomy
        wide = max(46 + 4 * (is_roomy and width > 90), min(80, width * 9 // 20))
        verdict = wrapped(
            result.verdict() if is_roomy else result.summary(), wide - 2, self.palette.accent
        )
        table = self._table(result, wide, room - len(verdict) - is_roomy, is_roomy)
        scale = self._shown.scale
        scale = scale if can_share_loss_axis(a, b) else replace(scale, measure="accuracy")
        curves = chart(b, [a], (width - wide - 2, room - 1), scale, self.palette, "AB")
        title = fit(
            f"{scale} by {'step' if counts_steps([a, b]) else 'epoch'}",
            width - wide - 2,
            self.palette.muted,
        )
        text = centred([*table, *[Text()] * is_roomy, *verdict], wide, room)
        return [*beside([text, [title, *curves]], gap=2), *[Text()] * is_roomy, *images]

    def _table(self, result: Comparison, width: int, height: int, has_interval: bool) -> Lines:
        heading, *rows = result.rows()
        rows, accuracy = rows[: None if has_interval else -1], rows[-2]
        last = 2 + has_interval
        if len(rows) > (room := max(last + 1, height - 1)):
            rows[room - last - 1 : -last] = [("…", f"{len(rows) - room + 1} more differ", "")]
        column = (width - LABEL_WIDTH) // 2 - 1
        lines = []
        for row in (heading, *rows):
            styles = [BOLD if row is accuracy else PLAIN] * 2
            if row is heading:
                styles = [self.palette.pins[0] + BOLD, self.palette.warning + BOLD]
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
        other = rival(a, b)
        now = latest_evaluation(b)
        found = np.flatnonzero(other.fixed(now) if word == "fixed" else other.broken(now))
        sureness = other.scores.max(1) if word == "fixed" else now.confidence  # of the wrong one
        found = found[np.argsort(-sureness[found], kind="stable")]
        style = palette.good if word == "fixed" else palette.bad
        title = fit(
            f"B {word.replace('broken', 'broke')} {len(found):,}", width, style + BOLD, "center"
        )
        if data is None or data.about.test_fingerprint != b.info.data.test_fingerprint:
            return [title, *notice(f"{word[0]} browses them.", width, 1, palette.muted)]
        is_short = max(map(cell_len, names)) <= 3
        scale, columns, rows = best_grid(width, height, 1 if is_short else 2, 3)
        tiles = []
        marks = "✗✓" if word == "fixed" else "✓✗"
        for each in found[: columns * rows]:
            room = 3 if is_short else int(TILE * scale) - 4
            said = zip(
                "AB", (str(other.answers[each]), names[now.predicted[each]]), marks, strict=True
            )
            answers = [
                (
                    f"{run} {abridged(name, room)} {mark}",
                    palette.good if mark == "✓" else palette.bad,
                )
                for run, name, mark in said
            ]
            caption = [("  ".join(text for text, _ in answers), style)] if is_short else answers
            tiles.append(tile(data.test.images[each], caption, scale, palette))
        return [title, *centred(in_rows(tiles, columns), width)]
