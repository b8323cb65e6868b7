"""The files of SPSS, Stata and SAS."""

import gzip
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from households import households

import logitkit as lk
from logitkit.files import statistical

SOURCE = households()
CODES = pd.DataFrame(
    {
        "y": SOURCE.y,
        "x": SOURCE.x.where(SOURCE.index > 150),
        "school": SOURCE.band.map({"a": 1, "b": 2, "c": 3}),
        "health": SOURCE.grade[::-1].to_numpy(),
        "age": 20 + SOURCE.district,
        "site": SOURCE.kind[::-1].to_numpy(),
    }
)
VALUES = {
    "y": {0: "Well", 1: "Ill"},
    "school": {1: "Primary", 2: "High school", 3: "College", 9: "Refused"},
    "health": {0: "Poor", 1: "Fair", 2: "Good", 3: "Excellent"},
}
LABELS = {"y": "Illness", "x": "Body mass", "school": "Highest education"}
PLAIN = lk.fit("y ~ x + C(school)", CODES)
WRITERS = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta}


@pytest.fixture
def save(tmp_path):
    def write(data=CODES, ending="sav", values=VALUES, name="study", **options):
        path = tmp_path / f"{name}.{ending}"
        WRITERS[ending](data, path, column_labels=LABELS, variable_value_labels=values, **options)
        return path

    return write


@pytest.mark.parametrize("ending", WRITERS)
def test_value_labels_are_levels_in_the_order_of_their_codes(ending, save, tmp_path):
    model = lk.fit("y ~ x + school", path := save(ending=ending))
    assert model.classes == ["Well", "Ill"]
    assert list(model.coef.index[2:]) == ["school[T.High school]", "school[T.College]"]
    np.testing.assert_allclose(model.coef, PLAIN.coef)
    assert lk.fit("health ~ x", path).family == "multinomial"
    assert lk.fit("health ~ x", path, family="ordinal").classes == [*VALUES["health"].values()]
    model.save(tmp_path / "model.json")
    assert "Highest education" in (tmp_path / "model.json").read_text()
    frame = lk.read(path)
    assert frame.attrs["variable_labels"] == LABELS
    assert not frame.school.cat.ordered
    np.testing.assert_allclose(lk.fit("y ~ x + school", frame).coef, PLAIN.coef)


@pytest.mark.parametrize("ending", ["xpt", "por", "zsav", "dta.gz"])
def test_other_forms_give_the_same_fit(ending, save, tmp_path, monkeypatch):
    monkeypatch.setattr(statistical, "_CHUNK_CELLS", 600)
    path = tmp_path / f"other.{ending}"
    if ending == "dta.gz":
        path.write_bytes(gzip.compress(save(ending="dta").read_bytes()))
    elif ending == "zsav":
        pyreadstat.write_sav(CODES, path, compress=True)
    else:
        {"xpt": pyreadstat.write_xport, "por": pyreadstat.write_por}[ending](CODES, path)
    np.testing.assert_allclose(lk.fit("y ~ x + C(school)", path).coef, PLAIN.coef)


def test_sas_takes_value_labels_from_the_catalog_beside_it(tmp_path, monkeypatch):
    """pyreadstat writes no catalogs, so its answer on one is stood in for."""
    pyreadstat.write_xport(CODES, path := tmp_path / "a.xpt", variable_format={"school": "EDU"})
    (tmp_path / "formats.sas7bcat").write_bytes(b"damaged")
    with pytest.raises(lk.DataError, match=r"Cannot read formats\.sas7bcat"):
        lk.read(path)
    catalog = SimpleNamespace(value_labels={"EDU": VALUES["school"]})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: ({}, catalog))
    assert list(lk.read(path).school.cat.categories) == ["Primary", "High school", "College"]


def test_declared_missing_values_are_gaps(save):
    refused = CODES.index % 10 == 0
    expected = lk.fit("y ~ age + C(school)", CODES[~refused]).coef
    coded = CODES.assign(school=CODES.school.mask(refused, 9), age=CODES.age.mask(refused, 998))
    ranges = {"school": [9], "age": [{"lo": 990, "hi": 999}]}
    lettered = CODES.assign(school=CODES.school.astype(object).mask(refused, "a"))
    for path, options in (
        (save(coded, missing_ranges=ranges), {}),
        (save(lettered, "dta", missing_user_values={"school": ["a"]}), {}),
        (save(coded, name="undeclared"), {"na_values": [9]}),
        (save(coded, name="undeclared"), {"na_values": {"school": "Refused"}}),
    ):
        np.testing.assert_allclose(lk.fit("y ~ age + school", path, **options).coef, expected)


def test_arithmetic_takes_the_codes(save):
    formula, path = "y ~ as.numeric(health) + (school > 1)", save()
    model, plain = (
        lk.fit(formula, path, subset="health != 3"),
        lk.fit(formula, CODES, subset="health < 3"),
    )
    np.testing.assert_allclose(model.predict_proba(path), plain.predict_proba(CODES))
    with pytest.warns(lk.MissingDataWarning):
        np.testing.assert_allclose(PLAIN.predict_proba(path), PLAIN.predict_proba(CODES))


def test_columns_that_are_labelled_in_part(save):
    values = {"age": {21: "21 or under"}, "school": {1: "Some", 2: "some"}, "site": {"q": "Quay"}}
    model = lk.fit("y ~ age + school + site", save(values=values))
    assert list(model.coef.index[1:]) == [
        *("age", "school[T.some (2)]", "school[T.3]", "site[T.Quay]", "site[T.r]")
    ]
    assert "'age' was read as numbers" in str(model.summary())


def test_several_files_must_agree_on_their_labels(save, tmp_path):
    save(CODES[:400], name="a"), save(CODES[400:], "dta", name="b")
    np.testing.assert_allclose(lk.fit("y ~ x + school", tmp_path).coef, PLAIN.coef)
    save(values={"school": {1: "College"}}, name="c")
    with pytest.raises(lk.DataError, match=r"the code 1\.0 is 'College'"):
        lk.read(tmp_path)


@pytest.mark.parametrize("ending", WRITERS)
def test_a_file_that_is_cut_off_is_refused(ending, save):
    path = save(ending=ending)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(lk.DataError, match="Cannot read study"):
        lk.read(path)


def test_the_command_line_fits_and_scores_them(run, save, tmp_path):
    path, saved, out = save(ending="dta"), tmp_path / "model.json", tmp_path / "out.csv"
    assert run("fit", path, "--formula", "y ~ x + school", "--save", saved)[0] == 0
    run("predict", saved, path, "--output", out)
    expected = PLAIN.predict_proba(CODES[151:])[:, 1]
    np.testing.assert_allclose(pd.read_csv(out).probability_Ill[151:], expected)
