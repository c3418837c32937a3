"""Each view's name, its place in the tabs, and the parts of the session that it gets.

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
    tab: str
    label: str
    about: str
    runs_model: WhoseModel  # a user's own code runs only with their consent
    make: MakeView


VIEWS: dict[str, ViewEntry] = {}  # by name, in the order of the tabs


def view(
    tab: str, label: str, about: str, runs_model: WhoseModel = ""
) -> Callable[[MakeView], MakeView]:
    """List the function below in `VIEWS`. It must be named as the view's module is."""

    def listed(make: MakeView) -> MakeView:
        VIEWS[make.__name__] = ViewEntry(tab, label, about, runs_model, make)
        return make

    return listed


@view("Mistakes", "Gallery", "the images that it gets wrong")
def gallery(session: Session) -> Canvas:
    from mnist_tui.ui.views.gallery import GalleryView

    return GalleryView(session.browser, session.queries)


@view("Mistakes", "Confusion", "which class is taken for which")
def matrix(session: Session) -> Canvas:
    from mnist_tui.ui.views.matrix import MatrixView

    return MatrixView(session.browser, session.queries)


@view("Mistakes", "Alike", "the training images most like this one", runs_model="viewed")
def alike(session: Session) -> Canvas:
    from mnist_tui.ui.views.alike import AlikeView

    return AlikeView(session.browser, session.queries)


@view("Inside", "Units", "one image, from its pixels to its scores", runs_model="viewed")
def units(session: Session) -> Canvas:
    from mnist_tui.ui.views.units import UnitsView

    return UnitsView(session.browser, session.queries)


@view("Inside", "Layers", "gradients, weights, and the activations' slopes", runs_model="viewed")
def layers(session: Session) -> Canvas:
    from mnist_tui.ui.views.layers import LayersView

    return LayersView(session.browser, session.queries)


@view("Inside", "Step", "the maths of a loss, and what a batch does", runs_model="viewed")
def step(session: Session) -> Canvas:
    from mnist_tui.ui.views.step import StepView

    return StepView(session.browser, session.queries)


@view("Inside", "Map", "the classes, pulling apart", runs_model="viewed")
def map(session: Session) -> Canvas:
    from mnist_tui.ui.views.map import MapView

    return MapView(session.browser, session.queries)


@view("Try", "Draw", "your own digit, or your own files", runs_model="viewed")
def pad(session: Session) -> Canvas:
    from mnist_tui.ui.views.pad import PadView

    return PadView(session.browser, session.queries)


@view("Try", "Distort", "what breaks the model", runs_model="viewed")
def distort(session: Session) -> Canvas:
    from mnist_tui.ui.views.distort import DistortView

    return DistortView(session.browser, session.queries, session.shown)


@view("Runs", "List", "open, chart, rename or delete stored runs")
def runs(session: Session) -> Canvas:
    from mnist_tui.ui.views.runs import RunsView

    return RunsView(session.shown, session.live, session.form, session.sweep)


@view("Runs", "Compare", "which of two runs is better")
def compare(session: Session) -> Canvas:
    from mnist_tui.ui.views.compare import CompareView

    return CompareView(session.shown, session.browser)


@view("Runs", "Sweep", "accuracy against a setting")
def sweep(session: Session) -> Canvas:
    from mnist_tui.ui.views.sweep import SweepView

    return SweepView(session.sweep, session.shown)


@view("Setup", "Data", "what the dataset holds")
def data(session: Session) -> Canvas:
    from mnist_tui.ui.views.data import DataView

    return DataView(session.form, session.browser)


@view("Setup", "Rate", "find a good learning rate", runs_model="form")
def rate(session: Session) -> Canvas:
    from mnist_tui.ui.views.rate import RateView

    return RateView(session.form, session.queries)


def import_views() -> None:
    """Once the first frame is drawn, so that no key has to wait for its view's module."""
    for name in VIEWS:
        import_module(f"mnist_tui.ui.views.{name}")


def _tabs() -> dict[str, list[str]]:
    tabs: dict[str, list[str]] = {MAIN: []}
    for name, entry in VIEWS.items():
        tabs.setdefault(entry.tab, []).append(name)
    return tabs


MAIN = "Train"  # the main screen's tab, which has no views
TABS = _tabs()  # the names of each tab's views
