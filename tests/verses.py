"""Made-up lyrics, with words as unequally common as a language's."""

from functools import cache
from itertools import product

import numpy as np

LATIN = [c + v for c, v in product("bcdfghjklmnprstvwz", "aeiou")]
SCRIPTS = {
    "Latin": (LATIN, " "),
    "Greek": ([c + v for c, v in product("βγδζθκλμνξπρστφχ", "άεηίουώ")], " "),
    "Devanagari": (
        [chr(c) + chr(v) for c, v in product(range(0x915, 0x928), range(0x93E, 0x943))],
        " ",
    ),
    "Chinese": ([chr(code) for code in range(0x4E00, 0x5600)], ""),
    "Kana": ([chr(code) for code in range(0x3042, 0x3093)], ""),
    "Thai": ([chr(c) + chr(v) for c, v in product(range(0xE01, 0xE2E), (0xE32, 0xE34, 0xE48))], ""),
    "Korean": ([chr(code) for code in range(0xAC00, 0xD7A3, 7)], " "),
}


@cache
def vocabulary(script="Latin", size=5000):
    """Its words, and the running sum of their shares, by Zipf's law. Rare ones are longer."""
    syllables, chance = SCRIPTS[script][0], np.random.default_rng(0)
    lengths = 1 + chance.binomial(3, np.log1p(np.arange(size)) / np.log(size) / 2)
    words = [
        "".join(syllables[at] for at in chance.integers(len(syllables), size=n)) for n in lengths
    ]
    shares = 1 / (np.arange(size) + 2.7)
    return np.array(words, object), shares.cumsum() / shares.sum()


def lines(chance, count, script="Latin", size=5000):
    words, running = vocabulary(script, size)
    drawn = words[running.searchsorted(chance.random((count, 7)) * running[-1])]
    return [SCRIPTS[script][1].join(line) for line in drawn.tolist()]


def song(seed, script="Latin", size=5000):
    """Three verses with a chorus after each: 252 words."""
    drawn = lines(np.random.default_rng(seed), 22, script, size)
    chorus, verses = drawn[:7], (drawn[first : first + 5] for first in (7, 12, 17))
    return "\n".join(line for verse in verses for line in (*verse, *chorus))


def misheard(text, seed, share=0.08):
    """With some of its letters changed, and without its lines."""
    chance, letters = np.random.default_rng(seed), list(text.replace("\n", " "))
    for place in np.flatnonzero(chance.random(len(letters)) < share):
        letters[place] = letters[chance.integers(len(letters))]
    return "".join(letters)
