"""Mixed, smooth and GEE models in files, exports, reports and the command line."""

import json
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from clinics import clinics
from numpy.testing import assert_allclose
from test_export import exported  # noqa: F401

import logitkit as lk

pytestmark = pytest.mark.filterwarnings("ignore::logitkit.MissingDataWarning")

DATA = clinics(600)
KINDS = {
    "intercept": ("y ~ x + arm + (1 | g)", {}),
    "slopes": ("y ~ z + (x | g) + (arm || h)", {"offset": "shift"}),
    "nested": ("events ~ x + (1 | g/ward)", {"trials": "trials", "link": "probit"}),
    "ordinal": ("grade ~ x + (1 | g) + (1 | h)", {"family": "ordinal", "link": "cloglog"}),
    "multinomial": ("kind ~ x + (1 | g)", {}),
    "curves": ("y ~ s(z, by=arm, k=5) + s(hour, period=24) + s(x, monotone='up') + (1 | g)", {}),
    "surface": ("grade ~ te(x, hour, k=4, period=[None, 24])", {"family": "ordinal"}),
    "class curves": ("kind ~ s(x)", {}),
    "gee": ("y ~ x + arm", {"cluster": "g", "correlation": "ar1", "time": "visit"}),
}
NEW = clinics(14, seed=1).drop(columns="shift").assign(shift=0.1)
NEW.loc[[0, 1], "g"], NEW.loc[[1, 2], "h"], NEW.loc[3, "ward"] = "new", 99, 7
NEW.loc[4, ["x", "z", "hour"]], NEW.loc[5, "g"], NEW.loc[6, "x"] = (5.0, -1.0, 30), None, np.nan


@cache
def fitted(kind):
    formula, options = KINDS[kind]
    return lk.fit(formula, DATA, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_or_pickled_model_is_the_same(kind, tmp_path):
    model = fitted(kind)
    model.save(tmp_path / "model.json")
    for copy in lk.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert str(copy.summary()) == str(model.summary())
        assert copy.summary().to_dict() == model.summary().to_dict()
        assert_allclose(copy.predict_intervals(NEW), model.predict_intervals(NEW), rtol=1e-6)
        assert_allclose(copy.predict_proba(NEW), model.predict_proba(NEW))
        for name, table in model.random_effects.items():
            pd.testing.assert_frame_equal(copy.random_effects[name], table)


@pytest.mark.parametrize("kind", KINDS)
def test_exports_score_as_python_does(kind, exported):  # noqa: F811
    for model in fitted(kind), fitted(kind).without_groups():
        assert_allclose(exported(model, NEW)[0], model.predict_proba(NEW), atol=1e-7)


def test_a_model_without_groups_holds_nothing_of_them(tmp_path):
    data = DATA.assign(g=DATA.g.where(DATA.index > 5, DATA.g.str.upper()))
    model, path = lk.fit("y ~ x + (x | g)", data), tmp_path / "model.json"
    model.save(path)
    assert "clinic07" in path.read_text()
    model.save(path, groups=False)
    assert "clinic" not in (path.read_text() + model.report()).lower()
    assert_allclose(
        lk.load(path).predict_proba(data[["x"]]), model.predict_proba(data, population=True)
    )
    assert lk.load(path).variance_components().equals(model.variance_components())


@pytest.mark.parametrize("kind", ["slopes", "curves", "surface", "multinomial", "gee"])
def test_the_report(kind):
    page = fitted(kind).report()
    assert ("Random effects" in page) == ("|" in KINDS[kind][0])
    assert ("Smooth terms" in page) == (fitted(kind).method == "reml")
    assert ("Working correlation" in page) == (kind == "gee")


def test_the_command_line(run, tmp_path):
    DATA.to_csv(table := tmp_path / "visits.csv", index=False)
    NEW.to_csv(new := tmp_path / "new.csv", index=False)
    formula, saved = KINDS["curves"][0], tmp_path / "model.json"
    asked = "--explain", "--tests", "--effects", "--random-effects", "--curves", "--diagnostics"
    status, out, errors = run("fit", table, "--formula", formula, "--save", saved, "--json", *asked)
    assert status == 0
    assert "--no-groups" in errors
    assert json.loads(out)["edf"] == pytest.approx(fitted("curves").edf.to_dict())
    for flags, population in ((), False), (("--population",), True):
        assert run("predict", saved, new, "-o", tmp_path / "out.csv", "--reasons", *flags)[0] == 0
        scored = pd.read_csv(tmp_path / "out.csv")
        expected = fitted("curves").predict_proba(NEW, population=population)[:, 1]
        assert_allclose(scored.probability_1, expected, atol=1e-6)
        assert population or scored.new_group[:3].tolist() == [True, True, False]
    assert run("evaluate", saved, table, "--report", tmp_path / "report.html")[0] == 0
