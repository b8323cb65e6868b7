"""Clocks and memory gauges."""

import ctypes
import os
import re
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from statistics import median

# An installed package has its bytecode, so fresh processes must not be timed while they compile it.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

HEADER = "| Task | Peer | Its time | logitkit | Ratio |\n|---|---|---|---|---|"


def seconds(task: Callable[[], object], budget: float = 1.0) -> float:
    """The median of at least three runs, and of as many more as the budget allows."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        start = time.perf_counter()
        task()
        times.append(time.perf_counter() - start)
    return median(times)


def _kilobytes(status: Path, field: str) -> int:
    return int(re.search(rf"{field}:\s*(\d+)", status.read_text())[1])


def peak_bytes(task: Callable[[], object], process: int | str = "self") -> int:
    """How far a task raises memory: the resident size on Linux, NumPy's arrays elsewhere."""
    reset, status = (Path(f"/proc/{process}/{name}") for name in ("clear_refs", "status"))
    if not reset.exists():
        tracemalloc.start()
        task()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak
    ctypes.CDLL(None).malloc_trim(0)  # or memory that earlier runs freed would be reused unseen
    reset.write_text("5")
    before = _kilobytes(status, "VmRSS")
    task()
    return 1024 * max(_kilobytes(status, "VmHWM") - before, 0)


def duration(value: float) -> str:
    """Three digits and a unit."""
    for unit, size in ("s", 1), ("ms", 1e-3):
        if value >= size:
            return f"{value / size:.3g} {unit}"
    return f"{value * 1e6:.3g} us"


def row(task: str, peer: str, slow: float, quick: float) -> None:
    """Print one line under HEADER."""
    print(
        f"| {task} | {peer} | {duration(slow)} | {duration(quick)} | {slow / quick:.1f}x |",
        flush=True,
    )


def compare(task: str, peer: str, theirs: Callable[[], object], ours: Callable[[], object]) -> None:
    """Time both, warm, and print the line."""
    theirs(), ours()
    row(task, peer, seconds(theirs), seconds(ours))
