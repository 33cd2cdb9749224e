"""Keeps tracks of about the query's length."""

from coversieve.options import DurationOptions
from coversieve.reject.rejector import Within


class Duration(Within[DurationOptions]):
    column = "duration"
    sweep = (0, 0.3, 1, 2, 3.5, 5, 10, 15, 20, 30, 50, 100, 200)

    def centres(self) -> tuple[float, ...]:
        return (self.query.track.duration,)

    def radius(self) -> float:
        return self.query.track.duration * self.options.tolerance_percent / 100
