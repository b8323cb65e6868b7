"""The ways in which a matrix of columns may be stored."""

import numpy as np
from scipy import sparse


def wide_indices(matrix):
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


FORMATS = {
    "dense": np.asarray,
    "fortran": np.asfortranarray,
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
    "csr int64": lambda X: wide_indices(sparse.csr_array(X)),
    "csc int64": lambda X: wide_indices(sparse.csc_array(X)),
}
