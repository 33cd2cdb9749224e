"""Picks the calibrated setting that prunes most within a loss."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from coversieve.errors import CalibrationError, UnusualQueryError
from coversieve.extract.query import Query
from coversieve.models.music import music_of
from coversieve.models.rolls import cosines
from coversieve.options import ProgressionOptions, Rejectors
from coversieve.reject import REJECTORS
from coversieve.reject.lengths import lengths_of, seconds_of_music
from coversieve.reject.lyrics import worded
from coversieve.reject.vector import embedded
from coversieve.results import Basis, CalibratedSetting, Calibration, Lengths, Promise
from coversieve.store.snapshot import Snapshot
from coversieve.track import ChromaKind

_REMEDY = "Run `coversieve evaluate --catalog DIR --labels FILE --calibrate`"
_SLACK = 0.85
"""Of two lengths that are alike, the shorter is at least this share of the longer."""
_LEAST_COSINE_OF_HALVES = 0.35
"""About nine in ten real songs reach it, and one in ten pairs of songs."""
_NEARLY_ALL = 0.95
"""A filter that passes this share of a catalog leaves queries about as many versions."""
_KEEP_ALL = CalibratedSetting(
    rejectors=Rejectors(progression=ProgressionOptions(keep_fraction=1)),
    rule="union",
    pruning=0,
    loss=0,
    loss_upper_bound=0,
)
_SAMPLED_TRACKS = 1000
_CATALOG_LENGTHS: WeakKeyDictionary[Snapshot, Lengths] = WeakKeyDictionary()


def promise_for(query: Query, max_loss: float) -> tuple[CalibratedSetting, Promise]:
    if query.is_only_words or query.is_only_vector:
        raise CalibrationError(
            "max_loss vouches only for recordings. Leave it out for words or a vector alone."
        )
    calibration = _calibration_for(query)
    _check_length(query, calibration.lengths or _lengths_in(query.snapshot))
    unfit = {name for name, rejector in REJECTORS.items() if rejector.missing_data(query)}
    if query.track.tempo is None:
        unfit.add("tempo")
    if query.words is None:
        unfit.add("lyrics")
    # Tracks without words or a vector were all kept, and can be lost once they have some.
    for name, now, then in (
        ("lyrics", worded(query.snapshot).size, calibration.tracks_with_lyrics),
        ("vector", embedded(query.snapshot).tracks, calibration.tracks_with_vectors),
    ):
        if now / query.snapshot.size - then / calibration.catalog_size > 1 - _NEARLY_ALL:
            unfit.add(name)
    if not query.as_stored:
        # It may be most of a song, or have silence around it.
        unfit.add("duration")
    usable = [each for each in calibration.frontier if unfit.isdisjoint(each.rejectors.chosen())]
    if query.selection and query.selection.size < _NEARLY_ALL * query.snapshot.size:
        usable = [*map(_for_one_version, usable), _KEEP_ALL]
    for setting in usable:
        if setting.loss_upper_bound <= max_loss:
            basis = {name: getattr(calibration, name) for name in Basis.model_fields}
            return setting, Promise(
                **basis, loss=setting.loss, loss_upper_bound=setting.loss_upper_bound
            )
    least = min((setting.loss_upper_bound for setting in usable), default=1)
    raise CalibrationError(
        f"There are too few labels to promise a loss of {max_loss:g}: the calibration's "
        f"{calibration.queries:,} queries vouch for {math.ceil(least * 1e4) / 1e4:g} at best. Ask "
        f"for that, or label more works. {_REMEDY} with them."
    )


def _for_one_version(setting: CalibratedSetting) -> CalibratedSetting:
    """A filter may leave a query just one of its versions, which is lost more often than all."""
    figures = {"loss": setting.lone_loss, "loss_upper_bound": setting.lone_loss_upper_bound}
    return setting.model_copy(update=figures)


def why_uncalibrated(snapshot: Snapshot) -> str | None:
    """Why no calibration vouches for the catalog as it is now, and the remedy."""
    calibration = snapshot.manifest.calibration
    if calibration is None:
        return f"max_loss needs a calibration, and the catalog has none. {_REMEDY}."
    if calibration.model != snapshot.model_name:
        return f"The model has changed since the calibration. {_REMEDY} again."
    if not calibration.catalog_size / 2 < snapshot.size < calibration.catalog_size * 2:
        return (
            f"The catalog had {calibration.catalog_size:,} tracks when it was calibrated and has "
            f"{snapshot.size:,} now. {_REMEDY} again."
        )
    return None


def _calibration_for(query: Query) -> Calibration:
    calibration, kind = query.snapshot.manifest.calibration, query.track.kind
    if (fault := why_uncalibrated(query.snapshot)) or calibration is None:
        raise CalibrationError(fault)
    if kind not in (*calibration.kinds, ChromaKind.UNSPECIFIED):
        raise UnusualQueryError(
            f"The query has {kind} chroma, and the calibration rests on another kind "
            f"({', '.join(calibration.kinds)}). {_REMEDY} with labelled tracks of this kind, or "
            "name the rejectors."
        )
    return calibration


def _check_length(query: Query, lengths: Lengths) -> None:
    seconds = seconds_of_music(query.track)
    # Anything but a catalog's track may be a clip or a medley, which a few odd songs do not cover.
    least, most = lengths.every if query.as_stored else lengths.usual
    if not least * _SLACK <= seconds <= most / _SLACK:
        raise UnusualQueryError(
            f"The query holds {seconds:.0f} s of music, and the calibration vouches only for "
            f"{least * _SLACK:.0f} to {most / _SLACK:.0f} s. Query with one whole song, or leave "
            "max_loss out; `coversieve evaluate --excerpt SECONDS` shows what clips lose."
        )
    if not query.as_stored and seconds > 2 * least * _SLACK and _may_be_two_songs(query):
        raise UnusualQueryError(
            "The query's halves have so little in common that it may be two songs, and the "
            "calibration vouches only for one. Query with each, or leave max_loss out."
        )


def _may_be_two_songs(query: Query) -> bool:
    vector = query.model.descriptor.vector
    first, second = (vector(half)[None] for half in np.array_split(music_of(query.track.chroma), 2))
    return bool(cosines(first, second).max() < _LEAST_COSINE_OF_HALVES)


def _lengths_in(snapshot: Snapshot) -> Lengths:
    if snapshot not in _CATALOG_LENGTHS:
        rows = snapshot.id_order.rows[:: snapshot.size // _SAMPLED_TRACKS + 1]
        _CATALOG_LENGTHS[snapshot] = lengths_of(map(snapshot.track, rows.tolist()))
    return _CATALOG_LENGTHS[snapshot]
