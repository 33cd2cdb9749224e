"""Which language is sung, when some windows have no voice and each one asked costs time."""

from collections import defaultdict
from typing import Any

import ctranslate2

from coversieve.arrays import F32

_NAMED_FOR_MUSIC = {"cy", "haw", "jw", "km", "la", "nn", "sn"}
"""Whisper often names these for music in any language, though seldom with much confidence."""
_DOUBT = 0.1
_EARLIER_VOTES = 0.3
_DECISIVE_LEAD = 0.7


def sung_language(whisper: Any, encoded: F32, earlier: str) -> str:
    """A vote of the encoded windows. `earlier` is the language of those before them, if any."""
    if not whisper.is_multilingual:
        return "en"
    votes = defaultdict(float, {earlier: _EARLIER_VOTES} if earlier else {})
    # Songs begin and end with their instruments, so the middle is asked first.
    for place in sorted(range(len(encoded)), key=lambda place: abs(place - len(encoded) / 2.1)):
        window = ctranslate2.StorageView.from_array(encoded[place : place + 1])
        for token, probability in whisper.detect_language(window)[0]:
            language = token.strip("<|>")
            # Cubed, so that one window with a clear voice outweighs many without.
            votes[language] += (probability * (_DOUBT if language in _NAMED_FOR_MUSIC else 1)) ** 3
        second, first = sorted(votes.values())[-2:]
        if first - second > _DECISIVE_LEAD:
            break
    return max(votes, key=votes.__getitem__)
