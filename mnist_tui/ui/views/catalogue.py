"""Each view's key, its name, and the parts of the session that it is given."""

from collections.abc import Callable
from dataclasses import dataclass

from mnist_tui.ui.session.session import Session
from mnist_tui.ui.views.data import DataView
from mnist_tui.ui.views.files import FilesView
from mnist_tui.ui.views.gallery import GalleryView
from mnist_tui.ui.views.layers import LayersView
from mnist_tui.ui.views.maths import MathsView
from mnist_tui.ui.views.matrix import MatrixView
from mnist_tui.ui.views.pad import PadView
from mnist_tui.ui.views.runs import RunsView
from mnist_tui.ui.widgets.canvas import BrowsingCanvas, Canvas


@dataclass(frozen=True)
class ViewEntry:
    key: str
    label: str
    about: str
    make: Callable[[Session], Canvas]
    runs_model: bool = False


def _browsing(view: type[BrowsingCanvas]) -> Callable[[Session], Canvas]:
    return lambda session: view(session.browser, session.queries)


VIEWS = {
    "matrix": ViewEntry("c", "Confusion", "Confusion matrix", _browsing(MatrixView)),
    "gallery": ViewEntry("g", "Gallery", "Gallery of the selection", _browsing(GalleryView)),
    "pad": ViewEntry("d", "Draw", "Draw your own digit", _browsing(PadView), True),
    "maths": ViewEntry("x", "Maths", "Maths: from logits to loss", _browsing(MathsView)),
    "layers": ViewEntry("w", "Layers", "Layers: gradients, weights", _browsing(LayersView), True),
    "runs": ViewEntry(
        "h", "Runs", "Runs: open, pin, compare", lambda s: RunsView(s.shown, s.live, s.form)
    ),
    "files": ViewEntry("o", "Files", "Predict your own pictures", _browsing(FilesView), True),
    "data": ViewEntry("i", "Data", "What the dataset holds", lambda s: DataView(s.form, s.browser)),
}
