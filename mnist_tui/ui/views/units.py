"""One image's way through the network, and the images that excite a unit most."""

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding

from mnist_tui.analysis.evaluation import scores
from mnist_tui.data.arrays import Ints
from mnist_tui.drawing.bars import Bars, bar, shown_classes
from mnist_tui.drawing.image import TILE, picture, signed_legend
from mnist_tui.drawing.lines import (
    Lines,
    abridged,
    beside,
    centred,
    first_that_fits,
    fit,
    notice,
    window,
)
from mnist_tui.drawing.mosaic import Layout, arranged, mosaic
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.drawing.tiles import best_grid, in_rows, tile
from mnist_tui.inference.questions import Excite, Stage, Trace
from mnist_tui.text.figures import number
from mnist_tui.ui.session.queries import Query, Topic
from mnist_tui.ui.widgets.canvas import BrowsingCanvas
from mnist_tui.ui.widgets.messages import Attempt

LEAST_WIDTH = 7  # of a dense layer, in cells
LEAST_MAP_WIDTH = 16  # of a layer of feature maps, in cells
ROOMY = 28  # rows, from which a unit's images are shown unasked
STAGES: Topic[list[Stage]] = Topic("trace")
EXCITING_IMAGES: Topic[list[Ints]] = Topic("excite")


def _clickable(block: Lines, layer: int) -> Lines:
    return [Text.assemble(line, meta={"layer": layer}) for line in block]


