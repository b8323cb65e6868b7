"""Partitions that stay on the workers of a Dask cluster."""

import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitkit.errors import DataError, LogitkitError, OptionError
from logitkit.partitions.base import Job, Partitions, Traffic, changed

_FAN_IN = 16  # results that one task adds up
_PATIENCE = 5  # seconds, for a scheduler to answer or a first worker to appear


def is_dask(data: object) -> bool:
    """Test for a Dask collection without importing Dask."""
    return hasattr(type(data), "__dask_graph__") and hasattr(data, "to_delayed")


def current_client() -> Any:
    """The client that Dask would use, if there is one."""
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    try:
        return distributed.get_client()
    except ValueError:
        return None


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the scheduler at this address."""
    try:
        from distributed import Client
    except ImportError:
        raise OptionError(
            "A scheduler needs the dask extra: pip install 'logitkit[dask]'."
        ) from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with 'dask scheduler'."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise OptionError(
                f"{address} has no workers. Start one with 'dask worker {address}'."
            ) from None
        yield client


def _call(job: bytes, items: list[Any]) -> Any:
    return pickle.loads(job)(items)


def _merge(job: bytes, *results: Any) -> Any:
    return pickle.loads(job).merge(*results)


def _change(change: bytes, items: list[Any]) -> list[Any]:
    return changed(items, pickle.loads(change))


@dataclass(eq=False)
class Cluster(Partitions):
    """Partitions on the workers of a Dask cluster.

    The scheduler knows how each partition was made, and makes it again if its worker dies.
    """

    client: Any
    futures: Sequence[Any]
    names: Sequence[str]
    traffic: Traffic
    check: Callable[[], None] = lambda: None

    def __len__(self) -> int:
        return len(self.futures)

    def _each(self, function: Callable[..., Any], argument: Any) -> tuple[list[Any], bytes]:
        import cloudpickle

        packed: bytes = cloudpickle.dumps(argument)
        self.traffic.bytes += len(packed) * len(self)
        return self.client.map(function, [packed] * len(self), self.futures, pure=False), packed

    def map(self, change: Callable[[Any], Any]) -> "Cluster":
        return replace(self, futures=self._each(_change, change)[0])

    def _run(self, job: Job) -> Any:
        self.check()
        each, packed = self._each(_call, job)
        level = each
        while len(level) > _FAN_IN:
            groups = (level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN))
            level = [self.client.submit(_merge, packed, *group, pure=False) for group in groups]
        try:
            results = self._gather(level, each)
        except LogitkitError:
            raise
        except Exception as error:  # whatever the user's own graph raised
            failed = (
                name
                for name, future in zip(self.names, each, strict=True)
                if future.status == "error"
            )
            raise DataError(
                f"Cannot compute {next(failed, 'a partition')}: {type(error).__name__}: {error}"
            ) from error
        self.traffic.bytes += len(pickle.dumps(results))
        return job.merge(*results)

    def _gather(self, last: list[Any], each: list[Any]) -> list[Any]:
        """It stops at the first failure, without waiting for the other partitions."""
        from distributed import as_completed

        watched = each if self.traffic.progress.wanted or last is not each else []
        for count, future in enumerate(as_completed(watched, loop=self.client.loop), 1):
            if future.status != "finished":
                future.result()
            self.traffic.show(count / len(each))
        return list(self.client.gather(last))


def lazy_rows(score: Callable[[Any], NDArray[Any]], rows: Any, like: NDArray[Any]) -> Any:
    """A Dask array of each partition's scores, which have the type and the width of `like`."""
    import dask.array as da
    from dask.delayed import delayed

    parts = np.ravel(rows.to_delayed()) if hasattr(rows, "chunks") else rows.to_delayed()
    sizes = rows.chunks[0] if hasattr(rows, "chunks") else [np.nan] * len(parts)
    task = delayed(
        lambda part: score(part).astype(like.dtype) if len(part) else like[:0], pure=False
    )
    blocks = (
        da.from_delayed(task(part), (size, *like.shape[1:]), meta=like[:0])
        for part, size in zip(parts, sizes, strict=True)
    )
    return da.concatenate(list(blocks))
