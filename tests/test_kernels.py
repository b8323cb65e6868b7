"""The compiled loops, on each instruction set that this machine has."""

import os
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax

from logitkit import kernels
from logitkit.kernels import instruction_sets


@pytest.fixture(params=instruction_sets())
def compiled(request):
    return import_module(f"logitkit.kernels._built.{request.param}")


def tail(compiled, kind, z):
    getattr(compiled, kind)().apply(z, out := np.empty((3, len(z))))
    return out


def logistic(z):
    odds = mpmath.exp(z)
    return mpmath.log1p(odds), odds / (1 + odds), odds / (1 + odds) ** 2


def normal(z):
    hazard = mpmath.npdf(z) / mpmath.ncdf(-z)
    loss = -mpmath.log(mpmath.ncdf(-z)) if z > 0 else -mpmath.log1p(-mpmath.ncdf(z))
    return loss, hazard, hazard * (hazard - z)


def long_gumbel(z):
    rate = mpmath.exp(-z)
    hazard = rate / mpmath.expm1(rate)
    loss = -mpmath.log1p(-mpmath.exp(-rate)) if rate > 1 else -mpmath.log(-mpmath.expm1(-rate))
    return loss, hazard, hazard * (hazard + rate - 1)


# Where exp's argument is itself computed, its one rounding grows by up to 700 times.
@pytest.mark.parametrize(
    ("kind", "exact", "low", "high", "error"),
    [
        ("LogisticTail", logistic, -700, 700, 2e-15),
        ("ShortGumbelTail", lambda z: [mpmath.exp(z)] * 3, -700, 700, 1e-15),
        ("NormalTail", normal, 0, 1e8, 5e-15),
        ("NormalTail", normal, -37, 0, 2e-13),
        ("LongGumbelTail", long_gumbel, -6.5, 690, 4e-13),
    ],
)
def test_tails_keep_their_digits(compiled, kind, exact, low, high, error):
    z = np.sinh(np.linspace(np.arcsinh(low), np.arcsinh(high), 301)).clip(low, high)
    with mpmath.workdps(350 if exact is long_gumbel else 50):
        expected = np.array([exact(mpmath.mpf(value)) for value in z], float).T
    assert_allclose(tail(compiled, kind, z), expected, rtol=error)


@pytest.mark.parametrize(
    "kind", ["LogisticTail", "NormalTail", "ShortGumbelTail", "LongGumbelTail"]
)
def test_tails_pass_nan_on_and_vanish_at_minus_infinity(compiled, kind):
    found = tail(compiled, kind, np.tile([np.nan, -np.inf, 1e300], 11))
    assert np.isnan(found[:, ::3]).all()
    assert_array_equal(found[:, 1::3], 0)
    assert (found[0, 2::3] > 1e290).all()


def test_gap_terms_keep_their_digits_and_mark_crossed_bounds(compiled):
    gaps = np.r_[np.geomspace(1e-200, 690, 999), np.linspace(0.1, 1, 99), np.inf, 0, -1]
    compiled.gap_terms(gaps, out := np.empty((2, len(gaps))))
    odds = 1 / np.expm1(gaps[:-2])
    assert_allclose(out[:, :-2], [np.log1p(odds), odds], rtol=2e-15)
    assert np.isnan(out[:, -2:]).all()


@pytest.mark.parametrize("first", [0, 1])
def test_softmax_matches_scipy(compiled, first):
    rng = np.random.default_rng(0)
    scores, labels = rng.normal(0, 5, (4, 601)), rng.integers(4, size=601)
    scores[:first] = 0
    errors, (chances, losses) = np.empty((4, 601)), np.empty((2, 601))
    compiled.softmax_terms(scores[first:], labels, errors, chances, losses)
    logs = log_softmax(scores, axis=0)
    assert_allclose(losses, -logs[labels, np.arange(601)], rtol=1e-14, atol=1e-15)
    assert_allclose(chances, np.exp(-losses))
    assert_allclose(errors, np.exp(logs) - np.eye(4)[labels].T, atol=1e-15)


def with_instructions(name, *arguments):
    environment = os.environ | {"LOGITKIT_INSTRUCTIONS": name}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("name", instruction_sets()[:-1])
def test_matrices_likelihoods_and_paths_hold_on_the_other_instruction_sets(name):
    files = [Path(__file__).with_name(f"test_{part}.py") for part in ("matrices", "likelihoods")]
    for test in (
        "a_16_bit_copy_misses_no_product_that_passes_its_limit",
        "an_ordinary_path_needs_no_other_method",
    ):
        files.append(f"{Path(__file__).with_name('test_paths.py')}::test_{test}")
    done = with_instructions(name, "-m", "pytest", "-qx", "-k", "not shape1 and not shape2", *files)
    assert done.returncode == 0, done.stdout


def test_an_instruction_set_that_the_machine_lacks_is_refused():
    assert "runs only baseline" in with_instructions("avx9", "-c", "import logitkit.kernels").stderr


def test_a_walk_over_the_package_imports_no_build_that_the_processor_lacks():
    found = [module.name for module in pkgutil.iter_modules(kernels.__path__)]
    assert "dense" in found
    assert not [name for name in found if name.startswith("_")]


@pytest.mark.parametrize("order", [1, 31, 33, 34, 35, 38, 131])
def test_a_factor_is_that_of_lapack(compiled, order):
    root = np.random.default_rng(order).normal(size=(order, 2 * order))
    lower = root @ root.T
    expected = np.linalg.cholesky(lower)
    assert compiled.small_cholesky(lower)
    assert_allclose(lower, expected, atol=1e-12)
