"""The stored runs: sort, open, pin, compare, rename and delete."""

from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text
from textual.binding import Binding

from mnist_tui.drawing.chart import look_of
from mnist_tui.drawing.lines import Lines, fit
from mnist_tui.drawing.tables import Column, run_columns
from mnist_tui.errors import InputError
from mnist_tui.inference.comparison import compare
from mnist_tui.runs import store
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.info import RunInfo
from mnist_tui.runs.store import Summary
from mnist_tui.sweeps.record import delete_sweep, is_sweep, read_record, rows_of_list
from mnist_tui.text.figures import counted
from mnist_tui.ui.session.form import SettingsForm
from mnist_tui.ui.session.live_run import LiveRun
from mnist_tui.ui.session.shown_runs import ShownRuns
from mnist_tui.ui.session.sweep import ShownSweep
from mnist_tui.ui.widgets.dialogs import Choose, Confirm, Prompt
from mnist_tui.ui.widgets.messages import GoTo, OpenDialog, ResumeRun, send
from mnist_tui.ui.widgets.table import Table


class RunsView(Table[Summary]):
    BINDINGS = [
        Binding("enter", "open", "Open", tooltip="Show this run"),
        Binding("plus", "pin", "Chart", tooltip="Add it to the chart, or not"),
        Binding("equals_sign", "compare", "Compare", tooltip="Compare: mark two runs"),
        Binding("delete", "delete", "Delete", tooltip="Delete it, after asking"),
        Binding("f2", "rename", "Rename", tooltip="Rename it"),
        Binding("e", "load", "Edit", tooltip="Edit its settings"),
        Binding("c", "resume", "Continue", tooltip="Continue it"),
        Binding("f", "sort", "Sort", tooltip="Sort; again to reverse"),
    ]

    def __init__(
        self, shown: ShownRuns, live: LiveRun, form: SettingsForm, sweep: ShownSweep
    ) -> None:
        super().__init__()
        self._shown_runs = shown
        self._live = live
        self._form = form
        self._sweep = sweep
        self._watch = store.Watch()
        self._runs = rows_of_list(self._watch.summaries())
        self._order = "started"
        self._is_descending = True
        self._marked: RunFolder | None = None
        self._columns: list[Column[Summary]] = []
        self._infos: dict[RunFolder, RunInfo | None] | None = None  # that `_columns` was made for

    def on_mount(self) -> None:
        self.set_interval(1, self._refresh_active)

    def _refresh_active(self) -> None:
        """Keep up with what is training. The rows keep their order, and new ones go on top."""
        live = self._live.history
        rows = rows_of_list(self._watch.summaries(*([live.folder] if live else [])))
        today = {row.folder: row for row in rows}
        chosen = self._chosen.folder if self._runs else None
        kept = [today.pop(row.folder) for row in self._runs if row.folder in today]
        self._runs = [*today.values(), *kept]
        folders = [row.folder for row in self._runs]
        if chosen in folders:
            self._cursor = folders.index(chosen)
        self.sync()

    def rows(self) -> Sequence[Summary]:
        return self._runs

    def _run_columns(self) -> list[Column[Summary]]:
        """Finding how each run departs from its preset is too slow to do at every draw."""
        infos = {run.folder: run.info for run in self._runs}
        if infos != self._infos:
            self._infos = infos
            self._columns = run_columns(self._runs)
        return self._columns

    def columns(self) -> list[Column[Summary]]:
        charted = zip(self._shown_runs.charted, self._shown_runs.looks, strict=True)
        marks = {run.folder: look_of(look, self.palette)[0] for run, look in charted}

        def name(run: Summary) -> str:
            mark = "=" if run.folder == self._marked else marks.get(run.folder, " ")
            return f"{mark} {run.folder.name}"

        first, *rest = self._run_columns()
        return [replace(first, title="  name", value=name), *rest]

    def state(self) -> object:
        return (
            list(self._runs),
            self._order,
            self._is_descending,
            self.cursor,
            self._marked,
            self._shown_runs.pins,
        )

    def titles(self) -> tuple[str, str]:
        arrow = "↓" if self._is_descending else "↑"
        return "Runs", f"{counted(len(self._runs), 'run')} · by {self._order} {arrow}"

    def draw(self, width: int, height: int) -> Lines:
        if not self._runs:
            return self.say("No runs yet: space starts one.")
        note = self._chosen.problem
        if self._marked:
            note = f"Press = on another run to compare it with {self._marked.name}."
        table = super().draw(width, height - 1 if note else height)
        gap = [Text()] * (height - len(table) - 1)
        return [*table, *gap, fit(note, width, self.palette.warning)]

    @property
    def _chosen(self) -> Summary:
        return self._runs[self.cursor]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self._runs) and not (action in ("pin", "compare") and self._chosen.sweep)

    def action_open(self) -> None:
        folder = self._chosen.folder
        if is_sweep(folder):
            # A run that is under way keeps the chart, and the space bar.
            is_free = self._sweep.is_training or not self._live.phase.is_busy
            self._sweep.open(folder, is_charted=is_free)
            send(self, GoTo("sweep"))
        else:
            self._sweep.is_charted = False
            self._shown_runs.view(self._shown_runs.history_of(folder))
            send(self, GoTo("inspector"))

    def action_pin(self) -> None:
        self._shown_runs.toggle_pin(self._chosen.folder)

    def action_load(self) -> None:
        folder = self._chosen.folder
        if is_sweep(folder):
            self._form.load_sweep(read_record(folder))
        else:
            self._form.load(self._shown_runs.history_of(folder).info.settings.changed({"name": ""}))
        send(self, GoTo("main"))

    def action_resume(self) -> None:
        send(self, ResumeRun(self._chosen.folder))

    def action_compare(self) -> None:
        chosen = self._chosen.folder
        first = self._marked
        self._marked = None if self._marked else chosen
        if first and first != chosen:
            a, b = map(self._shown_runs.history_of, (first, chosen))
            compare(a, b)  # refuses runs that can't be compared
            self._shown_runs.compare(a, b)
            send(self, GoTo("compare"))

    def action_sort(self) -> None:
        columns = self._run_columns()

        def sort(position: int) -> None:
            column = columns[position]
            if column.title == self._order:
                self._is_descending = not self._is_descending
            else:
                self._is_descending = not column.is_text
            known = [run for run in self._runs if column.value(run) is not None]
            known.sort(key=column.value, reverse=self._is_descending)
            self._runs = known + [run for run in self._runs if column.value(run) is None]
            self._order = column.title
            self._cursor = 0

        options = {column.title: "" for column in columns}
        send(self, OpenDialog(Choose("Sort by", options, self._order), sort))

    def _replace(self, folder: RunFolder, by: RunFolder | None) -> None:
        self._shown_runs.moved(folder, by)
        self._sweep.moved(folder, by)
        self._runs = [
            replace(row, folder=by) if by and row.folder == folder else row for row in self._runs
        ]
        self._marked = None
        self._refresh_active()

    def _idle_folder(self) -> RunFolder:
        folder = self._chosen.folder
        if self._live.is_writing(folder) or self._sweep.is_writing(folder):
            raise InputError(f"{folder.name} is under way: let it finish, or start another run")
        return folder

    def action_rename(self) -> None:
        folder = self._idle_folder()

        def rename(name: str) -> None:
            self._replace(folder, store.rename(folder, name))

        send(self, OpenDialog(Prompt("New name", folder.name), rename))

    def action_delete(self) -> None:
        folder = self._idle_folder()

        def delete(_answer: object) -> None:
            if is_sweep(folder):
                for run in delete_sweep(folder):
                    self._shown_runs.moved(run, None)
            else:
                store.delete(folder)
            self._replace(folder, None)

        question = (
            f"Delete {folder.name} and its {'runs' if is_sweep(folder) else 'weights'} for good?"
        )
        send(self, OpenDialog(Confirm("Delete", question), delete))
