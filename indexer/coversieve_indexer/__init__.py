"""All that writes a catalog or fits a model. Only `Writer` is public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coversieve_indexer.write.public import Writer

__all__ = ["Writer"]

GRACE_SECONDS = 300
"""How long the files of an earlier version stay, for readers that have not moved on yet."""
TIMEOUT_SECONDS = 60
"""How long the reading of a small file may take."""
WAIT_SECONDS = 30
"""How long a writer waits for another to finish."""


def __getattr__(name: str) -> Any:
    # The command line's help reads the numbers above, and should not wait for NumPy.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.write.public"), name)
