"""A progress bar on a terminal, and an occasional line in a log."""

import time
from typing import Self

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from coversieve_app.cli.output import inert
from coversieve_indexer.summary import Problem

_SECONDS_BETWEEN_LINES = 30


class ProgressBar:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar = Progress(
            *Progress.get_default_columns(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("Starting", total=None)
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def stage(self, name: str, total: int | None = None) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(name, total=total)

    def advance(self, steps: float = 1) -> None:
        self._bar.advance(self._task, steps)
        if self._bar.disable and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line, task = time.monotonic(), self._bar.tasks[0]
            self._console.print(f"{task.description}: {task.percentage:.0f}%")

    def problem(self, problem: Problem) -> None:
        self._console.print(inert(f"Left out {problem.path}: {problem.cause}"), soft_wrap=True)
