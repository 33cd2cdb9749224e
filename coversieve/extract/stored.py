"""A whole catalog's model and features."""

from collections.abc import Mapping
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from coversieve.arrays import I64, Array
from coversieve.errors import OutdatedCatalogError
from coversieve.extract.feature import Feature, State
from coversieve.models.model import MODEL_VERSION, Model
from coversieve.store.snapshot import Snapshot

_MODELS: WeakKeyDictionary[Snapshot, Model] = WeakKeyDictionary()
_ROWS_WITHOUT: WeakKeyDictionary[Snapshot, dict[Feature, I64]] = WeakKeyDictionary()


def model_from(folder: Path, arrays: Mapping[str, Array]) -> Model:
    if arrays["version"] != MODEL_VERSION:
        raise OutdatedCatalogError.of(folder, "the model of another release")
    return Model.from_arrays(arrays)


def model_of(snapshot: Snapshot, earlier: Snapshot | None = None) -> Model:
    if earlier and earlier.model_arrays is snapshot.model_arrays:
        _MODELS[snapshot] = model_of(earlier)
    if snapshot not in _MODELS:
        _MODELS[snapshot] = model_from(snapshot.folder, snapshot.model_arrays)
    return _MODELS[snapshot]


def rows_without(snapshot: Snapshot, feature: Feature) -> I64:
    """The catalog rows that lack a feature. Where `upgrade` could supply it, that is an error."""
    known = _ROWS_WITHOUT.setdefault(snapshot, {})
    if feature not in known:
        rows = [np.empty(0, np.int64)]
        for segment, first in snapshot.placed():
            states = feature.states(segment)
            if feature.input == "chroma" and (segment.live & (states == State.PENDING)).any():
                raise OutdatedCatalogError.of(snapshot.folder, f"tracks without `{feature.name}`")
            rows.append(first + np.flatnonzero(segment.live & (states != State.PRESENT)))
        known[feature] = np.concatenate(rows)
    return known[feature]
