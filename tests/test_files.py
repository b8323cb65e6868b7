"""Files as people save them."""

import gzip
import json
import re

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
        d.assign(pay=d.pay.map("{:,},00".format).str.replace(r",(?=\d{3})", ".", regex=True)),
        sep=";",
        decimal=",",
    ),
    "brackets": lambda d: re.sub(r"-([\d.]+)", r"(\1)", text(d)),
    "trailing minus": lambda d: re.sub(r"-([\d.]+)", r"\1-", text(d)),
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
    with pytest.raises(lk.DataError, match="decimal"):
        lk.fit("y ~ pay", path)
    comma, point = (lk.fit("y ~ pay", path, decimal=mark).coef.pay for mark in ",.")
    assert comma == pytest.approx(1000 * point)


def test_another_encoding_must_be_named(data, tmp_path):
    path = tmp_path / "trial.csv"
    path.write_bytes(text(data).replace("Low", "Très bas").encode("cp1252"))
    with pytest.raises(lk.DataError, match="encoding="):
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
        ("a.csv", bytes(range(256)), "not UTF-8"),
        ("a.csv", b"y,x\0\0\1", "not text"),
        ("a.csv.gz", b"y,x\n0,1\n", "gzip"),
        ("a.csv.gz", gzip.compress(b"y,x\n0,1\n" * 99, mtime=0)[:-9], "ended"),
        ("a.parquet", b"y,x\n0,1\n" * 9, "Cannot read"),
        ("a.jsonl", b'{"y": 1}\n[1]\n', "Line 2"),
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


