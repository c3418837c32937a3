"""As many images of the current selection as fit."""

import os

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding

from mnist_tui.drawing.image import TILE, picture
from mnist_tui.drawing.lines import Lines, abridged, centred
from mnist_tui.drawing.tiles import Caption, captioned, grid, in_rows
from mnist_tui.ui.widgets.canvas import BrowsingCanvas
from mnist_tui.ui.widgets.messages import Attempt, GoTo, send

ENOUGH_TILES = 18  # full-size images are used where this many fit


class GalleryView(BrowsingCanvas):
    BINDINGS = [
        Binding("enter", "inspect", "Inspect", tooltip="Inspect this image"),
        Binding("z", "resize", "Size", tooltip="Full or half size"),
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("pagedown", "pages(1)", show=False),
        Binding("pageup", "pages(-1)", show=False),
    ]
    _is_resized = False
    _page: object = None
    _images: dict[int, Lines] = {}

    @property
    def _caption_lines(self) -> int:
        return 1 + self._has_long_names + bool(self._browser.source(0))

    @property
    def _has_long_names(self) -> bool:
        return max(map(cell_len, self._browser.classes), default=0) > 4

    def _grid(self, scale: float) -> tuple[int, int]:
        return grid(*self.size, scale, self._caption_lines)

    @property
    def _scale(self) -> float:
        columns, rows = self._grid(1)
        return 1 if (columns * rows >= ENOUGH_TILES) != self._is_resized else 0.5

    def state(self) -> object:
        return self._browser.state, self._is_resized

    def titles(self) -> tuple[str, str]:
        browser = self._browser
        place = browser.describe()
        about = (browser.source(browser.sample), browser.remark, place) if place else ()
        said = abridged(" · ".join(filter(None, about)), self.size.width - 4)
        return f"Gallery · true → predicted · {browser.moment}", said

    def action_inspect(self) -> None:
        send(self, GoTo("inspector"))

    def action_resize(self) -> None:
        self._is_resized = not self._is_resized

    def action_move(self, by: int) -> None:
        browser = self._browser
        rank = browser.rank or 0
        wanted = rank + by * self._grid(self._scale)[0]
        browser.move(max(0, min(len(browser.indices) - 1, wanted)) - rank)

    def action_pages(self, by: int) -> None:
        self.action_move(by * self._grid(self._scale)[1])

    def on_click(self, event: events.Click) -> None:
        if (sample := event.style.meta.get("sample")) is not None:
            is_second = sample == self._browser.sample
            self._browser.sample = sample
            self.post_message(Attempt(self.action_inspect if is_second else lambda: None))

    def _caption(self, sample: int, width: int) -> Caption:
        browser = self._browser
        names = self._browser.classes
        palette = self.palette
        parts = [names[browser.labels[sample]], "→ ?"]
        style = palette.muted
        if now := browser.evaluation:
            mark, style = ("✓", palette.good) if now.right[sample] else ("✗", palette.bad)
            parts[1] = f"→ {abridged(names[now.predicted[sample]], width - 4)} {mark}"
        style = palette.cursor if sample == browser.sample else style
        lines = [(text, style) for text in (parts if self._has_long_names else [" ".join(parts)])]
        name = browser.source(sample).rpartition(os.sep)[2].rpartition(", ")[2]
        return [*lines, (name, palette.muted)][: self._caption_lines]

    def draw(self, width: int, height: int) -> Lines:
        browser = self._browser
        part = self._browser.part
        scale = self._scale
        if (reason := self._browser.why_empty()) or part is None:
            return self.say(reason or "This run's images are not at hand.")
        columns, rows = self._grid(scale)
        first = (browser.rank or 0) // (columns * rows) * (columns * rows)
        samples: list[int] = browser.indices[first : first + columns * rows].tolist()
        if (page := (part, samples, scale, self.palette)) != self._page:
            self._page = page
            self._images = {s: picture(part.images(s), self.palette, scale) for s in samples}

        tiles = [
            [
                Text.assemble(line, style=Style(meta={"sample": sample}))
                for line in captioned(
                    self._images[sample], self._caption(sample, int(TILE * scale))
                )
            ]
            for sample in samples
        ]
        return centred(in_rows(tiles, columns), width, height)
