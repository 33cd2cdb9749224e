"""The methods that a catalog on this machine and one behind a service have in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from coversieve.errors import InputError, NoChromaError, UnknownTrackError
from coversieve.lyrics import Lyrics
from coversieve.options import (
    DEFAULT_MATCHER,
    ID_PREFIX,
    CompareOptions,
    GroupBy,
    Matcher,
    MatchOptions,
    PageOptions,
    PruneOptions,
    ReadOptions,
    Rejectors,
    Rule,
    checked,
)
from coversieve.results import CatalogInfo, ChromaBatch, Match, MatchResult, PruneResult, TrackPage
from coversieve.track import ChromaKind, Track

QueryLike = str | os.PathLike[str] | Track | ArrayLike
FilterLike = Mapping[str, str | int | Collection[str | int]]
RejectorsLike = Rejectors | Mapping[str, Mapping[str, Any]]


class About(TypedDict, total=False):
    """What a query that is an array or a file does not say of itself."""

    frame_rate: float
    duration: float
    tempo: float
    first_pitch: str
    kind: ChromaKind | str
    layout: str
    scale: str
    key: str


class Searcher(ABC):
    """A query is a track ID, a file, a chroma array with its `frame_rate`, or a `Track`.

    Text names a track or a file, and is refused if it names one of each and they differ.
    `id:NAME` is never a file, and a `Path` is never an ID.
    """

    def prune(
        self,
        query: QueryLike,
        *,
        rejectors: RejectorsLike | None = None,
        rule: Rule | None = None,
        max_loss: float | None = None,
        where: FilterLike | None = None,
        exclude: FilterLike | None = None,
        limit: int | None = None,
        explain: bool = False,
        **about: Unpack[About],
    ) -> PruneResult:
        """The tracks that may be versions of the query, best first, as `POST /v1/prune` gives."""
        setting = {"rejectors": rejectors, "rule": rule, "max_loss": max_loss}
        filters = {"where": where, "exclude": exclude}
        options = checked(PruneOptions, {**setting, **filters, "limit": limit, "explain": explain})
        return self.run_prune(self._resolved(query, about), options)

    def match(
        self,
        query: QueryLike,
        *,
        top: int = MatchOptions().top,
        matcher: Matcher = DEFAULT_MATCHER,
        shortlist: int | None = None,
        rejectors: RejectorsLike | None = None,
        rule: Rule | None = None,
        max_loss: float | None = None,
        where: FilterLike | None = None,
        exclude: FilterLike | None = None,
        group_by: GroupBy | None = None,
        explain: bool = False,
        **about: Unpack[About],
    ) -> MatchResult:
        """The likeliest versions of the query, aligned with it, as `POST /v1/match` gives."""
        setting = {"rejectors": rejectors, "rule": rule, "max_loss": max_loss}
        aligning = {"top": top, "matcher": matcher, "shortlist": shortlist, "explain": explain}
        filters = {"where": where, "exclude": exclude}
        options = checked(MatchOptions, {**setting, **filters, **aligning, "group_by": group_by})
        return self.run_match(self._resolved(query, about), options)

    def compare(
        self,
        query: QueryLike,
        track: QueryLike,
        *,
        matcher: Matcher = DEFAULT_MATCHER,
        explain: bool = False,
        **about: Unpack[About],
    ) -> Match:
        """Whether `track` is a version of `query`, and where they correspond."""
        options = checked(CompareOptions, {"matcher": matcher, "explain": explain})
        return self.run_compare(self._resolved(query, about), self._resolved(track, about), options)

    def tracks(
        self, q: str = "", *, limit: int = PageOptions().limit, offset: int = 0
    ) -> TrackPage:
        """A page of the tracks whose fields hold every word of `q`."""
        return self.run_search(checked(PageOptions, {"q": q, "limit": limit, "offset": offset}))

    @abstractmethod
    def track(self, track_id: str) -> Track:
        """A stored track, with its chroma."""

    @abstractmethod
    def chroma(self, ids: Iterable[str]) -> ChromaBatch:
        """The stored chroma of many tracks, in the order asked for."""

    @abstractmethod
    def info(self) -> CatalogInfo: ...

    def __len__(self) -> int:
        return self.info().catalog_size

    def __contains__(self, track_id: str) -> bool:
        try:
            self.track(track_id)
        except UnknownTrackError:
            return False
        return True

    # These take checked options, and text only ever as an ID. The service calls nothing else.

    @abstractmethod
    def run_prune(self, query: str | Track, options: PruneOptions) -> PruneResult: ...

    @abstractmethod
    def run_match(self, query: str | Track, options: MatchOptions) -> MatchResult: ...

    @abstractmethod
    def run_compare(
        self, query: str | Track, track: str | Track, options: CompareOptions
    ) -> Match: ...

    @abstractmethod
    def run_search(self, options: PageOptions) -> TrackPage: ...

    def _resolved(self, query: QueryLike, about: About) -> str | Track:
        reading = {name: value for name, value in about.items() if name != "tempo"}
        options = checked(ReadOptions, reading)
        if isinstance(query, Lyrics):
            return query  # type: ignore
        if isinstance(query, str):
            query = self._named_by(query, options)
        if isinstance(query, str):
            if "duration" in about or "tempo" in about:
                raise InputError("A track ID has its stored duration and tempo; give neither.")
            return query
        track = _as_track(query, options)
        track.check_uncut()
        return replace(track, tempo=about["tempo"] or None) if "tempo" in about else track

    def _named_by(self, text: str, options: ReadOptions) -> str | Path:
        """The ID or the file."""
        if text.startswith(ID_PREFIX):
            return text if text in self else text.removeprefix(ID_PREFIX)
        if not os.path.isfile(text):  # noqa: PTH113
            return text
        if text not in self:
            return Path(text)
        if self._was_read_from(text, Path(text)) or not self._rivals(text, Path(text), options):
            return text
        raise InputError(
            f"{text} names both a file here and a different track in the catalog. "
            f"Give ./{text} for the file, or {ID_PREFIX}{text} for the track."
        )

    def _was_read_from(self, track_id: str, path: Path) -> bool:
        """Whether a file is known, without reading it, to be the track's own and unchanged."""
        return False

    def _rivals(self, track_id: str, path: Path, options: ReadOptions) -> bool:
        """Whether a file may hold other music than the track."""
        try:
            theirs = _as_track(path, options).chroma
        except InputError as error:
            return not isinstance(error, NoChromaError)
        ours = self.track(track_id).chroma
        # Another machine's decoder may round differently.
        return theirs.shape != ours.shape or bool(np.abs(theirs - ours.astype(int)).mean() > 1)


def _as_track(query: Any, options: ReadOptions) -> Track:
    # A client that only sends IDs never loads the readers' kernels.
    from coversieve.formats.given import as_track

    return as_track(query, options)
