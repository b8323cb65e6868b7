"""Partitions that this process loads one at a time."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from logitkit.errors import OutputError
from logitkit.partitions.base import Job, Partitions, Traffic, changed
from logitkit.runtime.signals import unwinding_on_termination
from logitkit.runtime.threads import get_threads, map_reduce, serial_blas, using_threads


@dataclass(eq=False)
class Local(Partitions):
    """Partitions that this process loads one at a time. `check` runs before each pass."""

    loaders: Sequence[Callable[[], list[Any]]]
    traffic: Traffic
    most_threads: int = 1 << 10
    check: Callable[[], None] = lambda: None

    def __len__(self) -> int:
        return len(self.loaders)

    def _run(self, job: Job) -> Any:
        def one(place: int) -> Any:
            result = job(self.loaders[place]())
            self.traffic.show((place + 1) / len(self))
            return result

        self.check()
        with serial_blas(), using_threads(min(get_threads(), self.most_threads)):
            return map_reduce(one, len(self), job.merge) if self.loaders else None

    def map(self, change: Callable[[Any], Any]) -> "Local":
        def load(loader: Callable[[], list[Any]]) -> list[Any]:
            return changed(loader(), change)

        return replace(self, loaders=[partial(load, loader) for loader in self.loaders])


@contextmanager
def spooled(items: Iterable[Any], traffic: Traffic) -> Iterator[Local]:
    """Write the items to a private temporary folder, which goes however the block is left."""

    def load(path: Path) -> list[Any]:
        with path.open("rb") as stream:
            item = pickle.load(stream)
            traffic.bytes += stream.tell()
        return [item]

    with (
        unwinding_on_termination(),
        tempfile.TemporaryDirectory(prefix="logitkit-", ignore_cleanup_errors=True) as folder,
    ):
        loaders: list[Callable[[], list[Any]]] = []
        for item in items:
            path = Path(folder, str(len(loaders)))
            try:
                with path.open("wb") as stream:
                    pickle.dump(item, stream, pickle.HIGHEST_PROTOCOL)
            except OSError as error:
                raise OutputError(
                    f"Cannot keep the rows in {Path(folder).parent}: {error.strerror}. Set TMPDIR "
                    "to a folder with room for 8 bytes per cell."
                ) from None
            loaders.append(partial(load, path))
        yield Local(loaders, traffic)
