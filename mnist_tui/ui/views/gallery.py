"""As many images of the current selection as fit."""

import os

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding

from mnist_tui.drawing.image import TILE, picture, side_for
from mnist_tui.drawing.lines import Lines, abridged, centred
from mnist_tui.drawing.tiles import Caption, Grid, best_grid, captioned, grid, in_rows
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.queries import ModelQueries
from mnist_tui.ui.widgets.canvas import LABEL_KEYS, BrowsingCanvas
from mnist_tui.ui.widgets.messages import Attempt, GoTo, send

ENOUGH_TILES = 12  # the images are as large as lets this many fit
SHORTEST_NAME = 8  # cells, below which a file's name is left out


class GalleryView(BrowsingCanvas):
    BINDINGS = [
        Binding("enter", "inspect", "Inspect", tooltip="Inspect this image"),
        Binding("z", "zoom", "Zoom", tooltip="Zoom: larger, then smaller"),
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("pagedown", "pages(1)", show=False),
        Binding("pageup", "pages(-1)", show=False),
    ]
    shared_keys = (*BrowsingCanvas.shared_keys, *LABEL_KEYS)
    _zooms = 0
    _page: object = None
    _images: dict[int, Lines] = {}

    def __init__(self, browser: Browser, queries: ModelQueries) -> None:
        super().__init__(browser, queries)
        browser.begin_with_mistakes()

    @property
    def _caption_lines(self) -> int:
        lines = 2 if self._has_long_names else 1
        if self._browser.source(0):
            lines += 1
        return lines

    @property
    def _has_long_names(self) -> bool:
        return max(map(cell_len, self._browser.classes), default=0) > 4

    @property
    def _grid(self) -> Grid:
        """Each zoom doubles the pictures until one fills the screen. Then come the smallest."""
        image = self._browser.image
        shape = (TILE, TILE) if image is None else image.shape
        width, height = size = self.size
        lines = self._caption_lines
        # An audit's list shrinks with each decision, and the pictures must hold still.
        count = ENOUGH_TILES if self._browser.is_auditing else len(self._browser.indices)
        count = min(ENOUGH_TILES, max(1, count))
        usual = best_grid((width, height), shape, lines, count).side
        largest = side_for(shape, width, height - lines)
        sides = dict.fromkeys([*(min(largest, usual * 2**n) for n in range(5)), TILE // 2])
        return grid(size, list(sides)[self._zooms % len(sides)], lines)

    def state(self) -> object:
        return self._browser.state, self._zooms

    def titles(self) -> tuple[str, str]:
        browser = self._browser
        key = "label → suggested" if browser.selection.show == "suspect" else "true → predicted"
        return f"Gallery · {key} · {browser.moment}", self._about_sample(self.size.width - 4)

    def _about_sample(self, room: int) -> str:
        """The file's name gets whatever room the rest leaves."""
        browser = self._browser
        if browser.why_empty():
            return ""
        if browser.is_auditing:  # The count takes in other splits than the one shown.
            left = f"{len(browser.undecided):,} left, {len(browser.indices):,} in {browser.split}"
            about = " · ".join(filter(None, (browser.remark, left)))
        else:
            about = browser.describe()
        room_for_name = room - cell_len(f" · {about}")
        source = browser.source(browser.sample)
        if source and room_for_name >= SHORTEST_NAME:
            return f"{abridged(source, room_for_name)} · {about}"
        return abridged(about, room)

    def action_inspect(self) -> None:
        self._browser.is_filter_unasked = False  # so that n goes on through the mistakes
        send(self, GoTo("inspector"))

    def action_zoom(self) -> None:
        self._zooms += 1

    def action_move(self, by: int) -> None:
        browser = self._browser
        rank = browser.rank or 0
        wanted = rank + by * self._grid.columns
        browser.move(max(0, min(len(browser.indices) - 1, wanted)) - rank)

    def action_pages(self, by: int) -> None:
        self.action_move(by * self._grid.rows)

    def on_click(self, event: events.Click) -> None:
        if (sample := event.style.meta.get("sample")) is not None:
            is_second = sample == self._browser.sample
            self._browser.sample = sample
            self.post_message(Attempt(self.action_inspect) if is_second else Attempt())

    def _caption(self, sample: int, suggested: str | None, width: int) -> Caption:
        browser = self._browser
        names = self._browser.classes
        palette = self.palette
        true = names[browser.labels[sample]]
        predicted = "→ ?"
        style = palette.muted
        if suggested:  # the model itself may have learned the wrong label
            predicted = f"→ {abridged(suggested, width - 3)}?"
            style = palette.warning
        elif now := browser.evaluation:
            mark, style = ("✓", palette.good) if now.right[sample] else ("✗", palette.bad)
            predicted = f"→ {abridged(names[now.predicted[sample]], width - 4)} {mark}"
        if decision := browser.findings.decided.get((browser.split, sample)):
            predicted = decision.replace("relabelled", "now")
            style = palette.warning
        if sample == browser.sample:
            style = palette.cursor
        if self._has_long_names:
            lines = [(true, style), (predicted, style)]
        else:
            lines = [(f"{true} {predicted}", style)]
        # A source is a file's path, perhaps followed by a row. Only its last part fits.
        name = browser.source(sample).rpartition(os.sep)[2].rpartition(", ")[2]
        return [*lines, (name, palette.muted)][: self._caption_lines]

    def draw(self, width: int, height: int) -> Lines:
        browser = self._browser
        part = self._browser.part
        if (reason := self._browser.why_empty()) or part is None:
            return self.say(reason or "This run's images are not at hand.")
        side, columns, rows = self._grid
        per_page = columns * rows
        first = (browser.rank or 0) // per_page * per_page
        samples: list[int] = browser.indices[first : first + per_page].tolist()
        if (page := (part, samples, side, self.palette)) != self._page:
            self._page = page
            self._images = {s: picture(part.images(s), self.palette, side) for s in samples}

        findings = (each for each in browser.undecided if each.split == browser.split)
        suggested = {each.index: each.suggested for each in findings}
        tiles = []
        for sample in samples:
            caption = self._caption(sample, suggested.get(sample), side)
            lines = captioned(self._images[sample], caption)
            clickable = Style(meta={"sample": sample})
            tiles.append([Text.assemble(line, style=clickable) for line in lines])
        return centred(in_rows(tiles, columns), width, height)
