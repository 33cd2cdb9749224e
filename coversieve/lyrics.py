"""The words of a recording."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Lyrics:
    text: str
    """Empty for a recording that was transcribed, and in which nobody sings."""
    times: tuple[float, ...] = ()
    """The second at which each line of the text begins, if that is known."""
    language: str = ""
    """As a transcription found it, such as `en`."""
    model: str = ""
    """What transcribed them. Empty if somebody gave them."""
