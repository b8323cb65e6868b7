"""What a fit may ask of partitions: to work on each, and add up the results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple, TypeVar

from logitkit.runtime.progress import Progress
from logitkit.runtime.threads import numerics, using_threads

T = TypeVar("T")


@dataclass
class Traffic:
    """The passes, rows and bytes that a fit has used. Derived partitions share it."""

    passes: int = 0
    bytes: int = 0
    """Read from the spool, or sent between a cluster and this process."""
    n_rows: int = 0
    progress: Progress = field(default_factory=lambda: Progress(""))

    def show(self, share: float, rows: int | None = None) -> None:
        """How far the current pass has come."""
        done = round(share * self.n_rows) if rows is None else rows
        self.progress.reach(share, f"Pass {self.passes}: {done:,} rows")


class Job(NamedTuple):
    """A task for each item of a partition. None stands for no result, as from an empty one."""

    task: Callable[[Any], Any]
    combine: Callable[[Any, Any], Any]

    def merge(self, *results: Any) -> Any:
        """In order, so that the answer does not depend on which finished first."""
        present = [result for result in results if result is not None]
        return reduce(self.combine, present) if present else None

    def __call__(self, items: Iterable[Any]) -> Any:
        with numerics(), using_threads(1):
            return reduce(self.merge, map(self.task, items), None)


class Partitions(ABC):
    """Rows in parts, on which tasks run and add up.

    Each partition is a list of items. Tasks may run in another process, and more than once.
    """

    traffic: Traffic

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _run(self, job: Job) -> Any: ...

    @abstractmethod
    def map(self, change: Callable[[Any], Any]) -> "Partitions":
        """The changed items, less those that become None. No pass is made for this."""

    def map_reduce(self, task: Callable[[Any], T | None], combine: Callable[[T, T], T]) -> T:
        """One pass."""
        self.traffic.passes += 1
        result: T = self._run(Job(task, combine))
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        # A task may mention its partitions, but must not take them along to a worker.
        return type(None), ()


def changed(items: Iterable[Any], change: Callable[[Any], Any]) -> list[Any]:
    """What `map` does to one partition."""
    with numerics(), using_threads(1):
        return [result for result in map(change, items) if result is not None]
