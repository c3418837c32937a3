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


def picker(browser: Browser, field: str, require_consent: Callable[[], None]) -> OpenDialog:
    """A list of the values for one field of the selection."""
    if field != "true":
        browser.require_evaluation()
    if field == "show":
        is_test = browser.split == "test"
        has = {"": True, "audit": True, "past": is_test, "other": is_test and browser.other}
        options = {name: each.about for name, each in FILTERS.items() if has[each.needs]}
    elif field == "order":
        options = {name: order.about for name, order in ORDERS.items()}
    else:
        options = dict.fromkeys(["any class", *browser.classes], "")
    names = list(options)
    now = browser.selection
    labels = browser.labels
    values: Sequence[Any] = names if field in ("show", "order") else [None, *range(len(names) - 1)]

    def select(position: int) -> None:
        if np.array_equal(labels, browser.labels):  # the data may have changed since
            chosen = replace(now, **{field: values[position]})
            if field == "show" and FILTERS[chosen.show].needs == "audit":
                require_consent()
                chosen = replace(chosen, order="index")
            browser.select(chosen)

    current = dict(zip(values, names, strict=True)).get(getattr(now, field))
    return OpenDialog(Choose(TITLES[field], options, current), select)
