"""Keeps tracks of about the query's tempo, and those whose tempo is unknown."""

from coversieve.errors import MissingDataError
from coversieve.options import TempoOptions
from coversieve.reject.query import Query
from coversieve.reject.rejector import Within


class Tempo(Within[TempoOptions]):
    column = "tempo"

    def __init__(self, query: Query, options: TempoOptions) -> None:
        super().__init__(query, options)
        if query.snapshot.size and not query.snapshot.tracks_with_tempo:
            raise MissingDataError(
                "No track in the catalog has a tempo, so the tempo rejector cannot run. Name the "
                "other rejectors, or add tempos with `coversieve index --metadata`."
            )
        if query.track.tempo is None:
            raise MissingDataError(
                "The query has no tempo, so the tempo rejector cannot run. Name the other "
                "rejectors, or give the query a tempo."
            )
        self._tempo = query.track.tempo

    def centres(self) -> tuple[float, ...]:
        factors = (0.5, 1, 2) if self.options.octaves else (1.0,)
        return tuple(self._tempo * factor for factor in factors)

    def radius(self) -> float:
        return self.options.tolerance_bpm
