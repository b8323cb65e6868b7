"""The memory that a fit may use, and whether some files fit into it."""

from logitkit.options import bytes_of
from logitkit.runtime import machine

BASE_BYTES = 250e6  # that the interpreter and the libraries take
_ALWAYS_HELD = 20e6  # bytes that streaming could not undercut


def budget_of(memory: float | str | None) -> float:
    """In bytes. By default half of what the machine, or its container, has."""
    return machine.memory() / 2 if memory is None else bytes_of(memory)


def fits_in_memory(needed: float, memory: float | str | None) -> bool:
    """Whether rows that need so many bytes are held, and not streamed."""
    if memory is None and needed < _ALWAYS_HELD:
        return True
    return BASE_BYTES + needed <= budget_of(memory) or not needed
