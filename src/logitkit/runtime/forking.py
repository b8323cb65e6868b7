"""polars cannot run in a process that was forked after its threads had started: it would hang."""

import os
import sys
import threading
from typing import Any

from logitkit.errors import DataError

_PATIENCE = 2.0  # seconds, for a task that takes under a millisecond

_inherited = False


def _after_fork() -> None:
    global _inherited
    _inherited = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def polars() -> Any:
    """The polars module, if it works in this process."""
    global _inherited
    import polars as pl

    if _inherited:
        probe = threading.Thread(target=pl.read_csv, args=(b"a,b\n1,2\n",), daemon=True)
        probe.start()
        probe.join(_PATIENCE)
        if probe.is_alive():
            raise DataError(
                "This process was forked from one that had used polars, which reads files and "
                "cannot survive that. Start it with multiprocessing.get_context('spawn')."
            )
        _inherited = False
    return pl
