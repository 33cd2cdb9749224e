"""Find other versions of a song in a catalog of millions.

>>> catalog = coversieve.Catalog.open("catalog")
>>> catalog.prune("TRAAAAW128F429D538", limit=10).ids
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coversieve.async_client import AsyncClient as AsyncClient
    from coversieve.audio.frames import from_chroma as from_chroma
    from coversieve.catalog import Catalog as Catalog
    from coversieve.client import Client as Client
    from coversieve.errors import AccessError as AccessError
    from coversieve.errors import CalibrationError as CalibrationError
    from coversieve.errors import CatalogBusyError as CatalogBusyError
    from coversieve.errors import CatalogError as CatalogError
    from coversieve.errors import CoversieveError as CoversieveError
    from coversieve.errors import DamagedCatalogError as DamagedCatalogError
    from coversieve.errors import InputError as InputError
    from coversieve.errors import MissingDataError as MissingDataError
    from coversieve.errors import NoChromaError as NoChromaError
    from coversieve.errors import OverloadedError as OverloadedError
    from coversieve.errors import ServiceError as ServiceError
    from coversieve.errors import UnknownTrackError as UnknownTrackError
    from coversieve.formats import read as read
    from coversieve.formats.exports import export as export
    from coversieve.lyrics import Lyrics as Lyrics
    from coversieve.progress import Progress as Progress
    from coversieve.results import CatalogInfo as CatalogInfo
    from coversieve.results import ChromaBatch as ChromaBatch
    from coversieve.results import Match as Match
    from coversieve.results import MatchResult as MatchResult
    from coversieve.results import Passage as Passage
    from coversieve.results import PruneResult as PruneResult
    from coversieve.results import Timeline as Timeline
    from coversieve.results import TrackInfo as TrackInfo
    from coversieve.results import TrackPage as TrackPage
    from coversieve.results import WorkMatch as WorkMatch
    from coversieve.search.compare import compare as compare
    from coversieve.track import ChromaKind as ChromaKind
    from coversieve.track import Track as Track
    from coversieve.vector import Vector as Vector

# Names load on first use, so that importing the package costs nothing.
_EXPORTS = {
    "async_client": ["AsyncClient"],
    "catalog": ["Catalog"],
    "client": ["Client"],
    "errors": [
        "AccessError",
        "CalibrationError",
        "CatalogBusyError",
        "CatalogError",
        "CoversieveError",
        "DamagedCatalogError",
        "InputError",
        "MissingDataError",
        "NoChromaError",
        "OverloadedError",
        "ServiceError",
        "UnknownTrackError",
    ],
    "audio.frames": ["from_chroma"],
    "formats": ["read"],
    "formats.exports": ["export"],
    "progress": ["Progress"],
    "lyrics": ["Lyrics"],
    "search.compare": ["compare"],
    "results": [
        "CatalogInfo",
        "ChromaBatch",
        "Match",
        "MatchResult",
        "Passage",
        "PruneResult",
        "Timeline",
        "TrackInfo",
        "TrackPage",
        "WorkMatch",
    ],
    "track": ["ChromaKind", "Track"],
    "vector": ["Vector"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
