import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

from logitkit.families import Binary
from logitkit.kernels import compiled
from logitkit.matrices import Dense, Mixed, Sparse, Stored
from logitkit.matrices.compressed import Compressed


def coded(X):
    """Two columns stay dense, and each of the others is a factor times a number."""
    codes = [np.where(X[:, j] != 0, j, -1) for j in range(2, X.shape[1])]
    compressed = Compressed.of_codes(codes, list(X.T[2:]), X.shape[1])
    return Sparse(compressed, Dense(X[:, :2]), np.arange(2))


def repeated(X):
    """Each entry is stored as two halves, out of order."""
    half = sparse.csr_array(np.hstack([X, X]) / 2)
    return Sparse.of(sparse.csr_array((half.data, half.indices % X.shape[1], half.indptr), X.shape))


STORAGES = {
    "rows": lambda X: Dense(X),
    "columns": lambda X: Dense(np.asfortranarray(X)),
    "float32": lambda X: Dense(X.astype(np.float32)),
    "float32 columns": lambda X: Dense(np.asfortranarray(X, np.float32)),
    "integers": lambda X: Dense(X.astype(np.int32)),
    "strided": lambda X: Dense(np.repeat(X, 2, axis=1)[:, ::2]),
    "csr": lambda X: Sparse.of(sparse.csr_matrix(X), centring=True),
    "csc float32": lambda X: Sparse.of(sparse.csc_array(X.astype(np.float32)), centring=True),
    "chosen rows": lambda X: Dense(np.repeat(X, 2, axis=0)).take(np.arange(0, 2 * len(X), 2)),
    "spanned rows": lambda X: Dense(
        np.repeat(X, 2, axis=0), None, np.arange(0, 2 * len(X), 2), spanned=True
    ),
    "chosen columns": lambda X: Dense(np.hstack([X, X])).select(np.arange(X.shape[1])),
}


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("shape", [(50, 3), (70_001, 7), (12_001, 41)])
@pytest.mark.parametrize(("intercept", "shift"), [(True, 0), (True, 10**6), (False, 0)])
def test_products_equal_those_of_the_plain_array(storage, shape, intercept, shift):
    rng = np.random.default_rng(0)
    X = (rng.integers(-9, 10, shape) * (rng.random(shape) < 0.6) + shift).astype(float)
    source = STORAGES[storage](X)
    basis = source.robust_basis(intercept)
    Z = (X - basis.centre) / basis.scale
    Z = np.column_stack([np.ones(len(Z)), Z]) if intercept else Z
    matrix, mixing = source.in_basis(basis), rng.normal(size=(2, Z.shape[1]))
    chosen = np.arange(1, len(X), 3)
    views = [
        (matrix, Z),
        (matrix.take(chosen), Z[chosen]),
        (Mixed(matrix, mixing), Z @ mixing.T),
        (Stored.copy_of(matrix, np.float64), Z),
    ]
    if part := matrix.columns(np.array([0, 2])):
        views.append((part, Z[:, [0, 2]]))
    gathered = np.zeros((3, len(X)), np.float32)
    matrix.gather(np.array([0, 2]), gathered, np.array([2, 0]))
    assert_allclose(gathered, Z[:, [2, 0, 0]].T * [[1], [0], [1]], atol=1e-6)
    for view, plain in views:
        block, plain = view.block(slice(2, None)), plain[2:]
        weights = rng.random(len(plain))
        for outputs in 1, 3:
            coef = rng.normal(size=(outputs, plain.shape[1]))
            values = rng.normal(size=(outputs, len(plain)))
            assert_allclose(block.dot(coef), coef @ plain.T, atol=1e-11)
            assert_allclose(block.transpose_dot(values), values @ plain, atol=1e-9)
            sums, squares = block.moments(abs(values))
            assert_allclose(sums, abs(values) @ plain, atol=1e-9)
            assert_allclose(squares, abs(values) @ plain**2)
        gram = (plain.T * weights) @ plain
        assert_allclose(block.sandwich(weights, np.float64), gram, atol=1e-13 * gram.max())
        assert_allclose(block.sandwich(weights, np.float32), gram, atol=1e-4 * gram.max())
        assert_allclose(block.by_column().toarray(), plain, atol=1e-13)
        assert_allclose(block.dense(np.float64), plain.T, atol=1e-13)


@pytest.mark.parametrize(
    "storage", ["rows", "columns", "float32", "chosen rows", "csr", "integers", "strided"]
)
@pytest.mark.parametrize("logit", [True, False])
def test_a_round_trip_equals_its_two_products(storage, logit):
    rng = np.random.default_rng(2)
    X = rng.integers(-9, 10, (70_001, 7)) + np.array([0.0, 0, 1e6, 0, 0, 0, 0])
    source = STORAGES[storage](X)
    matrix, rows = source.in_basis(source.robust_basis(True)), slice(10, 2511)
    coef, (offset, weights) = rng.normal(size=8) / 5, rng.random((2, 2501))
    labels = rng.integers(2, size=2501)
    eta = matrix.block(rows).dot(coef[None])
    if logit:
        terms = Binary().fused_terms(Binary().encode(labels), weights, offset, keep=False)
        rule, residual = terms.rule, weights * (expit(eta + offset) - labels)
    else:
        rule, residual = compiled.WeightedRows(weights), weights * eta
    sums = matrix.fused_products(rows, coef, rule)
    assert_allclose(sums, matrix.block(rows).transpose_dot(residual)[0], atol=1e-9)


@pytest.mark.parametrize("storage", [*STORAGES.values(), coded, repeated])
def test_column_statistics(storage):
    rng = np.random.default_rng(1)
    X, weights = rng.integers(0, 9, (300, 4)) * [1.0, 0, 1, 1] + [0, 0, 2e6, -3], rng.random(300)
    X[:, 2] -= 2e6 * (storage in (coded, repeated))
    source = storage(X)
    mean, deviation = source.moments(weights)
    assert_allclose(mean, np.average(X, 0, weights))
    assert_allclose(deviation, np.sqrt(np.average((X - mean) ** 2, 0, weights)), atol=1e-12)
    assert_allclose(source.ranges(), np.ptp(X, axis=0))
    slopes = rng.normal(size=(2, 4))
    assert_allclose(source.dot(slice(5, 90), slopes), slopes @ X[5:90].T)


def test_one_far_value_spoils_neither_centre_nor_scale():
    X = np.linspace(-1, 1, 101)[:, None].copy()
    X[0] = 1e12
    centre, scale, _ = Dense(X).robust_basis(True)
    assert abs(centre[0]) < 0.5
    assert 0.5 < scale[0] < 2
