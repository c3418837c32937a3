"""The inspector: one image, and what the model makes of it."""

import re

import numpy as np
from rich.text import Text

from mnist_tui.analysis.evaluation import sample_losses, scores
from mnist_tui.data.arrays import Floats
from mnist_tui.drawing.bars import BESIDE, Bars, card, card_side, sparkline
from mnist_tui.drawing.image import TILE, evidence_picture, picture, side_for, signed_legend
from mnist_tui.drawing.lines import Lines, abridged, centred, first_that_fits, fit, notice
from mnist_tui.inference.questions import Classify, Explain
from mnist_tui.text.figures import number
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.live_run import LiveRun
from mnist_tui.ui.session.queries import ModelQueries, Query, Topic
from mnist_tui.ui.widgets.canvas import BrowsingCanvas
from mnist_tui.ui.widgets.messages import Attempt
from mnist_tui.worker.protocol import Answer

EVIDENCE: Topic[Floats] = Topic("evidence")
TOUR_SECONDS = 2.5  # for which each image is shown, while nobody is browsing a run that trains
SCORE = re.compile(r" \(\d\.\d\d\)")  # as in "likely 7 (0.93)"
ROOMY = 10  # rows under the image, from which the sample's past is shown too


class Inspector(BrowsingCanvas, can_focus=True):
    least = (TILE, TILE // 2 + 2)
    shows_evidence = False

    def __init__(self, browser: Browser, queries: ModelQueries, live: LiveRun) -> None:
        super().__init__(browser, queries)
        self._live = live

    def on_mount(self) -> None:
        self.set_interval(TOUR_SECONDS, self._tour)

    def _tour(self) -> None:
        if self.screen.is_active and self._follows_training:
            self.post_message(Attempt(self._browser.tour))

    @property
    def _follows_training(self) -> bool:
        """A filter goes by the last evaluation, so its images must be shown as they were then."""
        browser = self._browser
        is_filtered = browser.is_filtered and browser.evaluation is not None
        is_training_here = browser.run is self._live.history and browser.refresh_count is not None
        return is_training_here and not (is_filtered or self.shows_evidence)

    @property
    def _newest_logits(self) -> Topic[Floats]:
        """A topic for each image, so that none is ever shown with another's scores."""
        return Topic(f"newest {self._browser.split} {self._browser.sample}")

    def queries_for_model(self) -> list[Query]:
        browser = self._browser
        if (image := browser.image) is None:
            return []
        if self._follows_training:
            key = browser.refresh_count
            return [self._newest_logits.query(lambda: Classify(image[None]), key=key, is_live=True)]
        if self.shows_evidence and browser.evaluation:
            label = int(browser.evaluation.predicted[browser.sample])
            place = (browser.split, browser.sample, label)
            return [EVIDENCE.query(lambda: Explain(image, label), key=place)]
        return []

    @property
    def _evidence(self) -> Answer[Floats] | None:
        return self._queries.current(EVIDENCE)

    @property
    def _logits(self) -> tuple[Floats | None, str]:
        """The sample's, and whose weights gave them."""
        browser = self._browser
        newest = self._queries.latest(self._newest_logits)
        if newest and newest.value is not None:
            return newest.value[0], browser.weights(newest.step)
        now = browser.evaluation
        return now.logits[browser.sample] if now else None, browser.moment

    def state(self) -> object:
        run = self._browser.run
        newest = self._queries.latest(self._newest_logits)
        return self._browser.state, len(run.epochs) if run else None, self._evidence, newest

    def titles(self) -> tuple[str, str]:
        browser = self._browser
        if not browser.classes or not len(browser.labels):
            return "Inspector", ""
        room = self.size.width - 4
        _, moment = self._logits
        if self._evidence and not self._evidence.problem and self._evidence.step != browser.step:
            moment = f"tint: {browser.weights(self._evidence.step)}"  # as in a run of format 1
        short = f"#{browser.sample} · {moment}"
        title = first_that_fits(room, f"Inspector · {short}", short)
        if source := browser.source(browser.sample):
            full = f"#{browser.sample} {source} · {moment}"
            name = abridged(source, max(8, room - len(moment) - 3))
            title = first_that_fits(room, full, f"{name} · {moment}")
        if self._evidence and self._evidence.problem:
            return title, self._evidence.problem
        shown = browser.describe()
        shorter = shown.replace(", predicted ", " → ").partition(" · by ")[0]
        terse = shorter.removeprefix(f"{browser.split}: ").replace("likely ", "→ ")
        unscored = SCORE.sub("", terse)
        return title, first_that_fits(room, shown, shorter, terse, abridged(unscored, room))

    def draw(self, width: int, height: int) -> Lines:
        browser = self._browser
        if reason := browser.why_empty():
            return self.say(reason)
        sample = browser.sample
        logits, _ = self._logits
        other = browser.other if browser.split == "test" else None
        bars = Bars(
            browser.classes,
            scores(logits, browser.run.settings) if browser.run and logits is not None else None,
            browser.loss,
            int(browser.labels[sample]),
            other.scores[sample] if other and other.is_shared[sample] else None,
        )
        shape = (TILE, TILE) if browser.image is None else browser.image.shape
        if width >= 2 * height + BESIDE:  # as when it is zoomed
            image = self._image(side_for(shape, width - BESIDE, height))
            foot = self._foot(card_side(image[0].cell_len, width), logits)
            return centred(card(image, bars, width, self.palette, foot), width, height)

        image = self._image(side_for(shape, width, max(TILE // 2, height - 5)))
        room = height - len(image)
        foot = self._foot(width, logits)
        if room < ROOMY:
            foot = foot[:1] if self._evidence else []
        below = bars.below(width, min(room, 2 * ROOMY) - len(foot), self.palette)
        return centred(
            [*centred(image, width), *centred(below, width), *centred(foot, width)], width, height
        )

    def _image(self, side: int) -> Lines:
        pixels = self._browser.image
        if pixels is None:
            lines = notice("no image", side, side // 2, self.palette.muted) + [Text()] * side
            return [fit(line, side) for line in lines[: side // 2]]
        if self._evidence and self._evidence.value is not None:
            return evidence_picture(pixels, self._evidence.value, self.palette, side)
        return picture(pixels, self.palette, side)

    def _foot(self, width: int, logits: Floats | None) -> Lines:
        """The key to the evidence, or else the sample's loss and its past."""
        browser = self._browser
        palette = self.palette
        if self._evidence and self._evidence.value is not None:
            return [signed_legend("for", "against", palette)]
        if logits is None or browser.run is None:
            return [Text()]
        label = browser.labels[np.array([browser.sample])]
        loss = sample_losses(logits[None], label, browser.run.settings)[0]
        line = Text.assemble((f"loss {number(loss)}", palette.muted))
        word = "  p(true) " if browser.loss.is_probability else "  score "
        if past := browser.true_scores(max(0, width - len(line) - len(word))):
            line.append(word, palette.muted).append(sparkline(past), palette.accent)
        return [line]
