"""The inner loops, written in Cython's pure-Python mode and compiled with the package.

The other modules here are never imported: `setup.py` joins them and compiles the result once for
each instruction set. `compiled` is the best of these that the processor can run. Loops release the
GIL and check no bounds, so their callers answer for the shapes.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from logitkit.errors import OptionError

# A folder without __init__.py, which tools that import a whole package pass by: importing a build
# that the processor cannot run would kill the process.
_BUILT = f"{__name__}._built"
# NumPy's names for each set, before and from version 2.4.
_FEATURES = {"avx2": {"AVX2", "X86_V3"}, "avx512": {"AVX512_SKX", "X86_V4"}}


def instruction_sets() -> list[str]:
    """Those that were built and that this processor has, the best last."""
    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    present = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    usable = [name for name, features in _FEATURES.items() if features & present]
    return ["baseline", *(name for name in usable if find_spec(f"{_BUILT}.{name}"))]


def _load() -> Any:
    usable = instruction_sets()
    name = os.environ.get("LOGITKIT_INSTRUCTIONS") or usable[-1]
    if name not in usable:
        raise OptionError(
            f"LOGITKIT_INSTRUCTIONS is {name!r}, but this machine runs only {', '.join(usable)}."
        )
    return import_module(f"{_BUILT}.{name}")


compiled = _load()
