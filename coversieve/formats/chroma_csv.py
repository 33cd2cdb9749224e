"""Chroma as delimited text, with or without a header, a time column and a label column."""

from itertools import islice
from pathlib import Path

import numpy as np

from coversieve.arrays import F64
from coversieve.errors import InputError, NoChromaError
from coversieve.formats import table
from coversieve.formats.bare import bare_track
from coversieve.options import ReadOptions
from coversieve.track import PITCHES, Track, pitch_class

_TIME_HEADINGS = {
    "time",
    "times",
    "timestamp",
    "t",
    "start",
    "seconds",
    "sec",
    "timesec",
    "timeseconds",
    "starttime",
}
_SAMPLE_CHARACTERS = 1 << 16


def read(path: Path, options: ReadOptions) -> list[Track]:
    # Only the numbers matter, so a heading in some old encoding does no harm.
    text = table.read_text(path, errors="replace")
    delimiter = max((*table.DELIMITERS, " "), key=lambda each: _numbers_seen(text, each))
    rows = list(table.rows(text, delimiter))
    if not rows:
        raise InputError("The file is empty; export it again.")
    header, body = _split_header(rows)
    columns = [
        column
        for column in range(max(len(cells) for _, cells in body))
        if any(table.number(_cell(cells, column)) is not None for _, cells in body)
    ]
    names = [_cell(header, column) for column in columns]
    pitches = [pitch_class(name) for name in names]
    if set(pitches) >= set(range(PITCHES)):
        values = _values(body, [columns[pitches.index(pitch)] for pitch in range(PITCHES)])
        timed = [c for c, name in zip(columns, names, strict=True) if _names_time(name)]
        times = _values(body, timed[:1])[:, 0] if timed else None
        if times is None and len(columns) == PITCHES + 1:
            extra = next(
                p for p, pitch in enumerate(pitches) if p != pitches.index(pitch) or pitch is None
            )
            times = _times(_values(body, [columns[extra]])[:, 0], names[extra])
        return [bare_track(values, options.model_copy(update={"first_pitch": "C"}), times)]
    values = _values(body, columns)
    if len(columns) == PITCHES + 1:
        place = next((i for i, name in enumerate(names) if _names_time(name)), 0)
        if (np.diff(values[:, place]) > 0).all():
            times = _times(values[:, place], names[place])
            return [bare_track(np.delete(values, place, axis=1), options, times)]
    if len(columns) == PITCHES and (
        any(map(_names_time, names)) or (len(body) > PITCHES and (np.diff(values[:, 0]) > 0).all())
    ):
        raise InputError("The table has a time column and only 11 pitches. Export all 12.")
    if len(body) == PITCHES:
        labels = [pitch_class(cells[0]) for _, cells in body]
        if set(labels) == set(range(PITCHES)):
            values = values[[labels.index(pitch) for pitch in range(PITCHES)]].T
            options = options.model_copy(update={"first_pitch": "C"})
    return [bare_track(values, options)]


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _count_numbers(cells: list[str]) -> int:
    return sum(table.number(cell) is not None for cell in cells)


def _numbers_seen(text: str, delimiter: str) -> tuple[bool, int]:
    """Ranks delimiters. Splitting at decimal commas also finds numbers, but leaves debris."""
    sample = [cells for _, cells in islice(table.rows(text[:_SAMPLE_CHARACTERS], delimiter), 20)]
    most = max(map(_count_numbers, sample), default=0)
    return most >= PITCHES and delimiter in "\t;|", most


def _names_time(name: str) -> bool:
    return table.heading(name) in _TIME_HEADINGS


def _split_header(rows: list[table.Row]) -> tuple[list[str], list[table.Row]]:
    """The last row of text above the numbers, if any, and the rows of numbers."""
    for first, (_, cells) in enumerate(rows):
        numbers = _count_numbers(cells)
        if numbers >= PITCHES - 1 or (numbers > 1 and numbers == len(cells) and first == 0):
            # A data frame with unnamed columns is saved under the header 0, 1, 2, ...
            filled = [cell for cell in cells if cell]
            if len(rows) > first + 1 and filled == [str(n) for n in range(len(filled))]:
                return [], rows[first + 1 :]
            above = rows[first - 1] if first else (0, [])
            if _count_numbers(above[1]) > PITCHES // 2:
                return [], rows[first - 1 :]
            return above[1], rows[first:]
    raise NoChromaError("The file holds no chroma: no row has 12 numbers.")


def _values(body: list[table.Row], columns: list[int]) -> F64:
    values = np.empty((len(body), len(columns)))
    for frame, (line, cells) in enumerate(body):
        numbers = [table.number(_cell(cells, column)) for column in columns]
        if None in numbers:
            column = columns[numbers.index(None)]
            raise InputError(
                f"Line {line}, column {column + 1} holds {_cell(cells, column)[:40]!r} where a "
                "number belongs. Correct or remove that line."
            )
        values[frame] = numbers
    return values


def _times(column: F64, name: str) -> F64 | None:
    """A column's seconds, or None if it may count frames, samples or milliseconds."""
    unnamed = table.heading(name) in ("", "unnamed0")
    return column if _names_time(name) or (unnamed and (column % 1).any()) else None
