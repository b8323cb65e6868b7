"""Design matrices behind one set of products, and the way their rows are cut into blocks."""

from logitkit.matrices.base import (
    Basis,
    Fused,
    Matrix,
    Source,
    block_size,
    over_blocks,
    transposed_product,
)
from logitkit.matrices.dense import Dense
from logitkit.matrices.sparse import Sparse
from logitkit.matrices.stored import FEW_COLUMNS, Mixed, Stored

__all__ = [
    "FEW_COLUMNS",
    "Basis",
    "Dense",
    "Fused",
    "Matrix",
    "Mixed",
    "Source",
    "Sparse",
    "Stored",
    "block_size",
    "over_blocks",
    "transposed_product",
]
