"""Columns as 16-bit whole numbers, kept as two arrays of bytes, of which one mostly suffices."""

import cython
from cython import Py_ssize_t, double, schar, short
from cython.cimports.libc.string import memcpy


def quantise(
    values: cython.const[cython.float][:, ::1],
    high: schar[:, ::1],
    low: schar[:, ::1],
    units: double[::1],
) -> None:
    """Write each row of `values` as unit * (256 * high + low), to within 0.51 units.

    The unit is not finite if a value is not.
    """
    n_rows = values.shape[1]
    with cython.nogil:
        for j in range(values.shape[0]):
            x: cython.p_const_float = cython.address(values[j, 0])
            first, second = cython.address(high[j, 0]), cython.address(low[j, 0])
            # Sizes have the order of their bits, and only a maximum of integers vectorises.
            bits: cython.int = 0
            largest: cython.int = 0x0D800000  # 2**-100
            for i in range(n_rows):
                memcpy(cython.address(bits), x + i, 4)
                largest = max(largest, bits & 0x7FFFFFFF)
            size: cython.float = 0
            memcpy(cython.address(size), cython.address(largest), 4)
            units[j] = size / 32512.0
            factor: cython.float = cython.cast(cython.float, 32512.0 / size)
            middle: cython.float = 32896.5  # 128 in each byte, and a half to round by
            for i in range(n_rows if largest < 0x7F800000 else 0):
                whole: cython.int = cython.cast(cython.int, x[i] * factor + middle)
                first[i] = cython.cast(schar, (whole >> 8) - 128)
                second[i] = cython.cast(schar, (whole & 255) - 128)


def add_bytes(
    values: cython.const[schar][:, ::1],
    factors: cython.const[cython.float][::1],
    out: cython.float[::1],
) -> None:
    """Add factors @ values."""
    last, total = values.shape[0] - 1, cython.address(out[0])
    j: Py_ssize_t
    with cython.nogil:
        for j in range(0, last + 1, 4):
            a, b = cython.address(values[j, 0]), cython.address(values[min(j + 1, last), 0])
            c = cython.address(values[min(j + 2, last), 0])
            d = cython.address(values[min(j + 3, last), 0])
            p: cython.float = factors[j]
            q: cython.float = factors[j + 1] if j + 1 <= last else 0
            r: cython.float = factors[j + 2] if j + 2 <= last else 0
            s: cython.float = factors[j + 3] if j + 3 <= last else 0
            for i in range(out.shape[0]):
                total[i] += p * a[i] + q * b[i] + r * c[i] + s * d[i]


def byte_products(
    values: cython.const[schar][:, ::1],
    chosen: cython.const[Py_ssize_t][::1],
    vector: cython.const[short][::1],
    out: double[::1],
) -> None:
    """The products of chosen rows of `values` with a vector, whose length is a multiple of 32.

    Four that lie far apart are read at once, to overlap waits for memory.
    """
    last, length = chosen.shape[0] - 1, vector.shape[0]
    quarter = last // 4 + 1 if last >= 0 else 0
    first: Py_ssize_t
    with cython.nogil:
        for j in range(quarter):
            k, m, n = min(j + quarter, last), min(j + 2 * quarter, last), min(j + 3 * quarter, last)
            p = q = r = s = 0.0
            for first in range(0, length, 512):  # more could overflow
                a, b = (
                    cython.address(values[chosen[j], first]),
                    cython.address(values[chosen[k], first]),
                )
                c, d = (
                    cython.address(values[chosen[m], first]),
                    cython.address(values[chosen[n], first]),
                )
                other = cython.address(vector[first])
                u: cython.int = 0
                v: cython.int = 0
                w: cython.int = 0
                z: cython.int = 0
                for i in range(min(512, length - first) & ~31):
                    u += cython.cast(short, a[i]) * other[i]
                    v += cython.cast(short, b[i]) * other[i]
                    w += cython.cast(short, c[i]) * other[i]
                    z += cython.cast(short, d[i]) * other[i]
                p, q, r, s = p + u, q + v, r + w, s + z
            out[j], out[k], out[m], out[n] = p, q, r, s
