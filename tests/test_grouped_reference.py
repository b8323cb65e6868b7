"""Mixed models, smooth terms and GEE against R's answers, on public data and on generated data.

clinics_by_r.json is from glmmTMB 1.1.5, lme4 1.1.31, ordinal 2022.11.16, mgcv 1.8.41 and
geepack 1.3.9, by the call that each case holds.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from clinics import clinics

import logitkit as lk

PUBLIC = [
    *("cbpp_trials", "contraception_slopes", "toenail_laplace", "toenail_quadrature"),
    *("verbal_crossed", "wine_mixed", "contraception_smooth", "pima_smooth", "ohio_exchangeable"),
]
GENERATED = {
    case["id"]: case
    for case in json.loads(Path(__file__).with_name("clinics_by_r.json").read_text())
}


@pytest.mark.parametrize("name", [*PUBLIC, *GENERATED])
def test_it_matches_r(name, request):
    if name in GENERATED:
        case, data = GENERATED[name], clinics()
    else:
        shared = request.getfixturevalue("shared")
        case = json.loads((shared / "reference" / "models" / f"{name}.json").read_text())
        data = pd.read_csv(shared / "data" / case["data"])
    model, expected = lk.fit(case["formula"], data, **case["options"]), case["expected"]
    gee, smooth = model.method == "gee", model.method == "reml"

    assert model.n == expected.get("n", len(data))
    if "loglik" in expected:
        assert model.loglik == pytest.approx(expected["loglik"], abs=0.05 if smooth else 0.002)
    for term, value in expected.get("coef", {}).items():
        assert model.coef[term] == pytest.approx(
            value, abs=(0.002 if gee else 0.01) * model.se[term]
        )
    # geepack leaves out the factor G / (G - 1).
    factor = np.sqrt(expected["clusters"] / (expected["clusters"] - 1)) if gee else 1
    for term, value in expected.get("se", {}).items():
        assert model.se[term] == pytest.approx(factor * value, rel=0.002 if gee else 0.01)
    if "thresholds" in expected:
        assert (abs(model.thresholds - expected["thresholds"]) < 0.01 * model.thresholds_se).all()
    if gee:
        assert model.correlation == pytest.approx(expected["correlation"], abs=1e-3)

    for group, random in expected.get("random", {}).items():
        covariance = model.random_covariance[group]
        deviations = dict(zip(covariance, np.sqrt(np.diag(covariance)), strict=True))
        assert deviations == pytest.approx(random["sd"], rel=0.01)
        if "correlation" in random:
            correlation = covariance.iloc[0, 1] / np.prod([*deviations.values()])
            assert correlation == pytest.approx(random["correlation"], abs=0.005)

    if "edf" in expected:
        assert model.edf.tolist() == pytest.approx([*expected["edf"].values()], abs=0.05)
    if "total_edf" in expected:
        assert model.edf.sum() == pytest.approx(expected["total_edf"], abs=0.05)
    for term, p_value in model.smooth_tests().p_value.items() if "term_p_value" in expected else ():
        assert max(p_value, 1e-6) == pytest.approx(
            max(expected["term_p_value"][term], 1e-6), rel=0.5
        )

    if first := expected.get("first_probabilities"):
        shown = model.predict_proba(data[: len(first)])
        assert (shown if np.ndim(first) == 2 else shown[:, 1]) == pytest.approx(
            np.array(first), abs=0.002
        )
    if first := expected.get("first_linear_se"):
        errors = model.predict_intervals(data[: len(first)]).linear_predictor_se
        assert errors.tolist() == pytest.approx(first, rel=0.01)
