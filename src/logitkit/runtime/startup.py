"""Settings for a process that is ours alone, which have to be made before NumPy is loaded."""

import os
import sys

_BLAS_THREADS = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)

blas_is_serial = False
"""Whether every BLAS library starts with one thread, so that none has to be found and held."""


def start_blas_serial() -> None:
    """Do so if it is not too late. Our own pool shares out the work."""
    global blas_is_serial
    if "numpy" not in sys.modules:
        os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
        blas_is_serial = True
