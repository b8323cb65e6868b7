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
from logitkit.matrices.dense import Dense, Mixed, Stored
from logitkit.matrices.sparse import Sparse

__all__ = [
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
