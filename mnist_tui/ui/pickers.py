"""The dialogs that narrow and order the images being browsed, or relabel one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mnist_tui.analysis.selection import FILTERS, ORDERS, Selection
from mnist_tui.errors import InputError
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.review import Review
from mnist_tui.ui.widgets.dialogs import Choose, Prompt
from mnist_tui.ui.widgets.messages import OpenDialog

TITLES = {"order": "Sort by", "true": "True class", "predicted": "Predicted class"}
Ask = Callable[[OpenDialog], None]


def _filters(browser: Browser) -> dict[str, str]:
    """Those that can be used just now. Only the test set has a past, or another run's results."""
    if browser.evaluation is None:
        return {"all": FILTERS["all"].about}
    available = ["", "audit"]
    if browser.split == "test":
        available.append("past")
        if browser.other:
            available.append("other")
    return {name: each.about for name, each in FILTERS.items() if each.needs in available}


def filter_dialog(browser: Browser, require_consent: Callable[[], None], ask: Ask) -> OpenDialog:
    """Every way to choose what is browsed. Those that end in dots go on to `ask` more."""
    entries: dict[str, tuple[str, Callable[[], object]]] = {}

    def show(name: str) -> None:
        if FILTERS[name].needs == "audit":
            require_consent()
            browser.show_findings(name)
        elif name == "all":
            browser.select(Selection())
        else:
            browser.select(replace(browser.selection, show=name))

    def turn_to(split: str) -> None:
        if browser.run:
            require_consent()
        browser.turn_to_split(split)

    def pick(field: str) -> None:
        ask(_picker(browser, field))

    for name, about in _filters(browser).items():
        entries[name] = about, partial(show, name)
    entries["true class…"] = "Keep to the images of one class.", partial(pick, "true")
    if browser.evaluation:
        entries["predicted class…"] = "Keep to one answer.", partial(pick, "predicted")
        entries["sort…"] = "By confidence or by loss.", partial(pick, "order")
    entries["number…"] = "Jump to an image.", lambda: ask(_jump(browser))
    for split in browser.splits:
        if split != browser.split:
            entries[f"{split} images"] = "Browse another split.", partial(turn_to, split)

    labels = browser.labels

    def chosen(position: int) -> None:
        _, act = list(entries.values())[position]
        if np.array_equal(labels, browser.labels):  # the data may have changed since
            act()

    options = {name: about for name, (about, _) in entries.items()}
    return OpenDialog(Choose("Show", options, browser.selection.show), chosen)


def _picker(browser: Browser, field: str) -> OpenDialog:
    """A list of the values for one field of the selection."""
    values: Sequence[Any]  # what each option sets the field to
    if field == "order":
        options = {name: order.about for name, order in ORDERS.items()}
        values = list(options)
    else:
        options = dict.fromkeys(["any class", *browser.classes], "")
        values = [None, *range(len(options) - 1)]
    now = browser.selection
    labels = browser.labels

    def select(position: int) -> None:
        if np.array_equal(labels, browser.labels):
            browser.select(replace(now, **{field: values[position]}))

    name_of = dict(zip(values, options, strict=True))
    return OpenDialog(Choose(TITLES[field], options, name_of.get(getattr(now, field))), select)


def label_dialog(browser: Browser, review: Review) -> OpenDialog:
    classes = browser.classes
    image = browser.data, browser.split, browser.sample

    def relabel(position: int) -> None:
        if image != (browser.data, browser.split, browser.sample):
            raise InputError("another image has come into view, so nothing was relabelled")
        review.decide("relabel", classes[position])

    options = dict.fromkeys(classes, "")
    return OpenDialog(Choose("Its true class", options, review.suggestion), relabel)


def _jump(browser: Browser) -> OpenDialog:
    def jump(typed: str) -> None:
        digits = typed.lstrip("#").replace(",", "")
        is_number = digits.isdecimal() and len(digits) < 10
        # No image has the number −1, so the browser answers with those that there are.
        browser.jump(int(digits) if is_number else -1)

    return OpenDialog(Prompt("Jump to image number"), jump)
