"""A CSV file of decisions on images: keep, relabel or drop. docs/checking.md describes it."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from mnist_tui.data.class_names import spelling
from mnist_tui.data.dataset import Correction
from mnist_tui.data.formats.contents import reading
from mnist_tui.data.formats.csv_layout import DELIMITERS
from mnist_tui.errors import InputError, did_you_mean
from mnist_tui.system.storage import write_whole
from mnist_tui.text.escaping import spreadsheet_cell

COLUMNS = ("file", "row", "action", "label", "was", "key", "copies")
ACTIONS = ("keep", "relabel", "drop")
MOST_BYTES = 50_000_000


def _cells(correction: Correction) -> dict[str, str]:
    texts = {name: spreadsheet_cell(getattr(correction, name)) for name in ("file", "label", "was")}
    return texts | {
        "row": str(correction.row or ""),
        "action": correction.action,
        # The k keeps a spreadsheet from taking it for a number.
        "key": "" if correction.key is None else f"k{correction.key:016x}",
        "copies": str(correction.copies),
    }


@dataclass
class Table:
    """The file as it stands, with any columns that the user has added."""

    titles: list[str]
    rows: list[list[str]]
    delimiter: str = ","

    def add(self, correction: Correction) -> None:
        cells = _cells(correction)
        self.titles += [""] * (max(map(len, self.rows), default=0) - len(self.titles))
        self.titles += [name for name in COLUMNS if name not in self._names]
        self.rows.append([cells.get(name, "") for name in self._names])

    def remove(self, correction: Correction) -> None:
        """The last row that says this, if the user has left it there."""
        for at in reversed(range(len(self.rows))):
            if self._parsed(self.rows[at]) == correction:
                del self.rows[at]
                return

    @property
    def _names(self) -> list[str]:
        return [title.strip().lower() for title in self.titles]

    def corrections(self, path: Path) -> list[Correction]:
        """A row with no action decides nothing."""
        if missing := [name for name in ("file", "action") if name not in self._names]:
            raise InputError(f"{path}: its first row must name a column {missing[0]}")
        found = []
        for number, row in enumerate(self.rows, start=2):
            try:
                found.append(self._parsed(row))
            except InputError as error:
                raise InputError(f"{path}, row {number:,}: {error}") from None
        return list(filter(None, found))

    def _parsed(self, row: list[str]) -> Correction | None:
        cells = dict.fromkeys(COLUMNS, "")
        for name, cell in zip(self._names, row, strict=False):
            cells[name] = re.sub(r"^'(?=\s*[-=+@])", "", cell.strip())  # as we guard a formula
        action = cells["action"].lower()
        if not action:
            return None
        if action not in ACTIONS:
            hint = did_you_mean(action, ACTIONS)
            raise InputError(f"the action must be keep, relabel or drop, not {action[:40]!r}{hint}")
        if action == "relabel" and not cells["label"]:
            raise InputError("relabel needs a label")
        if not (cells["file"] or cells["key"]):
            raise InputError("it names no file")
        if cells["key"] and not re.fullmatch("k[0-9a-f]{16}", cells["key"]):
            raise InputError("its key has been changed; clear that cell to go by the file's name")
        return Correction(
            file=cells["file"],
            row=_whole_number(cells, "row"),
            action=action,
            label=cells["label"] if action == "relabel" else "",
            was=cells["was"],
            key=int(cells["key"][1:], 16) if cells["key"] else None,
            copies=_whole_number(cells, "copies") or 1,
        )

    def write(self, path: Path) -> None:
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter).writerows([self.titles, *self.rows])
        write_whole(path.resolve(), text.getvalue().encode("utf-8-sig", "surrogateescape"))


def _whole_number(cells: dict[str, str], name: str) -> int | None:
    text = spelling(cells[name])
    if text and not (text.isdecimal() and len(text) < 10 and int(text)):
        raise InputError(f"{name} must be a whole number from 1, not {text[:40]!r}")
    return int(text) if text else None


def read_table(path: Path) -> Table:
    with reading(path):
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path}: a file of corrections may hold {MOST_BYTES:,} bytes at most")
        text = path.read_bytes().decode("utf-8-sig", "surrogateescape")  # as file names are kept
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text; save it as “CSV UTF-8”")
    lines = io.StringIO(text.lstrip("\r\n"), newline="").readlines()
    delimiter = max(DELIMITERS, key="".join(lines[:1]).count)
    try:
        titles, *rows = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None
    return Table(titles, rows, delimiter)


def read_corrections(path: Path) -> list[Correction]:
    return read_table(path).corrections(path)


def write_corrections(path: Path, corrections: list[Correction]) -> None:
    table = Table(list(COLUMNS), [])
    for each in corrections:
        table.add(each)
    table.write(path)
