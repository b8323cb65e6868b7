"""Where partitions come from, and whether a table needs them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Self

from logitkit.data.formats import NaValues
from logitkit.data.frames import as_table
from logitkit.data.table import Table
from logitkit.errors import DataError, LogitkitError
from logitkit.files.several import FileSet
from logitkit.partitions import Partitions, Traffic, spooled
from logitkit.partitions.cluster import Cluster, connected, current_client
from logitkit.runtime.progress import Progress
from logitkit.streaming.budget import BASE_BYTES
from logitkit.streaming.pieces import ColumnRequest, Piece, TableScan

_BYTES_PER_CELL = 150  # of a batch, at the worst moment of reading it
_BYTES_PER_THREAD = 100e6


class Stream(ABC):
    """A table in partitions. Inside `with`, it is read once, however often it is opened."""

    def __init__(self, budget: float, scheduler: str | None) -> None:
        self.traffic, self._scheduler = Traffic(), scheduler
        self._spare = max(budget - BASE_BYTES, 0.0)
        self._depth, self._held = 0, ExitStack()
        self._read: dict[int, tuple[Partitions, TableScan]] = {}

    def __enter__(self) -> Self:
        self._depth += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._read.clear()
            self._held.close()

    @abstractmethod
    def head(self) -> tuple[Table, str]:
        """A table with the columns, and its name."""

    @abstractmethod
    def whole(self) -> Table:
        """All the rows in this memory, for a table that has proved small."""

    @abstractmethod
    def _local(self, wanted: ColumnRequest) -> Iterator[tuple[Piece, float]]:
        """Each piece, with the share of the work that is done."""

    @abstractmethod
    def _remote(self, client: Any, wanted: ColumnRequest) -> Cluster: ...

    def _client(self) -> AbstractContextManager[Any]:
        """Files stay on this machine, whatever Dask client is open, unless a scheduler is named."""
        return nullcontext() if self._scheduler is None else connected(self._scheduler)

    def check(self) -> None:  # noqa: B027
        """Refuse data that has changed."""

    @contextmanager
    def opened(self, wanted: ColumnRequest) -> Iterator[tuple[Partitions, TableScan]]:
        """The pieces, and what they hold."""
        with self, Progress("Reading") as self.traffic.progress:
            if id(wanted) not in self._read:
                self._read[id(wanted)] = self._first_pass(wanted)
            yield self._read[id(wanted)]
            self.check()

    def _first_pass(self, wanted: ColumnRequest) -> tuple[Partitions, TableScan]:
        parts: Partitions
        scan: TableScan | None = None

        def pieces() -> Iterator[Piece]:
            nonlocal scan
            for piece, done in self._local(wanted):
                assert piece.scan is not None
                scan = scan.joined(piece.scan) if scan else piece.scan
                piece.scan, self.traffic.n_rows = None, self.traffic.n_rows + piece.n_rows
                self.traffic.show(done, self.traffic.n_rows)
                yield piece

        self.check()
        if (client := self._held.enter_context(self._client())) is None:
            self.traffic.passes, self.traffic.n_rows = self.traffic.passes + 1, 0
            parts = self._held.enter_context(spooled(pieces(), self.traffic))
            parts = replace(
                parts, most_threads=max(int(self._spare / _BYTES_PER_THREAD), 1), check=self.check
            )
        else:
            parts = self._remote(client, wanted)
            self._held.callback(client.cancel, parts.futures)
            scan = parts.map_reduce(lambda piece: piece.scan, TableScan.joined)
        if scan is None:
            raise DataError("The data has no rows.")
        self.traffic.n_rows = sum(scan.sizes.values())
        return parts, scan


class FileStream(Stream):
    """The stream of a file, a folder or a glob."""

    def __init__(self, files: FileSet, budget: float, scheduler: str | None) -> None:
        super().__init__(budget, scheduler)
        self.files, self._cells = files, max(int(self._spare / _BYTES_PER_CELL), 50_000)

    def check(self) -> None:
        self.files.check()

    def head(self) -> tuple[Table, str]:
        for path in self.files.paths:
            for table, _ in self.files.batches(path, 1000):
                return table, str(path)
        raise DataError("The files have no rows of data.")

    def whole(self) -> Table:
        return self.files.whole()

    def _local(self, wanted: ColumnRequest) -> Iterator[tuple[Piece, float]]:
        for number in range(count := len(self.files.paths)):
            for piece, done in _pieces(self.files, number, wanted, self._cells):
                yield piece, (number + done) / count

    def _remote(self, client: Any, wanted: ColumnRequest) -> Cluster:
        files, cells = self.files, self._cells

        def read(number: int) -> list[Piece]:
            return [piece for piece, _ in _pieces(files, number, wanted, cells)]

        futures = client.map(read, range(len(files.paths)), pure=False)
        return Cluster(client, futures, [*map(str, files.paths)], self.traffic, self.check)


def _pieces(
    files: FileSet, number: int, wanted: ColumnRequest, cells: int
) -> Iterator[tuple[Piece, float]]:
    path = files.paths[number]
    for batch, (table, done) in enumerate(files.batches(path, cells)):
        yield wanted.piece(table.without_empty_rows(), (number, batch), str(path)), done


class FrameStream(Stream):
    """The stream of a Dask frame."""

    def __init__(self, frame: Any, gaps: NaValues, budget: float, scheduler: str | None) -> None:
        super().__init__(budget, scheduler)
        self._frame, self._gaps = frame, gaps

    def _client(self) -> AbstractContextManager[Any]:
        return super()._client() if self._scheduler else nullcontext(current_client())

    def head(self) -> tuple[Table, str]:
        return as_table(self._frame._meta), "the Dask frame"

    def whole(self) -> Table:
        return as_table(self._frame.compute(), self._gaps)

    def _local(self, wanted: ColumnRequest) -> Iterator[tuple[Piece, float]]:
        for number, part in enumerate(parts := self._frame.to_delayed()):
            try:
                frame = part.compute()
            except Exception as error:  # whatever the user's own graph raised
                if isinstance(error, LogitkitError):
                    raise
                cause = f"{type(error).__name__}: {error}"
                raise DataError(f"Cannot compute partition {number}: {cause}") from error
            for piece in _frame_pieces(frame, number, wanted, self._gaps):
                yield piece, (number + 1) / len(parts)

    def _remote(self, client: Any, wanted: ColumnRequest) -> Cluster:
        from dask.delayed import delayed

        gaps = self._gaps
        read = delayed(lambda frame, n: _frame_pieces(frame, n, wanted, gaps), pure=False)
        parts = [read(part, number) for number, part in enumerate(self._frame.to_delayed())]
        names = [f"partition {number}" for number in range(len(parts))]
        return Cluster(client, client.compute(parts), names, self.traffic)


def _frame_pieces(frame: Any, number: int, wanted: ColumnRequest, gaps: NaValues) -> list[Piece]:
    origin = f"partition {number}"
    try:
        return [wanted.piece(as_table(frame, gaps), (number, 0), origin)] if len(frame) else []
    except DataError as error:
        raise DataError(str(error) if origin in str(error) else f"In {origin}: {error}") from None