def pieces(monkeypatch, size=700):
    """Cut files as small as large ones are cut."""
    monkeypatch.setattr("logitkit.files.delimited._CHUNK", size)
    monkeypatch.setattr("logitkit.files.opening._BATCH_CELLS", size // 5)
    monkeypatch.setattr("logitkit.files.opening._BATCH_CHARACTERS", size)


WRITERS = {
    "a.csv.gz": lambda d, path: d.to_csv(path, index=False),
    "a.TSV": lambda d, path: d.to_csv(path, index=False, sep="\t"),
    "a[1].parquet": lambda d, path: d.to_parquet(path),
    "a.jsonl": lambda d, path: d.to_json(path, orient="records", lines=True),
    "a.ndjson.gz": lambda d, path: d.to_json(path, orient="records", lines=True),
    "a.xlsx": lambda d, path: d.to_excel(path, index=False, engine="openpyxl"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_fits_and_scores_alike(data, name, tmp_path, monkeypatch):
    pieces(monkeypatch)
    WRITERS[name](data, path := tmp_path / name)
    model = lk.fit(FORMULA, path)
    pd.testing.assert_series_equal(model.coef, lk.fit(FORMULA, data).coef)
    model.predict_file(path, tmp_path / "out.csv")
    scored = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(scored[list(data)], data, check_dtype=False)
    np.testing.assert_allclose(scored.probability_yes, model.predict_proba(data)[:, 1])


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_survive_being_cut(data, form, tmp_path, monkeypatch):
    pieces(monkeypatch)
    (path := tmp_path / "trial.csv").write_bytes(SAVED[form](data).encode())
    model = lk.fit(FORMULA, path)
    pd.testing.assert_series_equal(model.coef, lk.fit(FORMULA, data).coef)
    model.predict_file(path, tmp_path / "out.csv")
    scored = pd.read_csv(tmp_path / "out.csv").probability_yes.dropna()
    np.testing.assert_allclose(scored, model.predict_proba(data)[:, 1])


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl"])
@pytest.mark.parametrize("late", [2000.5, 2**53 + 2, "big", True])
def test_a_late_value_of_another_type_is_never_lost(data, name, late, tmp_path, monkeypatch):
    pieces(monkeypatch)
    data = data.astype({"pay": object})
    data.loc[199, "pay"] = late
    WRITERS[name](data, path := tmp_path / name)
    if late == "big":
        with pytest.raises(lk.DataError, match=r"'pay'.*'big' at row 20[01]"):
            lk.fit(FORMULA, path)
    else:
        assert lk.describe(path).table["mean"].pay == pytest.approx(data.pay.mean(), rel=1e-13)


def test_codes_that_start_as_numbers_keep_their_spelling(data, tmp_path, monkeypatch):
    pieces(monkeypatch)
    data["dose"] = ["1.10"] * 40 + ["V1", "V2", "1.10", "1.1"] * 40
    data.to_csv(path := tmp_path / "trial.csv", index=False)
    levels = lk.fit("y ~ C(dose)", path).coef.index.tolist()
    assert levels == ["Intercept", "C(dose)[T.1.10]", "C(dose)[T.V1]", "C(dose)[T.V2]"]


@pytest.mark.parametrize("note", ['"two\nlines, ""quoted"""', '5" disk', ' "a, b" '])
def test_quotes_join_only_what_they_enclose(data, note, tmp_path, monkeypatch):
    pieces(monkeypatch)
    (path := tmp_path / "trial.csv").write_text(text(data.assign(note="@")).replace("@", note))
    pd.testing.assert_series_equal(lk.fit(FORMULA, path).coef, lk.fit(FORMULA, data).coef)


def test_stray_quotes_never_swallow_rows(data, tmp_path):
    notes = ['"open', "b", 'close"', *["c"] * 197]
    path, noted = tmp_path / "trial.csv", data.assign(note=notes)
    path.write_text(text(noted, sep="\t", quoting=3))
    assert lk.fit(FORMULA, path).n == 200
    path.write_text(text(noted, quoting=3))
    with pytest.raises(lk.DataError, match="quote='none'"):
        lk.fit(FORMULA, path)
    assert [lk.fit(FORMULA, path, quote=mark).n for mark in ("none", '"')] == [200, 198]


def test_options_settle_the_layout(data, tmp_path):
    path, expected = tmp_path / "trial.txt", lk.fit(FORMULA, data).coef
    path.write_text(text(data, header=False, sep=":", quoting=1, quotechar="'"))
    layout = {"separator": ":", "quote": "'"}
    with pytest.raises(lk.DataError, match="--no-header"):
        lk.fit(FORMULA, path, **layout)
    named = lk.fit(FORMULA, path, header=False, names=list(data), **layout)
    pd.testing.assert_series_equal(named.coef, expected)
    assert lk.fit("column1 ~ .", path, header=False, **layout).loglik == pytest.approx(named.loglik)


def test_joined_files_lose_their_second_header(data, tmp_path):
    (path := tmp_path / "trial.csv").write_text(text(data[:90]) + text(data[90:]))
    pd.testing.assert_series_equal(lk.fit(FORMULA, path).coef, lk.fit(FORMULA, data).coef)


def test_a_table_of_counts_asks_for_weights(data):
    counts = data.value_counts(["y", "dose"]).rename("Freq").reset_index()
    for formula in "y ~ .", "y ~ dose":
        with pytest.raises(lk.DataError, match="weights='Freq'"):
            lk.fit(formula, counts)
    assert lk.fit("y ~ .", counts, weights="Freq").n == 200
    assert lk.fit("y ~ .", counts, ignore="Freq").n == lk.fit("y ~ Freq", counts, C=1).n == 6
    assert lk.fit("y ~ .", data.rename(columns={"pay": "count"})).n == 200


def test_a_column_that_gives_the_outcome_away_is_named(data):
    refund = (data.y == "yes") * data.pay
    refund[:1] = 5
    with pytest.warns(lk.LeakageWarning, match="'refund' gives y away"):
        model = lk.fit("y ~ .", data.assign(refund=refund), C=1)
    assert "refund" in str(model.summary()).splitlines()[1]
    assert lk.fit("y ~ .", data.assign(refund=refund), ignore="refund").left_out == {
        "refund": "ignored"
    }


def test_describe(data):
    data = data.astype({"pay": str}).assign(day=pd.Timestamp("2020-01-01"))
    data.loc[:9, "size"], data.loc[5, "pay"] = np.nan, "lots"
    found = lk.describe(data, target="y")
    expected = data["size"].describe().drop("count")
    np.testing.assert_allclose(found.table.loc["size", "mean":"max"].astype(float), expected)
    assert found.table.loc["size", "missing"] == 10
    assert found.to_dict()["class_balance"] == {"no": 117, "yes": 83}
    for part in "dose: Low 33.5%", "'lots' at row 5", "day: --target would leave it out":
        assert part in str(found)


def test_describe_counts_the_few_values_of_long_columns():
    rng, rows = np.random.default_rng(0), 60_000
    long = pd.DataFrame(
        {
            "flag": rng.random(rows) < 0.3,
            "score": rng.choice([1, 2, 5, np.nan], rows),
            "label": rng.choice(["a", "b", None], rows),
            "empty": np.nan,
        }
    )
    found = lk.describe(long).columns
    assert list(found) == list(long)
    for name, own in found.items():
        assert list(own["levels"].items()) == list(long[name].value_counts().items())
        assert (own["missing"], own["distinct"]) == (long[name].isna().sum(), long[name].nunique())


def test_a_sheet_may_mix_numbers_with_text_that_has_decimal_commas(data, tmp_path):
    typed = data["size"].astype(str).str.replace(".", ",").astype(object)
    mixed = data.assign(
        size=typed.where(data.index % 2 == 0, data["size"].astype(object)), date=44_000 + data.index
    )
    mixed.to_excel(path := tmp_path / "a.xlsx", index=False, engine="openpyxl")
    pd.testing.assert_series_equal(lk.fit("y ~ .", path).coef, lk.fit(FORMULA, data).coef)


def test_pythons_nan_in_json_lines_is_missing(data, tmp_path):
    data.loc[3, "size"] = np.nan
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, data.to_dict("records"))))
    assert lk.fit(FORMULA, path).n == 199
