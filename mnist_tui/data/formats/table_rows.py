"""The rows of a table of labels, whether that is CSV, plain text, JSON or parquet."""

import csv
import io
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from mnist_tui.data.formats import csv_files, parquet
from mnist_tui.data.formats.contents import open_bytes, reading
from mnist_tui.data.formats.csv_layout import DELIMITERS, is_number
from mnist_tui.data.pictures.opening import is_picture
from mnist_tui.errors import InputError, cause

MOST_COLUMNS = 110  # with more, it is a table of pixels
MOST_JSON_BYTES = 500_000_000
# How the tables that we write begin. Users leave them beside their pictures, where only the
# heading tells them from a table of labels: they too name files, with a class for each.
OUR_HEADINGS = (
    "finding split index file",
    "source truth prediction",
    "left out file detail",
    "file row action",
)


class Row(NamedTuple):
    place: str  # words that follow the table's name, such as ", line 3"
    cells: list[str]


def may_be_prose(file: str) -> bool:
    """Most files of these kinds are no tables, so it is no fault if one can't be read as such."""
    return file.lower().endswith((".txt", ".json"))


def may_be_table(file: str) -> bool:
    is_records = file.lower().endswith((".jsonl", ".ndjson")) or parquet.is_parquet(file)
    return is_records or may_be_prose(file) or csv_files.is_table(file)


def rows_of(table: Path) -> list[Row]:
    """Those that hold anything. Records are given a first row of their fields' names."""
    if parquet.is_parquet(str(table)):
        return _of_records(dict(enumerate(parquet.records(table), 1)), "row")
    with reading(table), io.TextIOWrapper(open_bytes(table), "utf-8-sig", newline="") as file:
        if table.suffix.lower() == ".json":
            return _of_json(table, file.read(MOST_JSON_BYTES))
        if table.suffix.lower() in (".jsonl", ".ndjson"):
            lines = {at: _parsed(line) for at, line in enumerate(file, 1) if line.strip()}
            return _of_records(lines, "line")
        return _of_text(table, file)


def _of_json(table: Path, text: str) -> list[Row]:
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{table}: not JSON: {cause(error)}") from None
    if isinstance(whole, dict):  # from each file's name to its label
        pairs = ((name, each) for name, each in whole.items() if not isinstance(each, dict))
        whole = [{"file": name, "label": label} for name, label in pairs if is_picture(name)]
    return _of_records(dict(enumerate(whole, 1)), "item") if isinstance(whole, list) else []


def _of_text(table: Path, file: io.TextIOWrapper) -> list[Row]:
    head = file.readlines(20_000)
    delimiter = max(DELIMITERS, key=lambda each: sum(each in line for line in head))
    if may_be_prose(table.name) and 2 * sum(delimiter in line for line in head) < len(head):
        delimiter = " "
    is_ours = re.sub(r"\W+", " ", "".join(head[:1])).strip().startswith(OUR_HEADINGS)
    if is_ours or any(line.count(delimiter) > MOST_COLUMNS for line in head):
        return []
    lines = [*head, *file]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t")
    rows = []
    line = 1
    try:
        for cells in reader:
            if _swallows_rows(lines[line - 1 : reader.line_num], cells, delimiter):
                raise csv.Error("a quotation mark is not closed")
            rows.append(Row(f", line {line:,}", [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{table}, line {line:,}: {error}") from None
    rows = [row for row in rows if any(row.cells)]
    return _of_spaced_words(rows) if delimiter == " " else rows


def _swallows_rows(lines: list[str], cells: list[str], delimiter: str) -> bool:
    """A quoted cell may go on for a few lines, but a stray mark takes in the rows below it."""
    if len(lines) == 1:
        return False
    later = (text for cell in cells for text in cell.splitlines()[1:])
    names_files = any(is_picture(word.strip()) for text in later for word in text.split(delimiter))
    is_still_open = "".join(lines).count('"') % 2 == 1
    return len(lines) > 20 or names_files or is_still_open


def _of_spaced_words(rows: list[Row]) -> list[Row]:
    """Without comments. If the rows differ in length, some labels hold spaces of their own."""
    rows = [row for row in rows if not row.cells[0].startswith("#")]
    has_words = all(len(row.cells) > 1 and not is_number(row.cells[1]) for row in rows)
    if has_words and len({len(list(filter(None, row.cells))) for row in rows}) > 1:
        return [Row(place, [name, " ".join(rest).strip()]) for place, (name, *rest) in rows]
    return rows


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text.strip()


def _of_records(records: dict[int, Any], unit: str) -> list[Row]:
    flat = {at: _flat(each) for at, each in records.items() if isinstance(each, dict)}
    titles = list(dict.fromkeys(title for record in flat.values() for title in record))
    rows = [Row("", titles)]
    for at, record in records.items():
        # One that is broken is a row of the wrong width, which is left out like any other.
        cells = [_cell(flat[at].get(title)) for title in titles] if at in flat else [str(record)]
        rows.append(Row(f", {unit} {at:,}", cells))
    return rows if titles else []


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """A task of Label Studio's has its file under `data`, and its label deep in `annotations`."""
    if not (isinstance(record.get("data"), dict) and "annotations" in record):
        return record
    return {**record["data"], "label": list(dict.fromkeys(_choices(record["annotations"])))}


def _choices(value: Any) -> list[str]:
    if isinstance(value, list):
        return [choice for each in value for choice in _choices(each)]
    if not isinstance(value, dict) or value.get("was_cancelled"):
        return []
    if isinstance(value.get("choices"), list):
        return list(map(str, value["choices"]))
    return _choices([value.get("result"), value.get("value")])


def _cell(value: Any) -> str:
    if isinstance(value, dict) and "path" in value:  # how parquet names a picture
        value = value["path"]
    return "" if value is None else str(value).strip()
