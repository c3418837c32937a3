"""Each view's key, its name, its place in the tabs, and the parts of the session that it gets."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Literal

from mnist_tui.ui.session.session import Session
from mnist_tui.ui.widgets.canvas import Canvas


@dataclass(frozen=True)
class ViewEntry:
    group: str
    key: str
    label: str
    about: str
    parts: str = "browser queries"  # of the session
    runs_model: Literal["", "viewed", "form"] = ""  # whose code it needs consent to run


# A view's name is that of its module, which holds NameView.
VIEWS = {
    "gallery": ViewEntry("Mistakes", "g", "Gallery", "Gallery of the selection"),
    "matrix": ViewEntry("Mistakes", "c", "Confusion", "Confusion matrix"),
    "alike": ViewEntry("Mistakes", "A", "Alike", "Alike: its training images", runs_model="viewed"),
    "units": ViewEntry("Inside", "U", "Units", "Units: pixels to logits", runs_model="viewed"),
    "layers": ViewEntry("Inside", "w", "Layers", "Layers: gradients, weights", runs_model="viewed"),
    "maths": ViewEntry("Inside", "x", "Maths", "Maths: from logits to loss"),
    "step": ViewEntry("Inside", "S", "Step", "Step: what a batch does", runs_model="viewed"),
    "slopes": ViewEntry("Inside", "L", "Slopes", "Slopes of the activations", ""),
    "pad": ViewEntry("Try", "d", "Draw", "Draw your own digit", runs_model="viewed"),
    "distort": ViewEntry(
        "Try", "D", "Distort", "Distort: what breaks it", "browser queries shown", "viewed"
    ),
    "files": ViewEntry("Try", "o", "Files", "Predict your own pictures", runs_model="viewed"),
    "runs": ViewEntry("Runs", "h", "List", "Runs: open, pin, compare", "shown live form"),
    "compare": ViewEntry("Runs", "C", "Compare", "Compare with the pinned run", "shown browser"),
    "rate": ViewEntry("Runs", "R", "Rate", "Rate: find a good one", "form queries", "form"),
    "data": ViewEntry("Runs", "i", "Data", "What the dataset holds", "form browser"),
}
MAIN = "Train"
TABS = {MAIN: list[str]()} | {
    group: [name for name, view in VIEWS.items() if view.group == group]
    for group in dict.fromkeys(view.group for view in VIEWS.values())
}


def view_class(name: str) -> Callable[..., Canvas]:
    """Imported only now, for the first frame's sake."""
    found: Callable[..., Canvas] = getattr(
        import_module(f"mnist_tui.ui.views.{name}"), f"{name.title()}View"
    )
    return found


def make_view(name: str, session: Session) -> Canvas:
    return view_class(name)(*(getattr(session, part) for part in VIEWS[name].parts.split()))
