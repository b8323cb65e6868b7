"""One pool of threads, for work on row blocks whose result does not depend on the thread count."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, reduce
from numbers import Integral
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from logitkit.errors import OptionError

T = TypeVar("T")

_chosen: int | None = None
_chosen_here: ContextVar[int | None] = ContextVar("threads", default=None)


def set_threads(count: int | None) -> None:
    """Set how many threads fits and predictions use. None restores the default."""
    global _chosen
    if count is not None and (not isinstance(count, Integral) or count < 1):
        raise OptionError(f"The thread count must be a whole number from 1, not {count!r}.")
    _chosen = count


def get_threads() -> int:
    """The thread count in force."""
    if count := _chosen_here.get() or _chosen:
        return count
    # joblib sets OMP_NUM_THREADS in its workers, so nested pools share the cores.
    for name in ("LOGITKIT_THREADS", "OMP_NUM_THREADS"):
        setting = os.environ.get(name, "")
        if setting.isdecimal() and int(setting):
            return int(setting)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Override the thread count for the calling thread alone."""
    token = _chosen_here.set(count)
    try:
        yield
    finally:
        _chosen_here.reset(token)


@cache
def _pool() -> ThreadPoolExecutor:
    # Threads start on demand, so the ceiling costs nothing.
    return ThreadPoolExecutor(256, "logitkit")


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # SciPy brings a second BLAS, which must be loaded to be seen

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread while any caller is inside: its pool would compete with ours."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit = _blas().limit(limits=1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.restore_original_limits()

    def forget_callers(self) -> None:
        self._lock = threading.Lock()
        if self._callers:
            self._callers = 0
            self._limit.restore_original_limits()


serial_blas = _SerialBlas()


def _after_fork() -> None:
    """A forked child has none of its parent's threads."""
    _pool.cache_clear()
    serial_blas.forget_callers()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def fold(task: Callable[[int], T], count: int, combine: Callable[[T, T], T]) -> T:
    """Combine task(0) ... task(count - 1) from left to right, running the tasks on threads."""
    helpers = min(get_threads(), count) - 1
    if not helpers:
        return reduce(combine, map(task, range(count)))

    todo = iter(range(count))
    lock = threading.Lock()
    waiting: dict[int, T] = {}
    total: list[T] = []
    folded, stopped = 0, False

    def work() -> None:
        nonlocal folded, stopped
        try:
            while not stopped:
                with lock:
                    index = next(todo, None)
                if index is None:
                    return
                result = task(index)
                with lock:
                    waiting[index] = result
                    while folded in waiting:
                        part = waiting.pop(folded)
                        total[:] = [combine(total[0], part) if total else part]
                        folded += 1
        except BaseException:
            stopped = True
            raise

    futures = [_pool().submit(copy_context().run, work) for _ in range(helpers)]
    work()  # the caller works too, and sees Ctrl-C between two blocks
    for future in futures:
        if not future.cancel():
            future.result()
    return total[0]


def interruptible(task: Callable[[], T]) -> T:
    """Run one long LAPACK call on another thread, so that Ctrl-C need not wait for it."""
    outcome: list[T] = []
    failure: list[BaseException] = []

    def run() -> None:
        try:
            outcome.append(task())
        except BaseException as error:
            failure.append(error)

    thread = threading.Thread(target=copy_context().run, args=(run,), daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)
    if failure:
        raise failure[0]
    return outcome[0]
