"""Narrows a query to the tracks whose metadata passes `where` and `exclude`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from weakref import WeakKeyDictionary, proxy

import numpy as np

from coversieve.arrays import U64, Bool
from coversieve.errors import InputError
from coversieve.extract.query import Query, Selection
from coversieve.fields import OWN_TEXTS
from coversieve.kernels.jit import kernel
from coversieve.options import FilterOptions
from coversieve.store.metadata import value_keys
from coversieve.store.segment import Segment
from coversieve.store.snapshot import Snapshot

_REMEMBERED = 8
"""An application asks with the same few filters again and again."""
_FEW_VALUES = 4

_Condition = tuple[str, bytes, bool]
"""A field, the sorted keys of some values, and whether a track must have one of them or none."""
_Select = Callable[[tuple[_Condition, ...]], Selection]
_SELECTORS: WeakKeyDictionary[Snapshot, _Select] = WeakKeyDictionary()


def filtered(query: Query, options: FilterOptions) -> Query:
    snapshot = query.snapshot
    conditions = (
        *_conditions(snapshot, options.where or {}, True),
        *_conditions(snapshot, options.exclude or {}, False),
    )
    if not conditions:
        return query
    if snapshot not in _SELECTORS:
        _SELECTORS[snapshot] = lru_cache(_REMEMBERED)(partial(_select, proxy(snapshot)))
    return replace(query, selection=_SELECTORS[snapshot](conditions))


def _conditions(
    snapshot: Snapshot, named: Mapping[str, Sequence[str]], wanted: bool
) -> list[_Condition]:
    for name in named:
        if name not in OWN_TEXTS and name not in snapshot.fields:
            raise InputError(
                f"No track has a field {name[:100]!r} to filter by. The fields are: "
                f"{', '.join([*OWN_TEXTS, *snapshot.fields])}."
            )
    return [(name, np.sort(value_keys(each)).tobytes(), wanted) for name, each in named.items()]


def _select(snapshot: Snapshot, conditions: tuple[_Condition, ...]) -> Selection:
    passing = snapshot.live.copy()
    for field, keys, wanted in conditions:
        snapshot.scan(_narrowing(field, np.frombuffer(keys, np.uint64), wanted, passing))
    return Selection(passing, int(np.count_nonzero(passing)))


def _narrowing(
    field: str, keys: U64, wanted: bool, passing: Bool
) -> Callable[[Segment, int, int, int], None]:
    # Most rows are settled by one look at this table of the keys' last bits.
    may_be_listed = np.zeros(1 << min(len(keys).bit_length() + 8, 22), np.bool_)
    may_be_listed[keys & np.uint64(len(may_be_listed) - 1)] = True

    def narrow(segment: Segment, first: int, start: int, stop: int) -> None:
        stored = segment.keys(field)[start:stop]
        _narrow(stored, keys, may_be_listed, wanted, passing[first + start :])

    return narrow


@kernel
def _narrow(stored: U64, keys: U64, may_be_listed: Bool, wanted: bool, passing: Bool) -> None:
    if 0 < len(keys) <= _FEW_VALUES:
        # With no branch on a row's value, this becomes vector code.
        a, b, c, d = keys[0], keys[1 % len(keys)], keys[2 % len(keys)], keys[-1]
        for row in range(len(stored)):
            key = stored[row]
            passing[row] &= ((key == a) | (key == b) | (key == c) | (key == d)) == wanted
        return
    for row, key in enumerate(stored):
        is_listed = may_be_listed[key & np.uint64(len(may_be_listed) - 1)]
        if is_listed:
            is_listed = keys[min(np.searchsorted(keys, key), len(keys) - 1)] == key
        passing[row] &= is_listed == wanted
