"""Files as people save them."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from known import lattice

import logitkit as lk

FORMULA = "y ~ size + dose + pay"


@pytest.fixture
def data():
    base = lattice()
    return pd.DataFrame(
        {
            "y": np.where(base.y, "yes", "no"),
            "size": base.x1.round(2),
            "dose": np.array(["None", "Low", "High"])[np.arange(200) % 3],
            "pay": (2000 + 1500 * base.x2).round().astype(int),
        }
    )


def text(data, **options):
    return data.to_csv(**{"index": False, "lineterminator": "\n"} | options)


SAVED = {
    "clean": text,
    "byte-order mark": lambda d: "\ufeff" + text(d),
    "windows": lambda d: text(d, lineterminator="\r\n"),
    "old mac": lambda d: text(d, lineterminator="\r"),
    "tabs": lambda d: text(d, sep="\t"),
    "pipes": lambda d: text(d, sep="|"),
    "decimal commas": lambda d: text(d, sep=";", decimal=","),
    "quoted decimal commas": lambda d: text(d, decimal=","),
    "all quoted": lambda d: text(d, quoting=1),
    "thousands": lambda d: text(d.assign(pay=d.pay.map("${:,}".format))),
    "continental thousands": lambda d: text(
        d.assign(pay=d.pay.map("{:,}".format).str.replace(",", ".")), sep=";", decimal=","
    ),
    "title": lambda d: "Trial, second wave\n\n" + text(d),
    "padded title": lambda d: "Trial,,,\n,,,\n" + text(d),
    "empty rows": lambda d: text(d).replace("\n", "\n\n,,,\n", 5) + ",,,\n\n",
    "empty columns": lambda d: "".join(f",{line},\n" for line in text(d).splitlines()),
    "trailing separators": lambda d: text(d).replace("\n", ",\n").replace(",\n", "\n", 1),
    "row numbers": lambda d: text(d, index=True),
    "padding": lambda d: text(d).replace(",", " , "),
    "header case": lambda d: text(d.rename(columns=str.upper)),
    "label case": lambda d: text(d).replace("yes", "YES", 3).replace("Low", "low.", 2),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_result(data, form, tmp_path):
    path = tmp_path / "trial.csv"
    path.write_bytes(SAVED[form](data).encode())
    model, expected = lk.fit(FORMULA, path), lk.fit(FORMULA, data)
    pd.testing.assert_series_equal(model.coef, expected.coef)
    assert (model.n, model.n_dropped) == (200, 0)
    np.testing.assert_allclose(lk.fit("y ~ .", path).coef, expected.coef)
    np.testing.assert_allclose(expected.predict_proba(path), expected.predict_proba(data))


@pytest.mark.parametrize("spelling", ["", " ", "NA", "n/a", "?", "-", "NULL", "None"])
def test_spellings_of_missing_are_counted(data, spelling, tmp_path):
    path = tmp_path / "trial.csv"
    path.write_text(text(data.astype(str).assign(size=[spelling, *data["size"][1:]])))
    model = lk.fit(FORMULA, path)
    assert (model.n, model.n_dropped, len(model.coef)) == (199, 1, 5)


def test_a_stray_word_is_located_and_never_makes_a_factor(data, tmp_path):
    data = data.astype({"size": str})
    data.loc[150, "size"] = "big"
    path = tmp_path / "trial.csv"
    path.write_text("Title\n" + text(data))
    with pytest.raises(lk.DataError, match=r"'size'.*'big' at row 153 of the file"):
        lk.fit(FORMULA, path)
    with pytest.raises(lk.DataError, match=r"'size'.*'big' at row 150"):
        lk.fit(FORMULA, data)
    assert lk.fit("y ~ pay", path).n == lk.fit("y ~ . - size", path).n == 200


def test_an_ambiguous_comma_needs_the_decimal_mark(data, tmp_path):
    path = tmp_path / "trial.csv"
    path.write_text(
        text(
            data[["y"]].assign(pay=data.pay.map("{:,}".format)).query("pay.str.len() > 3"), sep=";"
        )
    )
    with pytest.raises(lk.DataError, match="--decimal"):
        lk.fit("y ~ pay", path)
    comma, point = (lk.fit("y ~ pay", path, decimal=mark).coef.pay for mark in ",.")
    assert comma == pytest.approx(1000 * point)


def test_another_encoding_must_be_named(data, tmp_path):
    path = tmp_path / "trial.csv"
    path.write_bytes(text(data).replace("Low", "Très bas").encode("cp1252"))
    with pytest.raises(lk.DataError, match="--encoding"):
        lk.fit(FORMULA, path)
    assert "dose[T.Très bas]" in lk.fit(FORMULA, path, encoding="cp1252").coef


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", b"y,x\n", "no rows"),
        ("a.csv", b"y,x\n0,1\n1,2\n1,2,3\n0,2\n", "row 4 has 3 cells"),
        ("a.csv", b'y,x\n0,1\n1,"2\n0,2\n', "quotes"),
        ("a.csv", b"y,x,z\na,b,c,d\ne,f,g,h\n", "fewer names"),
        ("a.csv", b"y,x,x\n0,1,2\n1,2,3\n", "Two columns"),
        ("a.csv", b"0,1.5,2\n1,2.5,3\n0,2.5,1\n", "header"),
        ("a.csv", b"y,x\n0,2020-01-02\n1,2020-01-03\n", "dates"),
        ("a.csv", bytes(range(256)), "not UTF-8"),
        ("a.xlsx", b"y,x\n0,1\n", "workbook"),
    ],
)
def test_unreadable_files_name_the_cause(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(lk.DataError, match=message):
        lk.fit("y ~ x", tmp_path / name)


def test_workbooks(data, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "trial.xlsx"
    sheet = book.create_sheet("Data")
    for row in [["Trial"], [], list(data), *data.to_numpy().tolist()]:
        sheet.append([None, *row])
    book.save(path)
    expected = lk.fit(FORMULA, data).coef
    pd.testing.assert_series_equal(lk.fit(FORMULA, path).coef, expected)
    book.create_sheet("Notes").append(["read me"])
    book.save(path)
    pd.testing.assert_series_equal(lk.fit(FORMULA, path, sheet="data").coef, expected)
    with pytest.raises(lk.DataError, match="'Data', 'Notes'"):
        lk.fit(FORMULA, path)
    with pytest.raises(lk.DataError, match="Did you mean 'Data'"):
        lk.fit(FORMULA, path, sheet="Date")
