"""What breaks the model: the image in view distorted, and test accuracy against each distortion."""

from functools import partial
from typing import Any

import numpy as np
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding

from mnist_tui.analysis.evaluation import scores
from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.data.pictures.distortions import DISTORTIONS, LEVELS, attack_size, distorted
from mnist_tui.drawing.axes import Axis, percent_label
from mnist_tui.drawing.bars import Bars, card
from mnist_tui.drawing.chart import look_of
from mnist_tui.drawing.image import TILE, picture, side_for
from mnist_tui.drawing.lines import Lines, abridged, beside, centred, fit
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.drawing.plot import RULE, Series, plot
from mnist_tui.inference.questions import Attack, Distort
from mnist_tui.runs.differences import legends
from mnist_tui.runs.history import History
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.queries import ModelQueries, Query, Topic
from mnist_tui.ui.session.shown_runs import ShownRuns
from mnist_tui.ui.widgets.canvas import BrowsingCanvas
from mnist_tui.ui.widgets.messages import Attempt

KINDS = [*DISTORTIONS, "attack"]
ROOM_FOR_ALL = (170, 40)  # the width and height from which all the curves are drawn


def _accuracies(kind: str, mark: str) -> Topic[Floats]:
    """Each curve is a topic: one kind of distortion, for the run that has this mark."""
    return Topic(f"{kind} {mark}")


def _amount(kind: str, level: int, images: Pixels) -> float:
    if kind == "attack":
        return attack_size(level, images)
    return DISTORTIONS[kind].amount(level, images)


