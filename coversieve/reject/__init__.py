"""Rejectors, each with its scan of stored features, and the rules that combine them."""

from typing import Any

from coversieve.reject.chroma import Chroma
from coversieve.reject.duration import Duration
from coversieve.reject.lyrics import SharedWords
from coversieve.reject.progression import Progression
from coversieve.reject.rejector import Rejector
from coversieve.reject.tempo import Tempo
from coversieve.reject.vector import Cosine

REJECTORS: dict[str, type[Rejector[Any]]] = {
    "tempo": Tempo,
    "duration": Duration,
    "chroma": Chroma,
    "lyrics": SharedWords,
    "progression": Progression,
    "vector": Cosine,
}
"""They run in this order, cheapest first. The last one chosen orders the reply."""
