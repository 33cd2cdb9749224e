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
    *("downloaded from", "promotional use", "songtext"),
    *("作词", "作詞", "作曲", "编曲", "編曲", "纯音乐"),
    # What Whisper learned from the subtitles of videos.
    *("for watching", "for listening", "subscribe", "next video", "music playing", "subtitle"),
    *("caption", "transcri", "subtítulo", "suscr", "sous-titr", "untertitel", "sottotitoli"),
    *("legendas", "ondertitel", "altyazı", "υπότιτλοι", "субтитр", "字幕", "ご視聴", "시청해"),  # noqa: RUF001
)
_SENTENCE_END = re.compile(r"(\n|[.!?]\s|[\u3002\uff01\uff1f])")
_REACH = 120
"""Characters to either side of a mark. A transcript may have no punctuation to end a sentence."""


def sung(text: str) -> str:
    """In lower case."""
    text = _ANNOTATION.sub(" ", text.lower())
    if not (marks := [re.escape(mark) for mark in _MARKS if mark in text]):
        return text
    return "".join(_unmarked(each, "|".join(marks)) for each in _SENTENCE_END.split(text))


def _unmarked(sentence: str, marks: str) -> str:
    first, *others = re.split(marks, sentence)
    if not others:
        return sentence
    between = (part[_REACH:-_REACH] for part in others[:-1])
    return " ".join([first[:-_REACH], *between, others[-1][_REACH:]])
