"""The keys that work on every screen. Help and the command palette show their tooltips."""

from textual.binding import Binding

from mnist_tui.ui.views.registry import TABS, VIEWS


def _key(keys: str, action: str, label: str, tooltip: str, *, show: bool = False) -> Binding:
    return Binding(keys, action, label, show=show, tooltip=tooltip)


def _tab_key(number: int, title: str) -> Binding:
    tooltip = f"{title}, then its next view" if TABS[title] else title
    return _key(str(number), f"tab('{title}')", title, tooltip)


GROUPS = {
    "Training": [
        _key("space,f5", "train", "Start", "Start, pause or continue", show=True),
        _key("full_stop", "one_batch", "Step", "Train one batch, and see it", show=True),
        _key("r", "new_run", "New run", "New run from the form", show=True),
        _key("u", "resume", "Resume", "Resume, extend or go back"),
        _key("F", "fork", "Fork", "Fork from the epoch in view"),
        _key("E", "export", "Export", "Export a report, code…"),
        _key("y", "measure", "Loss/acc", "Chart loss or accuracy"),
        _key("l", "log_axis", "Log", "Log or linear loss axis"),
        _key("k", "unpin", "Unpin", "Unpin runs from the chart"),
    ],
    "Browsing": [
        _key("n,right", "browse(1)", "Next", "Next sample", show=True),
        _key("p,left", "browse(-1)", "Prev", "Previous sample", show=True),
        _key("m", "mistakes", "Mistakes", "Mistakes only, or all", show=True),
        _key("f", "pick('show')", "Filter", "Filter: suspect labels…"),
        _key("t", "pick('true')", "True", "Filter by true class"),
        _key("a", "pick('predicted')", "Answer", "Filter by predicted class"),
        _key("s", "pick('order')", "Sort", "Sort the samples"),
        _key("T", "split", "Split", "Test, train or validation"),
        _key("j", "jump", "Jump", "Jump to an index"),
        _key("0", "show_all", "All", "Clear filters and sorting"),
        _key("v", "evidence", "Evidence", "Evidence: tint the pixels", show=True),
        _key("left_square_bracket", "epoch(-1)", "Earlier", "One epoch earlier"),
        _key("right_square_bracket", "epoch(1)", "Later", "One epoch later"),
        _key("b", "live", "Live", "Back to live"),
    ],
    "Views": [
        _key(view.key, f"view('{name}')", view.label, view.about) for name, view in VIEWS.items()
    ],
    "Tabs": [_tab_key(number, title) for number, title in enumerate(TABS, start=1)],
    "Program": [
        _key("question_mark", "help", "Help", "Help", show=True),
        _key("ctrl+p", "command_palette", "Palette", "Command palette, themes"),
        _key("q", "quit", "Quit", "Quit, saving the run", show=True),
    ],
}
