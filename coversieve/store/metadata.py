"""Metadata as columns. Each field has its own, so an edit rewrites only the fields it changes."""

import math
import re
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import orjson

from coversieve.arrays import U8, U64, Bool
from coversieve.fields import NUMBERS, OWN_FIELDS, OWN_TEXTS, PACKED, VECTOR
from coversieve.folding import searchable
from coversieve.lyrics import Lyrics
from coversieve.store.columns import Columns, text_keys
from coversieve.store.ragged import Ragged, offsets_of
from coversieve.track import normalize_id
from coversieve.vector import Vector

NO_VALUE: np.uint64 = text_keys([""])[0]
"""The key of a track that lacks a field."""
_ARRAY_NAME = re.compile(r"fields\[(.*)\][\w.]*|(\w+)[\w.]*")


def column_of(field: str) -> str:
    """The name of a field's values. Those of its other arrays begin with it."""
    return field if field in OWN_FIELDS else f"fields[{field}]"


def field_of(array: str) -> str:
    found = _ARRAY_NAME.fullmatch(array)
    assert found is not None
    return found[1] or found[2]


def column_names(field: str) -> list[str]:
    is_text = field in OWN_TEXTS or field not in OWN_FIELDS
    suffixes = ("", ".search", ".key", ".given") if is_text else ("", ".given")
    return [column_of(field) + suffix for suffix in suffixes]


def value_keys(values: Iterable[str]) -> U64:
    """Values are equal however their accents are encoded."""
    return text_keys(map(normalize_id, values))


def field_columns(field: str, values: Sequence[Any], given: Bool | Sequence[bool]) -> Columns:
    columns: list[Any]
    if field in NUMBERS:
        columns = [np.array([value or math.nan for value in values], np.float64)]
    elif field in PACKED:
        rows = [_packed(value) if value else b"" for value in values]
        columns = [Ragged(np.frombuffer(b"".join(rows), np.uint8), offsets_of([*map(len, rows)]))]
    else:
        texts = Ragged.of_texts(values)
        columns = [texts, texts.translated(searchable), value_keys(texts.texts())]
    return dict(zip(column_names(field), [*columns, np.array(given, np.bool_)], strict=True))


def blank_columns(field: str, rows: int) -> Columns:
    """Of a field that none of the rows has."""
    one = field_columns(field, [None if field in PACKED else ""], [False])
    return {name: column[np.zeros(rows, np.int64)] for name, column in one.items()}


def is_blank(field: str, parts: Sequence[Columns]) -> bool:
    """Whether a field says nothing of any row, and need not be stored."""
    if field in NUMBERS:
        return False
    if field in PACKED:
        return not any(isinstance(each := p[field], Ragged) and each.values.size for p in parts)
    *_, keys, given = column_names(field)
    return not any(np.any(part[keys] != NO_VALUE) or np.any(part[given] != 0) for part in parts)


def _packed(value: Lyrics | Vector) -> bytes:
    if isinstance(value, Vector):
        return value.content
    text = value.text.encode(errors="replace").decode()
    times = [round(float(time), 2) for time in value.times]
    content = orjson.dumps([text, times, value.language, value.model])
    return zlib.compress(content, wbits=-zlib.MAX_WBITS)


def unpacked(field: str, stored: U8) -> Lyrics | Vector | None:
    if not len(stored):
        return None
    if field == VECTOR:
        return Vector(stored.tobytes())
    text, times, *rest = orjson.loads(zlib.decompress(stored.data, wbits=-zlib.MAX_WBITS))
    return Lyrics(text, tuple(times), *rest)
