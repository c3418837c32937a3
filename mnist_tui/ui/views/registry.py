"""Each view's key, its name, its place in the tabs, and the parts of the session that it gets.

A view's module is imported inside the function that makes it, so the first frame waits for none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Literal

from mnist_tui.ui.session.session import Session
from mnist_tui.ui.widgets.canvas import Canvas

MakeView = Callable[[Session], Canvas]
# Whose model a view runs: none, that of the run in view, or the one that the form names.
WhoseModel = Literal["", "viewed", "form"]


@dataclass(frozen=True)
class ViewEntry:
    group: str
    key: str
    label: str
    about: str
    runs_model: WhoseModel  # a user's own code runs only with their consent
    make: MakeView


VIEWS: dict[str, ViewEntry] = {}  # by name, in the order of the tabs


def view(
    group: str, key: str, label: str, about: str, runs_model: WhoseModel = ""
) -> Callable[[MakeView], MakeView]:
    """List the function below in `VIEWS`. It must be named as the view's module is."""

    def listed(make: MakeView) -> MakeView:
        VIEWS[make.__name__] = ViewEntry(group, key, label, about, runs_model, make)
        return make

    return listed


@view("Mistakes", "g", "Gallery", "Gallery of the selection")
def gallery(session: Session) -> Canvas:
    from mnist_tui.ui.views.gallery import GalleryView

    return GalleryView(session.browser, session.queries)


@view("Mistakes", "c", "Confusion", "Confusion matrix")
def matrix(session: Session) -> Canvas:
    from mnist_tui.ui.views.matrix import MatrixView

    return MatrixView(session.browser, session.queries)


@view("Mistakes", "A", "Alike", "Alike: its training images", runs_model="viewed")
def alike(session: Session) -> Canvas:
    from mnist_tui.ui.views.alike import AlikeView

    return AlikeView(session.browser, session.queries)


@view("Inside", "U", "Units", "Units: pixels to logits", runs_model="viewed")
def units(session: Session) -> Canvas:
    from mnist_tui.ui.views.units import UnitsView

    return UnitsView(session.browser, session.queries)


@view("Inside", "w", "Layers", "Layers: gradients, weights", runs_model="viewed")
def layers(session: Session) -> Canvas:
    from mnist_tui.ui.views.layers import LayersView

    return LayersView(session.browser, session.queries)


@view("Inside", "x", "Maths", "Maths: from logits to loss")
def maths(session: Session) -> Canvas:
    from mnist_tui.ui.views.maths import MathsView

    return MathsView(session.browser, session.queries)


@view("Inside", "S", "Step", "Step: what a batch does", runs_model="viewed")
def step(session: Session) -> Canvas:
    from mnist_tui.ui.views.step import StepView

    return StepView(session.browser, session.queries)


@view("Inside", "L", "Slopes", "Slopes of the activations")
def slopes(session: Session) -> Canvas:
    from mnist_tui.ui.views.slopes import SlopesView

    return SlopesView()


@view("Try", "d", "Draw", "Draw your own digit", runs_model="viewed")
def pad(session: Session) -> Canvas:
    from mnist_tui.ui.views.pad import PadView

    return PadView(session.browser, session.queries)


@view("Try", "D", "Distort", "Distort: what breaks it", runs_model="viewed")
def distort(session: Session) -> Canvas:
    from mnist_tui.ui.views.distort import DistortView

    return DistortView(session.browser, session.queries, session.shown)


@view("Try", "o", "Files", "Predict your own pictures", runs_model="viewed")
def files(session: Session) -> Canvas:
    from mnist_tui.ui.views.files import FilesView

    return FilesView(session.browser, session.queries)


@view("Runs", "h", "List", "Runs: open, pin, compare")
def runs(session: Session) -> Canvas:
    from mnist_tui.ui.views.runs import RunsView

    return RunsView(session.shown, session.live, session.form)


@view("Runs", "C", "Compare", "Compare with the pinned run")
def compare(session: Session) -> Canvas:
    from mnist_tui.ui.views.compare import CompareView

    return CompareView(session.shown, session.browser)


@view("Runs", "R", "Rate", "Rate: find a good one", runs_model="form")
def rate(session: Session) -> Canvas:
    from mnist_tui.ui.views.rate import RateView

    return RateView(session.form, session.queries)


@view("Runs", "i", "Data", "What the dataset holds")
def data(session: Session) -> Canvas:
    from mnist_tui.ui.views.data import DataView

    return DataView(session.form, session.browser)


def import_views() -> None:
    """Once the first frame is drawn, so that no key has to wait for its view's module."""
    for name in VIEWS:
        import_module(f"mnist_tui.ui.views.{name}")


def _tabs() -> dict[str, list[str]]:
    tabs: dict[str, list[str]] = {MAIN: []}
    for name, entry in VIEWS.items():
        tabs.setdefault(entry.group, []).append(name)
    return tabs


MAIN = "Train"  # the main screen's tab, which has no views
TABS = _tabs()  # the names of each tab's views
