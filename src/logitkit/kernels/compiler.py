"""Numba, set up the one way that is safe with threads, forks and read-only installs."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])

# Full fastmath would assume away the NaN that a pass has to notice.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}


def kernel(function: F) -> F:
    """Compile a serial loop on its first call, and keep the result on disk where possible."""
    try:
        return cast(F, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable
        return cast(F, njit(**_OPTIONS)(function))
