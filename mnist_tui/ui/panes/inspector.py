"""The inspector: one image, and what the model makes of it."""

import numpy as np
from rich.text import Text

from mnist_tui.analysis.evaluation import sample_losses, scores
from mnist_tui.data.arrays import Floats
from mnist_tui.drawing.bars import Bars, card, card_side, image_scale, sparkline
from mnist_tui.drawing.image import TILE, picture, signed_image, signed_legend
from mnist_tui.drawing.lines import Lines, abridged, centred, first_that_fits, fit, notice
from mnist_tui.inference.questions import Explain
from mnist_tui.settings.losses import LOSSES
from mnist_tui.text.figures import number
from mnist_tui.ui.session.queries import Query, Topic
from mnist_tui.ui.widgets.canvas import BrowsingCanvas
from mnist_tui.worker.protocol import Answer

EVIDENCE: Topic[Floats] = Topic("evidence")


class Inspector(BrowsingCanvas, can_focus=True):
    least = (44, TILE // 2)
    shows_evidence = False

    def queries_for_model(self) -> list[Query]:
        now = self._browser.evaluation
        sample = self._browser.sample
        image = self._browser.image
        if not (self.shows_evidence and now and image is not None):
            return []
        label = int(now.predicted[sample])
        key = (self._browser.split, sample, label)
        return [EVIDENCE.query(lambda: Explain(image, label), key=key)]

    @property
    def _evidence(self) -> Answer[Floats] | None:
        return self._queries.current(EVIDENCE)

    def state(self) -> object:
        run = self._browser.run
        return self._browser.state, len(run.epochs) if run else None, self._evidence

    def titles(self) -> tuple[str, str]:
        browser = self._browser
        if not browser.classes or not len(browser.labels):
            return "Inspector", ""
        title = f"Inspector · #{browser.sample} · {browser.moment}"
        if source := browser.source(browser.sample):
            start = f"#{browser.sample} "
            end = f" · {browser.moment}"
            room = self.size.width - 4 - len(start) - len(end)
            title = f"{start}{abridged(source, room)}{end}"
        if self._evidence and self._evidence.problem:
            return title, self._evidence.problem
        if self._evidence and self._evidence.step != browser.step:  # as in a run of format 1
            tint = browser.weights(self._evidence.step)
            title = f"#{browser.sample} · epoch {browser.shown_epoch} · tint: {tint}"
        shown = " · ".join(filter(None, (browser.remark, browser.describe())))
        short = shown.replace(", predicted ", " → ").replace("confident mistakes", "confidence")
        shortest = short.partition(" · by ")[0]
        return title, first_that_fits(self.size.width - 4, shown, short, shortest)

    def draw(self, width: int, height: int) -> Lines:
        browser = self._browser
        if reason := browser.why_empty():
            return self.say(reason)
        now = browser.evaluation
        sample = browser.sample
        other = browser.other if browser.split == "test" else None
        bars = Bars(
            browser.classes,
            scores(now.logits[sample], now.settings) if now else None,
            browser.loss,
            int(browser.labels[browser.sample]),
            other.scores[sample] if other and other.is_shared[sample] else None,
        )
        scale = image_scale(width, height)
        foot = self._foot(card_side(round(TILE * scale), width), has_room=scale > 1)
        return centred(card(self._image(scale), bars, width, self.palette, foot), width, height)

    def _image(self, scale: float) -> Lines:
        pixels = self._browser.image
        if pixels is None:
            width, height = round(TILE * scale), round(TILE * scale / 2)
            lines = notice("no image", width, height, self.palette.muted) + [Text()] * height
            return [fit(line, width) for line in lines[:height]]
        if self._evidence and self._evidence.value is not None:
            return signed_image(self._evidence.value, self.palette, scale, under=pixels)
        return picture(pixels, self.palette, scale)

    def _foot(self, width: int, *, has_room: bool) -> Lines:
        """The sample's past and its loss, or the key to the evidence."""
        browser = self._browser
        palette = self.palette
        now = self._browser.evaluation
        if now is None:
            return [Text()]
        one = np.array([browser.sample])
        loss = f"loss {number(sample_losses(now.logits[one], now.labels[one], now.settings)[0])}"
        word = "p(true)" if LOSSES[now.settings.loss].is_probability else "score"
        label = first_that_fits(width - 20, f"{word} by epoch ", f"{word} ")
        past = Text.assemble(
            (label, palette.muted),
            (sparkline(browser.true_scores(width - len(label))), palette.accent),
        )
        lines = [past if len(past) > len(label) else Text(), Text(loss, palette.muted)]
        if self._evidence and self._evidence.value is not None:
            lines.insert(0, signed_legend("for", "against", palette))
        return lines if has_room else lines[:1]
