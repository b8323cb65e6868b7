"""One pool of threads, for work on row blocks whose result does not depend on the thread count."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache, partial, reduce
from numbers import Integral
from queue import SimpleQueue
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from logitkit.errors import OptionError
from logitkit.runtime import startup
from logitkit.runtime.machine import cores

T = TypeVar("T")

FEW_PARAMETERS = 60
"""A square matrix of this size is too small for BLAS to share out among threads."""

_POOL_NAME = "logitkit"

_chosen: int | None = None
_too_small = ContextVar("too small", default=False)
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
    return cores()


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Override the thread count for the calling thread alone."""
    token = _chosen_here.set(count)
    try:
        yield
    finally:
        _chosen_here.reset(token)


class _Pool:
    """Daemon threads, started on demand.

    The standard library's pool refuses work once the main thread has ended, though others live on.
    """

    def __init__(self, most: int) -> None:
        self._tasks: SimpleQueue[tuple[Future[None], Callable[[], None]]] = SimpleQueue()
        self._idle, self._unstarted = threading.Semaphore(0), threading.Semaphore(most)

    def submit(self, task: Callable[[], None]) -> "Future[None]":
        future: Future[None] = Future()
        self._tasks.put((future, task))
        if not self._idle.acquire(blocking=False) and self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._serve, name=_POOL_NAME, daemon=True).start()
        return future

    def _serve(self) -> None:
        while True:
            self._run(*self._tasks.get())  # a variable here would keep the task's rows alive
            self._idle.release()

    @staticmethod
    def _run(future: "Future[None]", task: Callable[[], None]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                task()
                future.set_result(None)
            except BaseException as error:
                future.set_exception(error)


@cache
def _pool() -> _Pool:
    return _Pool(256)


def _blas(per_thread: bool) -> ThreadpoolController:
    """The BLAS libraries whose thread limit holds for the calling thread, or the other ones."""
    return _loaded_blas("scipy.linalg" in sys.modules)[per_thread]


@cache
def _loaded_blas(with_scipy: bool) -> list[ThreadpoolController]:
    """SciPy brings a second BLAS, which is seen only once it is loaded."""
    found = ThreadpoolController().select(user_api="blas")
    paths: list[list[str]] = [[], []]
    for library in found.info():
        per_thread = library["internal_api"] == "mkl" or library.get("threading_layer") == "openmp"
        paths[per_thread].append(library["filepath"])
    return [found.select(filepath=some) for some in paths]


def _serial_here() -> AbstractContextManager[object]:
    needless = startup.blas_is_serial or not len(_blas(True))
    return nullcontext() if needless else _blas(True).limit(limits=1)


def _is_alone() -> bool:
    """Whether the only other threads are those of the pools."""
    here = threading.current_thread()
    return all(thread is here or thread.name == _POOL_NAME for thread in threading.enumerate())


class _SharedLimit:
    """The process-wide limit, held while any caller is inside.

    threadpoolctl lets only the thread that set a limit lift it, and the first caller in need
    not be the last one out. So one keeper thread does both. Waking it takes a tenth of a small
    fit, so a caller that is alone does both itself.
    """

    def __init__(self) -> None:
        self._lock, self._callers, self._holding = threading.Lock(), 0, False
        self._keeper, self.held = _Pool(1), ExitStack()
        self._setter: object = None

    def _hold(self, wanted: bool) -> None:
        if not wanted:
            self.held.close()
        elif not self._holding:
            self.held.enter_context(_blas(False).limit(limits=1))
        self._holding = wanted

    def count(self, change: int, caller: object) -> None:
        with self._lock:
            self._callers += change
            if caller is self._setter:
                self._setter = None
                self._hold(False)
            elif change > 0 and not self._holding and _is_alone():
                self._setter = caller
                self._hold(True)
            if self._holding != bool(self._callers):
                self._keeper.submit(lambda: self._hold(bool(self._callers))).result()


_shared_limit = _SharedLimit()


@contextmanager
def serial_blas(lapack: bool = True) -> Iterator[None]:
    """Hold BLAS to one thread: its pool would compete with ours, and its sums would vary.

    Work that needs no `lapack` is spared the loading of SciPy.
    """
    if _too_small.get() or startup.blas_is_serial:
        yield
        return
    if lapack:
        import scipy.linalg  # noqa: F401
    limit, caller = _shared_limit, object()
    try:
        limit.count(1, caller)
        with _serial_here():
            yield
    finally:
        limit.count(-1, caller)


@contextmanager
def too_small_for_blas_threads() -> Iterator[None]:
    """Spare `serial_blas` its work, which takes longer than a tiny fit's products do."""
    token = _too_small.set(True)
    try:
        yield
    finally:
        _too_small.reset(token)


def _after_fork() -> None:
    """A forked child has none of its parent's threads."""
    global _shared_limit
    _pool.cache_clear()
    _shared_limit.held.close()
    _shared_limit = _SharedLimit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def map_reduce(task: Callable[[int], T], count: int, combine: Callable[[T, T], T]) -> T:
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

    def help_out() -> None:
        with _serial_here():
            work()

    futures = [_pool().submit(partial(copy_context().run, help_out)) for _ in range(helpers)]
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


@contextmanager
def numerics() -> Iterator[None]:
    """The setting for work on row blocks: serial BLAS, and far tails that overflow in silence."""
    with np.errstate(all="ignore"), serial_blas():
        yield
