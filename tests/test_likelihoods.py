import mpmath
import numpy as np
import oracles
import pytest
from known import MODELS
from numpy.testing import assert_allclose

from logitkit.families import FAMILIES, LINKS
from logitkit.families.multinomial import with_first_class


@pytest.fixture(autouse=True)
def quiet_overflow():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(params=MODELS, ids="-".join)
def case(request):
    family, link = request.param
    likelihood = FAMILIES[family].likelihood(2 if family == "binary" else 5, link)
    rng = np.random.default_rng(0)
    labels = np.arange(40) % likelihood.n_classes
    eta = rng.normal(size=(likelihood.outputs, 40))
    cuts = 0.4 * np.arange(1, likelihood.n_cuts + 1)
    return likelihood, eta, cuts, labels, rng.uniform(0.5, 2, 40)


def test_probabilities_match_scipy(case):
    likelihood, eta, cuts, labels, weights = case
    predictor = with_first_class(eta).T if likelihood.family.name == "multinomial" else eta[0]
    expected = oracles.log_probabilities(
        likelihood.family.name, likelihood.link_name, predictor, np.r_[0, cuts]
    )
    assert_allclose(likelihood.log_probabilities(eta, cuts).T, expected, rtol=1e-11)
    assert_allclose(likelihood.probabilities(eta, cuts).T, np.exp(expected), rtol=1e-11)
    loss = likelihood.terms(eta, cuts, likelihood.encode(labels), weights).loss
    assert loss == pytest.approx(-weights @ expected[np.arange(40), labels], rel=1e-12)


def test_derivatives_match_differences(case):
    likelihood, eta, cuts, labels, weights = case
    rng, h = np.random.default_rng(1), 1e-6
    d_eta, d_cuts = rng.normal(size=eta.shape), rng.normal(size=cuts.shape)
    behind, here, ahead = (
        likelihood.terms(eta + t * d_eta, cuts + t * d_cuts, likelihood.encode(labels), weights)
        for t in (-h, 0, h)
    )
    slope = (here.residual * d_eta).sum() + here.cut_gradient @ d_cuts
    assert slope == pytest.approx((ahead.loss - behind.loss) / (2 * h), rel=1e-7)
    change, cut_change = here.curvature().apply(d_eta, d_cuts)
    assert_allclose(change, (ahead.residual - behind.residual) / (2 * h), atol=1e-6)
    assert_allclose(cut_change, (ahead.cut_gradient - behind.cut_gradient) / (2 * h), rtol=1e-6)


def test_growing_every_margin_makes_a_label_certain(case):
    likelihood = case[0]
    for label in range(likelihood.n_classes):
        forms = likelihood.margins(label)
        if likelihood.family.name == "ordinal":
            bounds = np.arange(likelihood.n_classes - 1) * 80.0
            point = np.r_[80.0 * label - 40, bounds[1:]]
        else:
            point = np.linalg.solve(forms, np.full(len(forms), 40.0))
        assert (forms @ point >= 39.9).all()
        eta, cuts = point[: likelihood.outputs, None], point[likelihood.outputs :]
        assert likelihood.probabilities(eta, cuts)[label, 0] == pytest.approx(1)


def test_null_parameters_reproduce_the_class_shares(case):
    likelihood = case[0]
    totals = np.array([3.0, 1e-3, 50, 7, 1e6])[: likelihood.n_classes]
    intercepts, cuts = likelihood.null_parameters(totals)
    shares = likelihood.probabilities(intercepts[:, None], cuts)[:, 0]
    assert_allclose(shares, totals / totals.sum(), rtol=1e-8)


@pytest.mark.parametrize("size", [30, 1e3, 1e8])
def test_nothing_overflows_far_out(case, size):
    likelihood, eta, cuts, labels, _ = case
    logs = likelihood.log_probabilities(eta * size, cuts)
    assert np.isfinite(logs).all()
    assert_allclose(np.exp(logs).sum(0), 1, rtol=1e-12)
    terms = likelihood.terms(eta * size, cuts, likelihood.encode(labels), None)
    assert np.isfinite(terms.residual).all()
    assert (terms.curvature().diagonal >= 0).all()


def test_crossed_thresholds_are_no_minimum():
    for link in LINKS:
        likelihood = FAMILIES["ordinal"].likelihood(3, link)
        for cut in -1e3, -0.5, 0.0:
            terms = likelihood.terms(np.zeros((1, 3)), np.array([cut]), np.arange(3), None)
            assert not terms.loss < np.inf


SURVIVAL = {
    "logit": lambda z: 1 / (1 + mpmath.exp(z)),
    "probit": lambda z: mpmath.ncdf(-z),
    "cloglog": lambda z: mpmath.exp(-mpmath.exp(z)),
}


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("z", [-300, -30, -5, -0.3, 0.7, 5, 30, 300])
def test_tails_are_relatively_accurate(link, z):
    with mpmath.workdps(400):
        losses = {
            LINKS[link].above: lambda t: -mpmath.log(SURVIVAL[link](t)),
            LINKS[link].below: lambda t: -mpmath.log1p(-SURVIVAL[link](-t)),
        }
        for tail, loss in losses.items():
            if link != "cloglog":
                loss = lambda t: mpmath.log1p(SURVIVAL[link](-t) / SURVIVAL[link](t))  # noqa: E731
            expected = [float(mpmath.diff(loss, z, order)) for order in range(3)]
            assert_allclose(np.ravel(tail(np.array([float(z)]))), expected, rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("eta", [-5.5, -3, 8, 30, 40])
def test_a_middle_class_keeps_its_digits_in_both_tails(link, eta):
    with mpmath.workdps(400):
        chance = SURVIVAL[link](mpmath.mpf(-eta)) - SURVIVAL[link](mpmath.mpf(0.5 - eta))
        expected = float(mpmath.log(chance))
    likelihood, at, cuts = (
        FAMILIES["ordinal"].likelihood(3, link),
        np.array([[eta]], float),
        np.r_[0.5],
    )
    assert likelihood.log_probabilities(at, cuts)[1, 0] == pytest.approx(expected, rel=1e-12)
    assert likelihood.terms(at, cuts, np.array([1]), None).loss == pytest.approx(
        -expected, rel=1e-12
    )
