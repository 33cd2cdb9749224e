"""How long work tells of itself."""


class Progress:
    """Tells nobody. The command line overrides it with a bar."""

    def stage(self, name: str, total: int | None = None) -> None:
        """A new part of the work begins, of `total` steps if that is known."""

    def advance(self, steps: float = 1) -> None:
        """Any thread may call this."""

    def warn(self, message: str) -> None:
        """Something went wrong that does not stop the work."""
