"""Keeps a catalog to one writer, in a way that a killed writer cannot block for good."""

import errno
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

from coversieve.errors import CatalogBusyError
from coversieve.store.manifest import LEASE, LOCK

LEASE_SECONDS = 30.0
POLL_SECONDS = 0.005
"""Short enough to find the gaps between a busy service's commits."""
_NO_FLOCK = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP}


@contextmanager
def write_lock(folder: Path, wait: float) -> Iterator[Callable[[], bool]]:
    """Waits at most `wait` seconds for it, and yields a test of whether the lock is still ours."""
    with ExitStack() as stack:
        try:
            is_held = _acquire(folder, wait, stack)
        except Timeout:
            raise CatalogBusyError(
                f"Another process is writing to {folder}. Wait for it to finish, or stop it."
            ) from None
        yield is_held


def _acquire(folder: Path, wait: float, stack: ExitStack) -> Callable[[], bool]:
    try:
        # filelock's own fallback is a marker that only the same host name can clear.
        stack.enter_context(
            FileLock(
                folder / LOCK, timeout=wait, poll_interval=POLL_SECONDS, fallback_to_soft=False
            )
        )
        return lambda: True
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
    # Only watching a lease go unrenewed for its whole term shows that its holder is dead.
    lease = SoftFileLease(
        folder / LEASE,
        lease_duration=LEASE_SECONDS,
        timeout=max(wait, 1.5 * LEASE_SECONDS),
        poll_interval=POLL_SECONDS,
    )
    stack.enter_context(lease)
    claim = (folder / LEASE).read_bytes()

    def is_held() -> bool:
        with suppress(FileNotFoundError):
            return (folder / LEASE).read_bytes() == claim
        return False

    return is_held