class UnitsView(BrowsingCanvas):
    BINDINGS = [
        Binding("right", "layer(1)", "Layer", key_display="←→", tooltip="Next layer"),
        Binding("left", "layer(-1)", show=False),
        Binding("down", "move(1)", "Unit", key_display="↑↓", tooltip="Next unit"),
        Binding("up", "move(-1)", show=False),
        Binding("pagedown", "move(16)", show=False),
        Binding("pageup", "move(-16)", show=False),
        Binding("enter", "images", "Its images", tooltip="What excites this unit most"),
    ]
    _layer = 0
    _unit: int | None = None  # None follows the one that is most active
    _is_toggled = False

    @property
    def _shows_images(self) -> bool:
        is_roomy = self.size.height >= ROOMY
        return not is_roomy if self._is_toggled else is_roomy

    @property
    def _stages(self) -> list[Stage]:
        return self._queries.value(STAGES) or []

    @property
    def _chosen(self) -> tuple[int, int]:
        layer = self._layer % len(self._stages)
        maps = self._stages[layer].values
        unit = int(maps.max((1, 2)).argmax()) if self._unit is None else self._unit
        return layer, unit % len(maps)

    def queries_for_model(self) -> list[Query]:
        browser = self._browser
        refresh = browser.refresh_count
        if (image := browser.image) is None:
            return []
        key = (browser.split, browser.sample, refresh)
        queries = [STAGES.query(lambda: Trace(image), key=key, is_live=refresh is not None)]
        if self._shows_images:
            queries.append(EXCITING_IMAGES.query(Excite))
        return queries

    def state(self) -> object:
        queries = self._queries
        answers = (queries.latest(STAGES), queries.latest(EXCITING_IMAGES))
        news = (queries.news(STAGES), queries.news(EXCITING_IMAGES))
        # Not the sample: its pixels wait for its answer, to be drawn with it.
        return (
            self._browser.why_no_image(),
            answers,
            news,
            self._layer,
            self._unit,
            self._is_toggled,
        )

    def titles(self) -> tuple[str, str]:
        browser = self._browser
        place = browser.describe()
        return f"Units · #{browser.sample}{self._whose(STAGES)}", place

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self._stages)

    def action_layer(self, by: int) -> None:
        self._layer += by
        self._unit = None

    def action_move(self, by: int) -> None:
        if self._stages:
            _, unit = self._chosen
            self._unit = unit + by

    def action_images(self) -> None:
        self._is_toggled = not self._is_toggled

    def on_click(self, event: events.Click) -> None:
        if "layer" in (meta := event.style.meta):
            self._layer = meta["layer"]
            self._unit = meta.get("unit")
            self.post_message(Attempt())

    def draw(self, width: int, height: int) -> Lines:
        if (reason := self._browser.why_no_image()) or not self._stages:
            return self.say(reason or self._queries.news(STAGES) or "Asking the model.")
        lower: Lines = []
        if self._shows_images:
            lower = self._images(width, 15 if height > 44 else 8)
        flow = self._flow(width, height - len(lower) - 1)
        lines = [*centred(flow, width), self._about_unit(width), *lower]
        return centred(lines, width, height)

    def _flow(self, width: int, height: int) -> Lines:
        """From left to right: the pixels, each hidden layer, and the logits."""
        browser = self._browser
        palette = self.palette
        *hidden, last = self._stages
        assert browser.image is not None and browser.run
        layer, unit = self._chosen
        room = height - 2
        gap = 1 if width < 130 else 3
        side = TILE if room >= 14 and (width >= 140 or len(hidden) < 2) else TILE // 2
        shape = "×".join(map(str, browser.run.info.data.input.shape))
        pixels = picture(browser.image, palette, side)
        first = self._block("pixels", shape, pixels, room, is_chosen=False)
        is_at_logits = layer == len(hidden)
        logits = self._logits(last, unit if is_at_logits else None, width, room)
        final = self._block("logits", "", logits, room, is_chosen=is_at_logits)
        final = _clickable(final, len(hidden))

        left = width - first[0].cell_len - final[0].cell_len - gap
        has_maps = any(max(each.values.shape[1:]) > 1 for each in hidden)
        most = max(1, left // (gap + (LEAST_MAP_WIDTH if has_maps else LEAST_WIDTH)))
        shown = window(len(hidden), min(layer, len(hidden) - 1), most) if hidden else range(0)
        shapes = [hidden[position].values.shape for position in shown]
        layouts = arranged(shapes, LEAST_WIDTH, left - gap * len(shown), room)
        blocks = [
            _clickable(
                self._layer_block(hidden[at], layout, wide, unit if at == layer else None, room), at
            )
            for at, (layout, wide) in zip(shown, layouts, strict=True)
        ]
        arrow = [Text("→".center(gap), palette.muted)]
        dots = [Text("…".center(gap), palette.warning)]
        joined = [first, dots if shown.start else arrow]
        for block in blocks:
            joined += [block, arrow]
        if shown.stop < len(hidden):
            joined[-1] = dots
        return beside([*joined, final], gap=0)

    def _block(self, name: str, about: str, body: Lines, room: int, *, is_chosen: bool) -> Lines:
        wide = max(LEAST_WIDTH, body[0].cell_len)
        style = self.palette.cursor if is_chosen else BOLD
        heads = (
            fit(abridged(name, wide), wide, style, "center"),
            fit(about, wide, self.palette.muted, "center"),
        )
        return [*heads, *centred(body, wide, room)]

    def _layer_block(
        self, stage: Stage, layout: Layout, width: int, unit: int | None, room: int
    ) -> Lines:
        lines, shown = mosaic(stage.values, layout, width, unit, self.palette)
        shape = "×".join(map(str, stage.shape))
        wide = max(LEAST_WIDTH, lines[0].cell_len)
        if len(shown) < len(stage.values):
            part = f"{len(shown)}/{len(stage.values)}"
            about = first_that_fits(wide, f"{len(shown)} of {shape}", part)
        else:
            described = f"{shape} {stage.kinds[-1]}" if len(stage.kinds) > 1 else shape
            about = first_that_fits(wide, described, shape)
        return self._block(stage.name, about, lines, room, is_chosen=unit is not None)

    def _logits(self, stage: Stage, chosen: int | None, width: int, room: int) -> Lines:
        browser = self._browser
        logits = stage.values.ravel()
        palette = self.palette
        assert browser.run
        true = int(browser.labels[browser.sample])
        found = scores(logits, browser.run.settings)
        bars = Bars(browser.classes, found, browser.loss, true)
        lines = []
        name_width = min(width // 10, max(map(cell_len, browser.classes)))
        for label in shown_classes(found, true if chosen is None else chosen, room):
            mark, style = bars.look(label, palette)
            name = fit(abridged(browser.classes[label], name_width), name_width, align="right")
            figure = first_that_fits(5, f"{logits[label]:.1f}", f"{logits[label]:.0e}")
            ink = PLAIN if mark == " " else style + BOLD
            if label == chosen:
                ink = palette.cursor
            line = Text.assemble((f"{name.plain} {figure:>5} {mark}", ink))
            line.append(" " + bar(found[label], width // 14 - 2), style)
            line.stylize(Style(meta={"unit": label}))
            lines.append(line)
        return lines

    def _about_unit(self, width: int) -> Text:
        layer, unit = self._chosen
        stage = self._stages[layer]
        is_class = layer == len(self._stages) - 1
        values = stage.values[unit]
        name = f"class {self._browser.classes[unit]}" if is_class else f"unit {unit}"
        word = "at most " if values.size > 1 else ""
        text = Text(f"{stage.name}, {name}: {word}{number(float(values.max()), 2)}", BOLD)
        rest = Text.assemble((f"  {' → '.join(stage.kinds)}  ", self.palette.muted))
        key = signed_legend("plus", "minus", self.palette)
        if len(text) + len(rest) + key.cell_len <= width:
            rest.append_text(key)
        return fit(Text.assemble(text, rest), width, align="center")

    def _images(self, width: int, height: int) -> Lines:
        browser = self._browser
        palette = self.palette
        found = self._queries.value(EXCITING_IMAGES)
        layer, unit = self._chosen
        data = browser.data
        assert data
        samples = []
        if found and len(found) == len(self._stages) and unit < len(found[layer]):
            samples = [each for each in found[layer][unit] if each >= 0]
        if not samples:
            never = "No test image excites this unit." if found else "Waiting for the model."
            lines = notice(
                self._queries.news(EXCITING_IMAGES) or never, width, height, palette.muted
            )
            return lines + [Text()] * (height + 1 - len(lines))
        side, columns, _ = best_grid((width, height), data.test.images.shape[1:], 1, enough=5)
        tiles = []
        for each in samples[:columns]:
            caption = [(browser.classes[data.test.labels[each]], palette.muted)]
            tiles.append(tile(data.test.images[each], caption, side, palette))
        title = f"the test images that excite it most{self._whose(EXCITING_IMAGES)}"
        return [
            fit(title, width, palette.muted, "center"),
            *centred(in_rows(tiles, columns), width),
        ]
