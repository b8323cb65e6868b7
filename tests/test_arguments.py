"""Arguments in the forms that users pass them, and where warnings point."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from surveys import survey

import logitkit as lk

DATA = survey("binary")
SEPARATED = pd.DataFrame({"x": range(8), "y": [0] * 4 + [1] * 4})


@pytest.mark.parametrize(
    "call",
    [
        lambda: lk.fit("y ~ x", SEPARATED),
        lambda: lk.fit("y ~ 1", SEPARATED).update(". ~ . + x"),
        lambda: lk.LogisticRegression(C=np.inf).fit(SEPARATED[["x"]], SEPARATED.y),
        lambda: lk.LogisticRegression(max_iter=1).path(SEPARATED[["x"]], SEPARATED.y, [1e3]),
        lambda: lk.LogisticRegression().fit(SEPARATED[["x"]], SEPARATED.y).score([[1]], [0]),
    ],
)
def test_a_warning_points_at_the_users_line(call):
    with pytest.warns(UserWarning) as raised:  # noqa: PT030
        call()
    assert {each.filename for each in raised} == {__file__}


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        ({"prevalence": np.float64(0.1)}, {"prevalence": 0.1}),
        ({"prevalence": pd.Series({1: 0.1, 0: 0.9})}, {"prevalence": 0.1}),
        ({"reference": pd.Series({"g": "b"})}, {"reference": {"g": "b"}}),
        ({"levels": np.array([1, 0])}, {"levels": [1, 0]}),
        ({"categorical": pd.Index(["z"])}, {"categorical": ["z"]}),
    ],
)
def test_values_from_numpy_and_pandas_mean_what_plain_ones_do(given, plain):
    assert_allclose(*(lk.fit("y ~ x + z + g", DATA, **each).coef for each in (given, plain)))


def test_columns_may_be_named_by_numbers():
    model = lk.fit("y ~ .", DATA[["y", "x", "z"]].rename(columns={"z": 7}), ignore=[7])
    assert list(model.coef.index) == ["Intercept", "x"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("reference", "b"),
        ("levels", 3),
        ("levels", [[0], [1]]),
        ("positive", [1]),
        ("family", np.array(["binary", "ordinal"])),
        ("prevalence", np.array([0.1, 0.9])),
        ("validate_by", ""),
        ("replicate_scale", []),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused_by_its_keyword(name, value):
    with pytest.raises(lk.OptionError, match=f"^{name} "):
        lk.fit("y ~ x + g", DATA, **{name: value})


def test_a_refusal_says_what_the_weights_were_taken_for():
    with pytest.raises(lk.OptionError, match=r"^weights has fractions.*random term"):
        lk.fit("y ~ x + (1 | g)", DATA.assign(w=1.5), weights="w")


@pytest.mark.parametrize("storage", [{}, {"memory": 1}])
def test_reference_may_name_the_outcomes_base_class(storage, as_):
    path = as_("parquet", survey("multinomial").replace({"y": {0: "p", 1: "q", 2: "r"}}))
    model = lk.fit("y ~ x + g", path, reference={"y": "q", "g": "b"}, **storage)
    listed = lk.fit("y ~ x + g", path, levels=["q", "p", "r"], reference={"g": "b"})
    pd.testing.assert_frame_equal(model.coef, listed.coef)
    with pytest.raises(lk.OptionError, match="order is set otherwise"):
        lk.fit("y ~ x", path, reference={"y": "q"}, levels=["r", "q", "p"], **storage)


def test_replicates_past_the_limit_are_refused():
    data = pd.DataFrame(np.ones((8, 5001))).add_prefix("rep").join(SEPARATED).assign(w=1)
    options = {"sampling_weights": "w", "replicate_weights": "rep*", "replicate_method": "jk1"}
    with pytest.raises(lk.OptionError, match="5,001 columns, and the limit is 5,000"):
        lk.fit("y ~ x", data, **options)
