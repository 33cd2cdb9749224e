"""The features that a catalog stores of each track, a module for each."""

from coversieve.extract.bags import BAGS
from coversieve.extract.feature import Feature
from coversieve.extract.music import MUSIC
from coversieve.extract.own_bag import OWN_BAG
from coversieve.extract.profile import PROFILE
from coversieve.extract.progression import PROGRESSION
from coversieve.extract.signs import SIGNS
from coversieve.extract.windows import WINDOWS
from coversieve.extract.words import WORDS

FEATURES: list[Feature] = [
    PROFILE,
    BAGS,
    OWN_BAG,
    WORDS,
    SIGNS,
    MUSIC,
    PROGRESSION,
    WINDOWS,
]
