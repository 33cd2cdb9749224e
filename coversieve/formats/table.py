"""Delimited text as people and spreadsheets save it."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from coversieve.errors import InputError
from coversieve.formats.bare import check_text_size

DELIMITERS = ("\t", ";", ",", "|")
ID_HEADINGS = ("track_id", "id", "track", "perf_id", "file", "filename", "path")
_HEADER_SEARCH_ROWS = 50
_LINE = re.compile(r".*\n|.+")
_FORMULA_START = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[=+@-])""")
_GUARD = re.compile(r"""(?:^|(?<=;))'(?=[\s"]*[=+@-])""")

Row = tuple[int, list[str]]
"""A line number and its cells."""


def read_text(path: Path, errors: str = "strict") -> str:
    try:
        check_text_size(path.stat().st_size)
        text = path.read_text(encoding="utf-8-sig", errors=errors)
    except UnicodeDecodeError:
        text = None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    if text is None or "\0" in text:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8.")
    return text


def is_absent(cell: str) -> bool:
    """Whether a cell is empty, or holds what a program writes for a missing value."""
    return heading(cell) in ("", "na", "nan", "null", "none")


def rows(text: str, delimiter: str) -> Iterator[Row]:
    """The rows that hold something, without comment lines or the spaces around cells."""
    reader = csv.reader(
        (line[0] for line in _LINE.finditer(text)), delimiter=delimiter, skipinitialspace=True
    )
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells) and not (cells[0].startswith("#") and not any(cells[1:])):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num}: {error}. Check its quotes.") from None


def heading(cell: str) -> str:
    """`Track ID`, `track-id` and `trackId` are one heading."""
    return re.sub(r"[\W_]+", "", cell.lower())


def records(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row below the header, by field. `columns` lists a field's headings, best first."""
    text = read_text(path)
    for delimiter in DELIMITERS:
        table = rows(text, delimiter)
        for _, header in islice(table, _HEADER_SEARCH_ROWS):
            places = _places(header, columns)
            if len(places) > 1 and all(field in places for field in required):
                yield from _below_header(path, table, header, places)
                return
    raise InputError(
        f"{path} has no header row that can be used. Name its columns from: "
        f"{', '.join(names[0] for names in columns.values())}."
    )


def _places(header: list[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    headings = [heading(cell) for cell in header]
    return {
        field: headings.index(name)
        for field, names in columns.items()
        for name in map(heading, reversed(names))
        if name in headings
    }


def _below_header(
    path: Path, table: Iterator[Row], header: list[str], places: dict[str, int]
) -> Iterator[tuple[int, dict[str, str]]]:
    headings = [heading(cell) for cell in header]
    for place in places.values():
        if headings.count(headings[place]) > 1:
            raise InputError(f"{path} has two columns named {header[place]}; remove one.")
    for line, cells in table:
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} headings. "
                "Put quotes around text that holds the delimiter."
            )
        if cells != header:
            cells += [""] * (len(header) - len(cells))
            yield line, {field: _without_guards(cells[place]) for field, place in places.items()}


def number(cell: str) -> float | None:
    """A cell's value, with a decimal point or a decimal comma; None if it is no number."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet will not take for a formula, even if it splits at semicolons."""
    return _FORMULA_START.sub("'", text)


def _without_guards(cell: str) -> str:
    """Undoes `spreadsheet_text`."""
    return _GUARD.sub("", cell)
