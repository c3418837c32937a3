"""The questions that narrow and order the images being browsed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from mnist_tui.analysis.selection import FILTERS, ORDERS, Selection
from mnist_tui.errors import InputError
from mnist_tui.ui.dialogs import Choose
from mnist_tui.ui.state.bench import Bench

ANY = "any class"


@dataclass(frozen=True)
class Picker:
    dialog: Choose
    selection: Callable[[int], Selection]  # from the position chosen


def require_evaluation(bench: Bench) -> None:
    if bench.browser.evaluation is None:
        raise InputError("nothing has been evaluated yet: train an epoch, or start and pause")


def _show(bench: Bench) -> Picker:
    require_evaluation(bench)
    now = bench.browser.selection
    options = {k: f.about for k, f in FILTERS.items() if bench.browser.other or not f.needs_other}
    return Picker(
        Choose("Show", options, now.show), lambda at: replace(now, show=list(options)[at])
    )


def _order(bench: Bench) -> Picker:
    require_evaluation(bench)
    now, options = bench.browser.selection, {name: each.about for name, each in ORDERS.items()}
    return Picker(
        Choose("Sort by", options, now.order), lambda at: replace(now, order=list(options)[at])
    )


def _classes(bench: Bench, title: str, current: int | None) -> Choose:
    options = dict.fromkeys([ANY, *bench.classes], "")
    return Choose(title, options, ANY if current is None else bench.classes[current])


def _true(bench: Bench) -> Picker:
    now = bench.browser.selection
    return Picker(
        _classes(bench, "True class", now.true),
        lambda at: replace(now, true=at - 1 if at else None),
    )


def _predicted(bench: Bench) -> Picker:
    require_evaluation(bench)
    now = bench.browser.selection
    dialog = _classes(bench, "Predicted class", now.predicted)
    return Picker(dialog, lambda at: replace(now, predicted=at - 1 if at else None))


PICKERS = {"show": _show, "order": _order, "true": _true, "predicted": _predicted}
