"""Takes out of lyrics what nobody sings: annotations, credits, and Whisper's inventions."""

import re

_ANNOTATION = re.compile(
    r"\[[^\]\n]{0,200}\]|\([^)\n]{0,100}\)|\*[^*\n]{0,100}\*|<[^>\n]{0,50}>"
    r"|\u3010[^\u3011\n]{0,100}\u3011|\uff08[^\uff09\n]{0,100}\uff09"
)
_MARKS = (
    # What stands in for lyrics, or under them.
    *("lyrics", "instrumental", "copyright", "©", "rights reserved", "creative commons"),
    *("licens", "licenc", "http", "www.", ".com", ".org", "written by", "produced by"),
    *("作词", "作詞", "作曲", "编曲", "編曲", "纯音乐"),
    # What Whisper learned from the subtitles of videos.
    *("for watching", "for listening", "subscribe", "next video", "music playing", "subtitle"),
    *("caption", "transcri", "subtítulo", "suscr", "sous-titr", "untertitel", "sottotitoli"),
    *("legendas", "ondertitel", "altyazı", "υπότιτλοι", "субтитр", "字幕", "ご視聴", "시청해"),  # noqa: RUF001
)
_SENTENCE_END = re.compile(r"(\n|[.!?]\s|[\u3002\uff01\uff1f])")
_LONGEST_CREDIT = 200
"""Characters. A longer sentence is a transcript without punctuation, and mostly song."""


def sung(text: str) -> str:
    """In lower case."""
    text = _ANNOTATION.sub(" ", text.lower())
    if not (marks := [mark for mark in _MARKS if mark in text]):
        return text
    return "".join(
        sentence
        for sentence in _SENTENCE_END.split(text)
        if len(sentence) > _LONGEST_CREDIT or not any(mark in sentence for mark in marks)
    )
