"""The map: test images as points, laid out by what one layer makes of them."""

from typing import NamedTuple

import numpy as np
from rich.text import Text
from textual import events, work
from textual.binding import Binding

from mnist_tui.analysis.layout import laid_out
from mnist_tui.data.arrays import Floats, Ints
from mnist_tui.drawing.image import TILE, picture, side_for
from mnist_tui.drawing.lines import Lines, abridged, beside, centred, first_that_fits, fit
from mnist_tui.drawing.map import MISTAKE, cells_of, cloud, key_to, letters_of
from mnist_tui.drawing.palette import BOLD
from mnist_tui.inference.questions import Describe, Described
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.queries import ModelQueries, Query, Topic
from mnist_tui.ui.widgets.canvas import BrowsingCanvas
from mnist_tui.ui.widgets.messages import Attempt, GoTo, send

DESCRIBED: Topic[Described] = Topic("map")
FRAMES = 6  # in which the points move to their new places
FRAME_SECONDS = 0.05
MOST_REMEMBERED = 200  # layouts


class Layout(NamedTuple):
    run: object
    step: int
    described: Described
    places: Floats


class MapView(BrowsingCanvas):
    BINDINGS = [
        Binding("right", "layer(1)", "Layer", key_display="←→", tooltip="Next layer"),
        Binding("left", "layer(-1)", show=False),
        Binding("right_square_bracket", "app.epoch(1)", "Epoch", key_display="[ ]"),
        Binding("down", "move(1)", "Mistake", key_display="↑↓", tooltip="Next mistake"),
        Binding("up", "move(-1)", show=False),
        Binding("n", "point(1)", "Next", tooltip="Next point"),
        Binding("p", "point(-1)", show=False),
        Binding("enter", "inspect", "Inspect", tooltip="Inspect this image"),
    ]
    shared_keys = ("epoch",)

    def __init__(self, browser: Browser, queries: ModelQueries) -> None:
        super().__init__(browser, queries)
        self._layer = -1
        self._layout: Layout | None = None
        self._moving_from: Floats | None = None
        self._frame = FRAMES
        self._laid_out_count = 0
        self._is_laying_out = False
        # Going back to a layer or an epoch gives the picture that it gave before.
        self._remembered: dict[tuple[object, int, int], Floats] = {}
        self._cloud_size = (1, 1)

    def on_mount(self) -> None:
        if self._browser.split != "test":
            self._browser.turn_to_split("test")
        self._ticker = self.set_interval(FRAME_SECONDS, self._next_frame, pause=True)

    # From the worker's answer to a layout

    def queries_for_model(self) -> list[Query]:
        """While the run trains, each layout that is done asks for the next."""
        layer = self._layer
        is_live = self._browser.refresh_count is not None
        key = layer, self._laid_out_count if is_live else None
        return [DESCRIBED.query(lambda: Describe(layer), key=key, is_live=is_live)]

    def sync(self) -> None:
        answer = self._queries.latest(DESCRIBED)
        shown = self._layout.described if self._layout else None
        if answer and answer.value and answer.value is not shown and not self._is_laying_out:
            self._is_laying_out = True
            self._lay_out(self._browser.run, answer.step, answer.value)
        super().sync()

    @work(thread=True)
    def _lay_out(self, run: object, step: int, described: Described) -> None:
        key = run, step if described.layer else 0, described.layer  # the pixels never change
        if key not in self._remembered:
            earlier = self._layout.places if self._layout and self._layout.run is run else None
            self._remembered[key] = laid_out(described.features, earlier)
        layout = Layout(run, step, described, self._remembered[key])
        if len(self._remembered) > MOST_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        self.post_message(Attempt(lambda: self._show(layout)))

    def _show(self, layout: Layout) -> None:
        is_same_run = self._layout is not None and self._layout.run is layout.run
        self._moving_from = self._places if is_same_run else layout.places
        self._layout = layout
        self._frame = 1
        self._ticker.resume()
        self._is_laying_out = False
        self._laid_out_count += 1
        if self._chosen is None and layout.run is self._browser.run:
            self.action_point(1)

    def _next_frame(self) -> None:
        self._frame += 1
        if self._frame >= FRAMES:
            self._ticker.pause()
        self.sync()

    @property
    def _places(self) -> Floats:
        assert self._layout and self._moving_from is not None
        share = min(1, self._frame / FRAMES)
        return np.asarray((1 - share) * self._moving_from + share * self._layout.places)

    # Choosing a layer and a point

    @property
    def _described(self) -> Described | None:
        is_current = self._layout is not None and self._layout.run is self._browser.run
        return self._layout.described if self._layout and is_current else None

    @property
    def _chosen(self) -> int | None:
        if self._described is None:
            return None
        found = np.flatnonzero(self._described.samples == self._browser.sample)
        return int(found[0]) if len(found) else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._described is not None

    def action_layer(self, by: int) -> None:
        assert self._described
        count = len(self._described.layers)
        self._layer = max(0, min(count - 1, self._layer % count + by))

    def _go_to_next(self, samples: Ints, by: int) -> None:
        if len(samples):
            place = np.searchsorted(samples, self._browser.sample + (by > 0))
            self._browser.sample = int(samples[(place - (by < 0)) % len(samples)])

    def action_point(self, by: int) -> None:
        assert self._described
        self._go_to_next(self._described.samples, by)

    def action_move(self, by: int) -> None:
        if described := self._described:
            is_wrong = described.predicted != self._browser.labels[described.samples]
            self._go_to_next(described.samples[is_wrong], by)

    def action_inspect(self) -> None:
        self._browser.jump(self._browser.sample)
        send(self, GoTo("inspector"))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if (described := self._described) and offset and offset.x < self._cloud_size[0]:
            away = cells_of(self._places, self._cloud_size) - (offset.x, offset.y - 1)
            is_right = described.predicted == self._browser.labels[described.samples]
            distances = np.hypot(away[:, 0], 2 * away[:, 1])  # a cell is twice as tall as wide
            self._browser.sample = int(described.samples[np.lexsort([is_right, distances])[0]])
            self.post_message(Attempt())

    # Drawing

    def state(self) -> object:
        news = self._queries.news(DESCRIBED)
        return self._browser.state, self._described, self._frame, self._layer, news

    def titles(self) -> tuple[str, str]:
        if not (self._layout and (described := self._described)):
            return "Map", ""
        layer = described.layers[described.layer]
        title = f"Map · {layer} · {self._browser.weights(self._layout.step)}"
        answer = self._queries.current(DESCRIBED)
        if answer and answer.problem:
            return title, answer.problem
        wrong = (described.predicted != self._browser.labels[described.samples]).sum()
        return title, f"{wrong:,} mistakes among {len(described.samples):,} test images"

    def draw(self, width: int, height: int) -> Lines:
        browser = self._browser
        if (described := self._described) is None:
            return self.say(self._queries.news(DESCRIBED) or "Laying out the map.")
        side = max(TILE, min(2 * TILE, width // 4) // 14 * 14)
        self._cloud_size = size = width - side - 1, height - 1
        labels = browser.labels[described.samples]
        letters = letters_of(browser.classes)
        is_wrong = described.predicted != labels
        points = cloud(self._places, labels, is_wrong, self._chosen, letters, size, self.palette)
        beside_it = self._chosen_image(described, letters, side, height - 1)
        return [self._layers(described, width), *beside([points, beside_it])]

    def _layers(self, described: Described, width: int) -> Text:
        names = described.layers
        wanted = self._layer % len(names)
        if len(" → ".join(names)) > width:
            return fit(
                f"layer {wanted} of {len(names) - 1}: {names[wanted]}", width, BOLD, "center"
            )
        styles = [
            self.palette.cursor if at == wanted else self.palette.muted for at in range(len(names))
        ]
        words = [Text.assemble(pair) for pair in zip(names, styles, strict=True)]
        return fit(Text(" → ", self.palette.muted).join(words), width, align="center")

    def _chosen_image(
        self, described: Described, letters: list[str], width: int, height: int
    ) -> Lines:
        browser = self._browser
        palette = self.palette
        names = browser.classes
        key = [Text.assemble(("x", MISTAKE), (f" a mistake   ◉ #{browser.sample}", palette.muted))]
        key += key_to(names, letters, (width, max(4, height // 3 - 1)), palette)
        if (point := self._chosen) is None or browser.image is None:
            return key
        true = names[browser.labels[browser.sample]]
        predicted = names[described.predicted[point]]
        mark, style = ("✓", palette.good) if true == predicted else ("✗", palette.bad)
        short = " → ".join(abridged(name, (width - 5) // 2) for name in (true, predicted))
        verdict = first_that_fits(width - 2, f"true {true} · predicted {predicted}", short)
        side = side_for(browser.image.shape, width, height - len(key) - 1)
        image = centred(picture(browser.image, palette, side), width)
        return [*image, fit(f"{verdict} {mark}", width, style + BOLD, "center"), *key]
