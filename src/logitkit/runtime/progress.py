"""A progress bar that appears only in a terminal, and only once the work has proved long."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Self

_PATIENCE = 1.5  # seconds


class Progress:
    """Counts steps, from any thread."""

    def __init__(self, description: str) -> None:
        self._description, self._done, self.total = description, 0.0, 0
        self._lock, self._start = threading.Lock(), time.monotonic()
        self.wanted = sys.stderr is not None and sys.stderr.isatty()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def advance(self) -> None:
        """One more step is done."""
        self._move(lambda done: done + 1)

    def reach(self, share: float, description: str | None = None) -> None:
        """This share of the work is done."""
        self.total, self._description = 1, description or self._description
        self._move(lambda _: share)

    def _move(self, step: Callable[[float], float]) -> None:
        with self._lock:
            self._done = step(self._done)
            if self._bar is None and self.wanted and time.monotonic() - self._start > _PATIENCE:
                from rich.console import Console
                from rich.progress import Progress as Bar

                self._bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
                self._task = self._bar.add_task(self._description)
                self._bar.start()
            if self._bar is not None:
                self._bar.update(
                    self._task,
                    completed=self._done,
                    total=self.total,
                    description=self._description,
                )

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.wanted = False
            if self._bar is not None:
                self._bar.stop()
