"""The settings that an evaluation tries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from coversieve.options import REJECTOR_OPTIONS, Options, amount_of
from coversieve.reject import REJECTORS
from coversieve.reject.query import Query


@dataclass(frozen=True, eq=False)
class Axis:
    """One rejector at ever looser settings.

    A track's level is the first setting that keeps it, or one past the last.
    """

    label: str
    rejector: str
    settings: tuple[Options, ...]


def axes(queries: Sequence[Query], **fixed: str) -> Iterator[Axis]:
    """Of each rejector that has data for some query. `fixed` options go to those that have them."""
    for name, options in REJECTOR_OPTIONS.items():
        rejector = REJECTORS[name]
        if all(map(rejector.lack, queries)):
            continue
        own = {field: value for field, value in fixed.items() if field in options.model_fields}
        for variant in rejector.variants:
            settings = (
                options.model_validate({amount_of(options): amount, **variant, **own})
                for amount in rejector.sweep
            )
            yield Axis(", ".join([name, *variant.values()]), name, tuple(settings))
