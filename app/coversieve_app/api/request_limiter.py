"""Bounds the work that is running and waiting, so that overload is refused and not queued."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from coversieve.errors import OverloadedError
from coversieve.kernels.pool import CORES
from coversieve.kernels.sharing import MOST_SHARING
from coversieve_app.api import limits

BUSY = "The service has all the work it can take. Try again in a second, or add replicas."


class Lane:
    """Requests of like cost queue together, so that slow ones never hold up quick ones."""

    def __init__(self, running: int, waiting: int) -> None:
        self.running = running
        self.present = 0
        self._room = running + waiting
        self._slots = asyncio.Semaphore(running)

    @property
    def is_full(self) -> bool:
        return self.present >= self._room

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        if self.is_full:
            raise OverloadedError(BUSY)
        self.present += 1
        try:
            async with self._slots:
                yield
        finally:
            self.present -= 1


class Allowance:
    """Bytes that all requests together may hold."""

    def __init__(self, total: int) -> None:
        self._total = total
        self.held = 0

    @contextmanager
    def account(self) -> Iterator[Callable[[int], None]]:
        """Gives a way to draw bytes, all of which come back at the end."""
        drawn = 0

        def draw(size: int) -> None:
            nonlocal drawn
            if self.held + size > self._total:
                raise OverloadedError(BUSY)
            self.held += size
            drawn += size

        try:
            yield draw
        finally:
            self.held -= drawn


class RequestLimiter:
    def __init__(self) -> None:
        self.lanes = {
            # A full pass can then begin while the last one's replies wait for the interpreter.
            "quick": Lane(running=2 * MOST_SHARING, waiting=128),
            "match": Lane(running=CORES, waiting=64),
            "bulk": Lane(running=2, waiting=16),
            "audio": Lane(running=max(CORES // 2, 1), waiting=16),
            "excerpt": Lane(running=2, waiting=32),
            "lyrics": Lane(running=1, waiting=8),
            # These mostly wait, and the more do, the more share a commit.
            "write": Lane(running=64, waiting=128),
        }
        self.allowances = {
            "json": Allowance(limits.HELD_BODY_BYTES),
            "audio": Allowance(limits.HELD_AUDIO_BYTES),
            "reply": Allowance(limits.HELD_REPLY_BYTES),
        }


LANE_OF_PATH = {
    "/v1/match": "match",
    "/v1/compare": "match",
    "/v1/prune/batch": "bulk",
    "/v1/match/batch": "bulk",
    "/v1/timeline": "bulk",
    "/v1/chroma": "bulk",
    "/v1/features": "audio",
    "/v1/track/audio": "excerpt",
}
"""Every other route under /v1 is quick, unless it writes."""
