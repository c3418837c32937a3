"""The training images that the network finds most like the one in view."""

from collections import Counter

from mnist_tui.drawing.image import side_for
from mnist_tui.drawing.lines import Lines, beside, centred, fit, notice
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.drawing.tiles import best_grid, in_rows, tile
from mnist_tui.inference.questions import Embed, Embeddings
from mnist_tui.ui.session.queries import Query, Topic
from mnist_tui.ui.widgets.canvas import BrowsingCanvas

MOST = 24  # images
EMBEDDINGS: Topic[Embeddings] = Topic("alike")


class AlikeView(BrowsingCanvas):
    def queries_for_model(self) -> list[Query]:
        return [EMBEDDINGS.query(Embed)]

    def state(self) -> object:
        return self._browser.state, self._queries.latest(EMBEDDINGS), self._queries.news(EMBEDDINGS)

    def titles(self) -> tuple[str, str]:
        title = f"Alike · #{self._browser.sample}{self._whose(EMBEDDINGS)}"
        news = self._queries.news(EMBEDDINGS)
        found = self._queries.value(EMBEDDINGS)
        if news and found:  # an earlier answer fills the view, so the news goes in the border
            return title, news
        return title, self._browser.describe()

    def draw(self, width: int, height: int) -> Lines:
        browser = self._browser
        palette = self.palette
        now = self._browser.evaluation
        if (reason := browser.why_no_image()) or browser.image is None:
            return self.say(reason)
        names = browser.classes
        true = int(browser.labels[browser.sample])
        caption = [(f"true {names[true]}", BOLD)]
        predicted = int(now.predicted[browser.sample]) if now else None
        if predicted is not None:
            mark, style = ("✓", palette.good) if predicted == true else ("✗", palette.bad)
            caption.append((f"predicted {names[predicted]} {mark}", style + BOLD))
        side = side_for(browser.image.shape, max(28, width // 3), height - len(caption))
        own = centred(tile(browser.image, caption, side, palette), side, height)
        room = width - side - 3
        if found := self._queries.value(EMBEDDINGS):
            others = self._neighbours(found, true, predicted, room, height)
        else:
            news = self._queries.news(EMBEDDINGS) or "Waiting for the model."
            others = notice(news, room, height, palette.muted)
        return beside([own, others], gap=3)

    def _neighbours(
        self, found: Embeddings, true: int, predicted: int | None, width: int, height: int
    ) -> Lines:
        browser = self._browser
        names = self._browser.classes
        palette = self.palette
        train = browser.training_part()
        side, columns, rows = best_grid((width, height - 1), train.images(0).shape, 2, enough=6)
        rows = min(rows, max(1, MOST // columns))
        nearest, likeness = found.nearest(browser.split, browser.sample, columns * rows)
        if not likeness.max() > 0:
            return notice(
                "The network makes the same of every image.", width, height, palette.muted
            )
        styles = {predicted: palette.bad, true: palette.good}
        labels = train.labels[nearest].tolist()
        tiles = []
        for sample, label, cosine in zip(nearest, labels, likeness, strict=True):
            caption = [
                (names[label], styles.get(label, PLAIN) + BOLD),
                (f"#{sample} {cosine:.2f}", palette.muted),
            ]
            tiles.append(tile(train.images(sample), caption, side, palette))
        commonest, count = Counter(labels).most_common(1)[0]
        title = f"most alike at {found.layer}: {count} of {len(labels)} are “{names[commonest]}”"
        body = centred(in_rows(tiles, columns), width)
        return centred([fit(title, width, BOLD, "center"), *body], width, height)
