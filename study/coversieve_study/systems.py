"""The systems under study: each is a front end, an averaging, a normalisation and a matcher."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import product

from coversieve.errors import InputError
from coversieve.options import DEFAULT_MATCHER

COMPONENTS = {
    "front_end": ("cif", "hpcp", "pcp"),
    "averaging": ("beats", "frames"),
    "normalisation": ("none", "unit", "max"),
    "matcher": ("cross_correlation", "dpla"),
}


@dataclass(frozen=True, slots=True)
class System:
    front_end: str
    averaging: str
    normalisation: str
    matcher: str

    @property
    def name(self) -> str:
        return "-".join(astuple(self))

    @property
    def features(self) -> str:
        """The name of the chroma that it starts from."""
        return f"{self.front_end}-{self.averaging}"


COMBINATIONS = tuple(System(*levels) for levels in product(*COMPONENTS.values()))
PUBLISHED_BEST = System("cif", "frames", "unit", "dpla")
QMAX = System("hpcp", "frames", "max", "qmax")
DEFAULT = System("coversieve", "frames", "max", DEFAULT_MATCHER)
SYSTEMS = (*COMBINATIONS, QMAX, DEFAULT)

GIVEN = "given"
"""In place of a front end: chroma from files. It is read at one rate, with each peak at 1."""
_PAIRS = (
    *product(("unit", "max"), COMPONENTS["matcher"]),
    *((system.normalisation, system.matcher) for system in (QMAX, DEFAULT)),
)
CHROMA_SYSTEMS = tuple(System(GIVEN, "frames", *pair) for pair in _PAIRS)


def choose(among: Sequence[System] = SYSTEMS, **levels: str | None) -> list[System]:
    """The systems with the given level of each component; None allows any."""
    chosen = list(among)
    for component, level in levels.items():
        offered = dict.fromkeys(getattr(system, component) for system in chosen)
        if level is not None and level not in offered:
            raise InputError(
                f"No chosen system has {level!r} as its {component.replace('_', ' ')}; "
                f"give one of {', '.join(offered)}."
            )
        chosen = [system for system in chosen if level in (None, getattr(system, component))]
    return chosen