class DistortView(BrowsingCanvas):
    BINDINGS = [
        Binding("right", "level(1)", "Amount", key_display="←→", tooltip="Distort it more"),
        Binding("left", "level(-1)", show=False),
        Binding("down", "move(1)", "Kind", key_display="↑↓", tooltip="Another distortion"),
        Binding("up", "move(-1)", show=False),
        Binding("u", "undo", "Undo", tooltip="Undo every distortion"),
    ]

    def __init__(self, browser: Browser, queries: ModelQueries, shown: ShownRuns) -> None:
        super().__init__(browser, queries)
        self._shown = shown
        self._kind = KINDS[0]
        self._levels = dict.fromkeys(KINDS, 0)

    def action_level(self, by: int) -> None:
        level = min(LEVELS, max(0, self._levels[self._kind] + by))
        self._levels = self._levels | {self._kind: level}

    def action_move(self, by: int) -> None:
        self._kind = KINDS[(KINDS.index(self._kind) + by) % len(KINDS)]

    def on_click(self, event: events.Click) -> None:
        if slider := event.style.meta.get("slider"):
            self._kind, level = slider
            self._levels = self._levels | {self._kind: level}
            self.post_message(Attempt())

    def action_undo(self) -> None:
        self._levels = dict.fromkeys(KINDS, 0)

    @property
    def _charted(self) -> list[str]:
        has_room = self.size.width >= ROOM_FOR_ALL[0] and self.size.height >= ROOM_FOR_ALL[1]
        return KINDS if has_room else [self._kind]

    @property
    def _runs(self) -> list[tuple[History, str, Style]]:
        """The pinned ones, then the one in view."""
        pairs = zip(self._shown.charted, self._shown.looks, strict=True)
        runs = [(run, *look_of(look, self.palette)) for run, look in pairs]
        return [each for each in runs if each[0].epochs or each[0] is self._browser.run]

    @property
    def _seen(self) -> Topic[tuple[Pixels, Floats]]:
        """A topic for each image and attack, so that none is shown with another's answer."""
        return Topic(f"seen {self._browser.split} {self._browser.sample} {self._levels['attack']}")

    def _distorted(self, image: Pixels) -> Pixels:
        return np.asarray(distorted(image[None], self._levels)[0])

    def queries_for_model(self) -> list[Query]:
        browser = self._browser
        if (image := browser.image) is None:
            return []
        key = browser.split, browser.sample, tuple(self._levels.values())
        label = int(browser.labels[browser.sample])
        level = self._levels["attack"]
        queries = [self._seen.query(lambda: Attack(self._distorted(image), label, level), key=key)]
        for kind in self._charted:
            for run, mark, _ in reversed(self._runs):
                pinned = None if run is browser.run else run
                queries.append(_accuracies(kind, mark).query(partial(Distort, kind), of=pinned))
        return queries

    def state(self) -> object:
        topics: list[Topic[Any]] = [self._seen]
        for kind in self._charted:
            topics += [_accuracies(kind, mark) for _, mark, _ in self._runs]
        answers = [(self._queries.latest(topic), self._queries.news(topic)) for topic in topics]
        return self._browser.state, self._kind, self._levels, answers

    def titles(self) -> tuple[str, str]:
        browser = self._browser
        place = browser.describe()
        return f"Distort · #{browser.sample}{self._whose(self._seen)}", place

    def draw(self, width: int, height: int) -> Lines:
        browser = self._browser
        palette = self.palette
        image = self._browser.image
        if (reason := browser.why_no_image()) or image is None:
            return self.say(reason)
        seen = self._distorted(image)
        true = int(browser.labels[browser.sample])
        found = None
        if browser.run and (answer := self._queries.value(self._seen)):
            attacked, logits = answer
            seen = attacked if self._levels["attack"] else seen
            found = scores(logits, browser.run.settings)
        side = side_for(image.shape, max(TILE, width * 3 // 10), height - len(KINDS))
        wide = side + (19 if width < 100 else 27)
        bars = Bars(browser.classes, found, browser.loss, true)
        left = card(picture(seen, palette, side), bars, wide, palette)
        if len(left) + len(KINDS) < height:
            left.append(Text())
        left += [self._slider(kind, image) for kind in KINDS]

        room = width - wide - 2
        kinds = self._charted
        if len(kinds) == 1:
            right = self._curves(kinds[0], image, room, min(height, len(left) + 2))
        else:
            size = (room - 2) // 2, height // 3 - 1
            charts = [self._curves(kind, image, *size) for kind in kinds]
            right = []
            for first in range(0, len(charts), 2):
                right += [*beside(charts[first : first + 2], gap=2), Text()]
        return beside([centred(left, wide, height), centred(right, room, height)], gap=2)

    def _amount(self, kind: str, image: Pixels) -> str:
        unit = DISTORTIONS[kind].unit if kind in DISTORTIONS else "%"
        return f"{_amount(kind, self._levels[kind], image[None]):.3g}{unit}"

    def _slider(self, kind: str, image: Pixels) -> Text:
        level = self._levels[kind]
        palette = self.palette
        name = f" {kind:7}", palette.cursor if kind == self._kind else PLAIN
        line = Text.assemble(name, " ", meta={"slider": (kind, level)})
        for each in range(LEVELS + 1):
            notch = "━━" if each < level else "──"
            style = palette.accent if each <= level else palette.muted
            click = Style(meta={"slider": (kind, each)})
            line = Text.assemble(line, ("● " if each == level else notch, style + click))
        return line.append(f" {self._amount(kind, image)}", BOLD)

    def _curves(self, kind: str, image: Pixels, width: int, height: int) -> Lines:
        palette = self.palette
        level = self._levels[kind]
        runs = self._runs
        amounts = [_amount(kind, each, image[None]) for each in range(LEVELS + 1)]
        series = [Series([amounts[level]], [0], palette.muted, RULE)]
        title = f"test accuracy, {kind} {self._amount(kind, image)}"
        heading = [fit(title, width, BOLD if kind == self._kind else palette.muted)]
        labels = legends([run for run, _, _ in runs])
        for (run, mark, style), label in zip(runs, labels, strict=True):
            news = self._queries.news(_accuracies(kind, mark))
            answer = self._queries.latest(_accuracies(kind, mark))
            if answer is None or answer.value is None:
                heading.append(fit(f"{mark} {news or 'waiting'}", width, style))
                continue
            accuracies, *with_noise = np.atleast_2d(answer.value)
            shape = run.info.data.input
            no_images = np.empty((0, shape.height, shape.width), np.uint8)
            own = _amount(kind, level, no_images)
            # For a run on larger images, the same level is another amount.
            size = "" if own == amounts[level] else f" at {own:.3g}"
            line = f"{mark} {accuracies[level]:5.1%}{size} "
            when = f", {run.info.moment(answer.step)}"
            room = max(4, width - len(line + when))
            heading.append(fit(f"{line}{abridged(label, room)}{when}", width, style))
            for noisy in with_noise:
                noise = f"╌ {noisy[level]:5.1%} noise of that size"
                heading.append(fit(noise, width, style))
                series.append(Series(amounts, noisy, style, "dashes"))
            series.append(Series(amounts, accuracies, style, "bold"))
            series.append(Series([amounts[level]], [accuracies[level]], style, mark))
        x = Axis(0, amounts[-1])
        y = Axis(0, 1, label=percent_label)
        heading = heading[: height - 5]
        return heading + plot(series, x, y, (width, height - len(heading)), palette.muted)
