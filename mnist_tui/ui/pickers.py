"""The dialogs that narrow and order the images being browsed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mnist_tui.analysis.selection import FILTERS, ORDERS
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.widgets.dialogs import Choose
from mnist_tui.ui.widgets.messages import OpenDialog

TITLES = {"show": "Show", "order": "Sort by", "true": "True class", "predicted": "Predicted class"}


def picker(browser: Browser, field: str) -> OpenDialog:
    """A list of the values for one field of the selection."""
    if field != "true":
        browser.require_evaluation()
    if field == "show":
        options = {k: f.about for k, f in FILTERS.items() if browser.other or not f.needs_other}
    elif field == "order":
        options = {name: order.about for name, order in ORDERS.items()}
    else:
        options = dict.fromkeys(["any class", *browser.classes], "")
    names, now, labels = list(options), browser.selection, browser.labels
    values: Sequence[Any] = names if field in ("show", "order") else [None, *range(len(names) - 1)]

    def select(position: int) -> None:
        if np.array_equal(labels, browser.labels):  # the data may have changed since
            browser.select(replace(now, **{field: values[position]}))

    current = dict(zip(values, names, strict=True)).get(getattr(now, field))
    return OpenDialog(Choose(TITLES[field], options, current), select)
