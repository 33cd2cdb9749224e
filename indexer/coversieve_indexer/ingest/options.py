"""What is asked of an indexing run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coversieve.options import ReadOptions
from coversieve_indexer import GRACE_SECONDS, TIMEOUT_SECONDS


@dataclass(frozen=True)
class IndexOptions:
    read: ReadOptions = field(default_factory=ReadOptions)
    """Only the fields that are set count. For the others, each source has what it remembers."""
    metadata: Path | None = None
    sync: bool = False
    replace: bool = False
    grace: float = GRACE_SECONDS
    reread: bool = False
    forget: Sequence[Path] = ()
    timeout: float = TIMEOUT_SECONDS
    vectors: Path | None = None
