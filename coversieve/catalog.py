"""A catalog on this machine."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from coversieve.errors import InputError
from coversieve.formats import read_track
from coversieve.match.search import match
from coversieve.options import (
    DEFAULT_MATCHER,
    Matcher,
    MatchOptions,
    PageOptions,
    PruneOptions,
    ReadOptions,
    Rejectors,
    Rule,
    checked,
)
from coversieve.reject.query import Query
from coversieve.reject.rules import Sieve
from coversieve.results import (
    CatalogInfo,
    ChromaBatch,
    MatchResult,
    PruneResult,
    TrackInfo,
    TrackPage,
)
from coversieve.store.ragged import offsets_of
from coversieve.store.search import search
from coversieve.store.snapshot import Snapshot
from coversieve.track import PITCHES, Track

QueryLike = str | os.PathLike[str] | Track


class Catalog:
    """One version of a catalog. Any number of threads may query it.

    Later commits do not change it: open the folder again to see them.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        """The engine's view, which is no part of the public interface."""

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> "Catalog":
        return cls(Snapshot.open(Path(folder)))

    def __len__(self) -> int:
        return self.snapshot.size

    def __contains__(self, track_id: str) -> bool:
        return bool(self.snapshot.rows_of([track_id])[0] >= 0)

    def __repr__(self) -> str:
        return f"<Catalog {str(self.snapshot.folder)!r}: {len(self):,} tracks>"

    def prune(
        self,
        query: QueryLike,
        *,
        rejectors: Rejectors | Mapping[str, Mapping[str, Any]] | None = None,
        rule: Rule | None = None,
        max_loss: float | None = None,
        limit: int | None = None,
        explain: bool = False,
    ) -> PruneResult:
        """The tracks that may be versions of the query, best first.

        The query is a track ID (`str`), a file (`Path`), or a `Track` from `read` or
        `from_chroma`. The options are those of `POST /v1/prune`.
        """
        setting = {"rejectors": rejectors, "rule": rule, "max_loss": max_loss}
        options = checked(PruneOptions, setting | {"limit": limit, "explain": explain})
        return Sieve(self._query(query), options).result()

    def match(
        self,
        query: QueryLike,
        *,
        top: int = MatchOptions().top,
        matcher: Matcher = DEFAULT_MATCHER,
        shortlist: int | None = None,
        rejectors: Rejectors | Mapping[str, Mapping[str, Any]] | None = None,
        rule: Rule | None = None,
        max_loss: float | None = None,
        explain: bool = False,
    ) -> MatchResult:
        """The likeliest versions of the query: prune, then align the best candidates.

        The query is as for `prune`. The options are those of `POST /v1/match`.
        """
        setting = {"rejectors": rejectors, "rule": rule, "max_loss": max_loss}
        aligning = {"top": top, "matcher": matcher, "shortlist": shortlist, "explain": explain}
        options = checked(MatchOptions, setting | aligning)
        return match(self._query(query), options)

    def track(self, track_id: str) -> Track:
        """A stored track, with its chroma."""
        return self.snapshot.track(self.snapshot.row_of(track_id))

    def path(self, track_id: str) -> Path:
        """The file that a track was read from."""
        segment, row = self.snapshot.locate(self.snapshot.row_of(track_id))
        return Path(segment.origin(row).path)

    def tracks(
        self, q: str = "", *, limit: int = PageOptions().limit, offset: int = 0
    ) -> TrackPage:
        """A page of the tracks whose ID, title or artist hold every word of `q`."""
        checked(PageOptions, {"q": q, "limit": limit, "offset": offset})
        rows = search(self.snapshot, q)
        page = rows[offset : offset + limit].tolist()
        return TrackPage(
            tracks=[TrackInfo.of(self.snapshot.track(row)) for row in page],
            total=len(rows),
            offset=offset,
            catalog_version=self.snapshot.manifest.version,
        )

    def chroma(self, ids: Iterable[str], *, max_bytes: int | None = None) -> ChromaBatch:
        """The stored chroma of many tracks, in the order asked for."""
        ids = list(ids)
        rows = self.snapshot.rows_of(ids).tolist()
        located = (self.snapshot.locate(row) for row in rows if row >= 0)
        chromas = [segment.ragged["chroma"].row(row) for segment, row in located]
        offsets = offsets_of([len(chroma) for chroma in chromas])
        if max_bytes is not None and offsets[-1] * PITCHES > max_bytes:
            raise InputError(
                f"These tracks have {offsets[-1] * PITCHES:,} bytes of chroma, past the limit of "
                f"{max_bytes:,}. Ask for fewer at a time."
            )
        return ChromaBatch(
            ids=[track_id for track_id, row in zip(ids, rows, strict=True) if row >= 0],
            offsets=offsets,
            chroma=np.concatenate([np.empty((0, PITCHES), np.uint8), *chromas]),
            missing=[track_id for track_id, row in zip(ids, rows, strict=True) if row < 0],
            catalog_version=self.snapshot.manifest.version,
        )

    def info(self) -> CatalogInfo:
        snapshot, manifest = self.snapshot, self.snapshot.manifest
        return CatalogInfo(
            catalog_size=snapshot.size,
            catalog_version=manifest.version,
            committed_at=manifest.committed_at,
            format=manifest.format,
            model=snapshot.model_name,
            kinds=snapshot.kinds,
            tracks_with_tempo=snapshot.tracks_with_tempo,
            segments=len(snapshot.segments),
            removed_tracks=sum(segment.rows for segment in snapshot.segments) - snapshot.size,
            disk_bytes=sum(file.size for file in manifest.files()),
            calibration=manifest.calibration,
        )

    def _query(self, query: QueryLike) -> Query:
        if isinstance(query, os.PathLike):
            query = read_track(Path(query), ReadOptions())
        if not isinstance(query, str | Track):
            raise InputError(
                f"A query is a track ID, a Path or a Track, not {type(query).__name__}. "
                "For an array, use coversieve.from_chroma(array, frame_rate=...)."
            )
        return Query.of(self.snapshot, query)
