"""The words of a recording."""

from dataclasses import dataclass

from coversieve.errors import InputError

LONGEST_LYRICS = 300_000
"""Characters, which is room for six hours of singing."""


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

    def __post_init__(self) -> None:
        if len(self.text) > LONGEST_LYRICS:
            raise InputError(
                f"The lyrics have {len(self.text):,} characters, past the limit of "
                f"{LONGEST_LYRICS:,}. Give the words of one recording."
            )
