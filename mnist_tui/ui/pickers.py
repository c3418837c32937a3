"""The dialogs that narrow and order the images being browsed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mnist_tui.analysis.selection import FILTERS, ORDERS
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.widgets.dialogs import Choose
from mnist_tui.ui.widgets.messages import OpenDialog

TITLES = {"show": "Show", "order": "Sort by", "true": "True class", "predicted": "Predicted class"}


def _filters(browser: Browser) -> dict[str, str]:
    """Those that can be used just now. Only the test set has a past, or another run's results."""
    available = ["", "audit"]
    if browser.split == "test":
        available.append("past")
        if browser.other:
            available.append("other")
    return {name: each.about for name, each in FILTERS.items() if each.needs in available}


def picker(browser: Browser, field: str, require_consent: Callable[[], None]) -> OpenDialog:
    """A list of the values for one field of the selection."""
    if field != "true":
        browser.require_evaluation()
    values: Sequence[Any]  # what each option sets the field to
    if field == "show":
        options = _filters(browser)
        values = list(options)
    elif field == "order":
        options = {name: order.about for name, order in ORDERS.items()}
        values = list(options)
    else:
        options = dict.fromkeys(["any class", *browser.classes], "")
        values = [None, *range(len(options) - 1)]
    now = browser.selection
    labels = browser.labels

    def select(position: int) -> None:
        if np.array_equal(labels, browser.labels):  # the data may have changed since
            chosen = replace(now, **{field: values[position]})
            if field == "show" and FILTERS[chosen.show].needs == "audit":
                require_consent()
                chosen = replace(chosen, order="index")
            browser.select(chosen)

    name_of = dict(zip(values, options, strict=True))
    current = name_of.get(getattr(now, field))
    return OpenDialog(Choose(TITLES[field], options, current), select)
