"""The bands of smooth terms, which include the error of the level that a curve is measured from."""

import numpy as np
import pandas as pd
import pytest
from clinics import clinics
from numpy.testing import assert_allclose

import logitkit as lk

DATA = clinics()


def test_the_band_is_that_of_the_predictor_at_the_mean_of_the_other_columns(tmp_path):
    (model := lk.fit("y ~ s(z) + x", DATA)).save(tmp_path / "model.json")
    curve = model.smooth_curve(points=9)
    rows = pd.DataFrame({"z": curve.index, "x": DATA.x.mean()})
    assert_allclose(curve.se, model.predict_intervals(rows).linear_predictor_se)
    assert_allclose(lk.load(tmp_path / "model.json").smooth_curve(points=9), curve)


def test_a_curve_that_multiplies_a_number_has_the_errors_of_that_numbers_slope():
    model = lk.fit("y ~ s(z, by=x)", DATA)
    curve = model.smooth_curve(points=5)
    rows = pd.DataFrame({"z": curve.index.get_level_values("z"), "x": 1e6})
    assert_allclose(curve.se, model.predict_intervals(rows).linear_predictor_se / 1e6, rtol=1e-4)


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
@pytest.mark.parametrize("groups", ["", " + (1 | g)"])
def test_a_straight_curve_has_a_band_at_its_middle_that_the_groups_do_not_widen(family, groups):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"t": np.resize([0.0, 1.0], 800), "g": np.arange(800) // 100})
    latent = data.t + 2 * rng.normal(size=8)[data.g] + rng.logistic(size=800)
    data["y"] = np.digitize(latent, latent.quantile([0.5] if family == "binary" else [0.3, 0.7]))
    middle = lk.fit(f"y ~ s(t){groups}", data, family=family).smooth_curve(points=3).se.iloc[1]
    assert 0.06 < middle < 0.1  # about the error of a log odds in 800 rows
