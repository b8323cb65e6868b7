"""Headers, merged cells, packings and folders: finding the table in a file."""

import gzip
import re
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal
from saved_tables import CLEAN, DATA, WORDS, csv, text

import logitkit as lk


@pytest.mark.parametrize(
    ("columns", "captions"),
    [
        ("xzgwy", "How tall?,Do you smoke?,Which group?,How many?,Would you buy?\n"),
        ("xzgwy", "cm,,,kg,\n"),
        ("gy", "Which group are you in?,Would you buy it again?\n"),
        ("xy", 'Your height,Would you buy?\n"{""ImportId"":1}","{""ImportId"":2}"\n'),
    ],
)
def test_rows_that_describe_the_columns_are_skipped_with_a_note(columns, captions, file):
    clean = WORDS[list(columns)]
    model = lk.fit("y ~ .", file(text(clean).replace("\n", "\n" + captions, 1)))
    assert_series_equal(model.coef, lk.fit("y ~ .", clean).coef)
    assert "Row 2 describes the columns" in str(model.summary())


@pytest.mark.parametrize(
    "header",
    ["size,,group,load,y\nheight,smoker,,,\n", "size,size,group,load,y\nheight,smoker,,,\n"],
)
def test_a_header_of_two_rows_gives_joined_names(header, file):
    model = lk.fit("y ~ .", file(header + text(DATA, header=False)))
    assert list(model.coef.index[1:4]) == ["size height", "size smoker", "group[T.b]"]
    assert_allclose(model.coef, CLEAN.coef)


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_merged_cells_fill_their_rows(tmp_path):
    data, path = DATA.sort_values("g"), tmp_path / "a.xlsx"
    book = workbook(path, [["Trial"], list(data), *data.to_numpy().tolist()])
    book.active.merge_cells("A1:E1")
    ends = 2 + data.g.value_counts().sort_index().cumsum()
    for start, end in zip([3, *(ends + 1)], ends, strict=False):
        book.active.merge_cells(f"C{start}:C{end}")
    book.save(path)
    model = lk.fit("y ~ .", path)
    assert_series_equal(model.coef, CLEAN.coef)
    assert "Merged cells" in str(model.summary())


@pytest.mark.parametrize("cell", ["E1048576", "XFD1048576", "XFD3"])
def test_a_workbook_costs_what_its_filled_cells_do(cell, tmp_path):
    book = workbook(path := tmp_path / "a.xlsx", [[], list(DATA), *DATA.to_numpy().tolist()])
    book.active[cell] = " "
    book.active["A9"] = "tall"
    book.save(path)
    tracemalloc.start()
    try:
        assert_series_equal(lk.fit("y ~ g", path).coef, lk.fit("y ~ g", DATA).coef)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()
    with pytest.raises(lk.DataError, match="'tall' at row 9 "):
        lk.fit("y ~ x", path)


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data/table.csv", text(DATA))
        archive.writestr("__MACOSX/data/._table.csv", "resource fork")


def as_r_does(separator, quoting):
    rows = DATA.set_axis([str(i) for i in range(1, 401)])
    return csv(rows, sep=separator, quoting=quoting, index=True, index_label=False)


OTHER_FILES = {
    "spaces.txt": csv(DATA, sep=" "),
    "spaces and commas.txt": csv(DATA, sep=" ", decimal=","),
    "aligned.txt": lambda path: path.write_text(DATA.to_string(index=False)),
    "r.txt": as_r_does(" ", 2),
    "r.tsv": as_r_does("\t", 0),
    "a.csv.zip": zipped,
    "a.zip": zipped,
    "a.csv.gzip": csv(DATA, compression="gzip"),
    "a.parquet.gzip": lambda path: DATA.to_parquet(path, compression="gzip"),
    "a.parquet.snappy": DATA.to_parquet,
    "a.parquet.gz": lambda path: path.write_bytes(gzip.compress(DATA.to_parquet())),
    "a.feather": DATA.to_feather,
}


@pytest.mark.parametrize("name", OTHER_FILES)
def test_other_layouts_and_packings_give_the_clean_result(name, tmp_path):
    OTHER_FILES[name](path := tmp_path / name)
    assert_series_equal(lk.fit("y ~ .", path).coef, CLEAN.coef)
    CLEAN.predict_file(path, tmp_path / "out.csv")
    assert_allclose(
        pd.read_csv(tmp_path / "out.csv").probability_1, CLEAN.predict_proba(DATA)[:, 1]
    )


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.txt", "% weather\n@RELATION w\n@attribute x numeric\n@data\n1,2\n", "ARFF"),
        ("a.arff", "x,y\n", "ARFF"),
        ("a", "+1 1:0.7 3:1\n-1 2:0.1\n", "LIBSVM"),
        ("a.dta", "<stata_dta>", "Stata"),
        ("a.csv.xz", "", "xz"),
    ],
)
def test_a_format_that_is_not_read_is_named(name, content, kind, file):
    with pytest.raises(lk.DataError, match=f"format {kind}"):
        lk.describe(file(content, name))


@pytest.mark.parametrize("pattern", ["", "**/*.csv", "**/*", "*", "**"])
def test_hidden_copies_are_skipped(pattern, tmp_path):
    for name in "a.csv", ".ipynb_checkpoints/a-checkpoint.csv", "_tmp/a.csv", "._a.csv", "~$a.csv":
        (path := tmp_path / "g" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text(DATA))
    (tmp_path / "g" / "README.md").write_text("About")
    assert lk.fit("y ~ .", tmp_path / "g" / pattern).n == 400
    assert lk.fit("y ~ .", tmp_path / "g" / "_tmp" / "*.csv").n == 400


def test_names_may_be_any_list_and_other_options_need_their_type(file):
    path = file(text(DATA, header=False))
    assert_series_equal(lk.fit("y ~ .", path, header=False, names=DATA.columns).coef, CLEAN.coef)
    for option in "names", "separator", "encoding", "sheet":
        with pytest.raises(lk.OptionError, match=f"{option} must"):
            lk.fit("y ~ .", path, header=False, **{option: 3 if option == "names" else [","]})


FOOTERS = [
    "Source: the generator\n",
    "Source: the generator,,,,\n,,,,\n",
    "Source: a, b, c, d, e, f, 2021",
    "\nConfidential\n\n",
    'Notes:\n1 The "x is rounded\n\nAsk for more\n',
    "These rows were generated, with a seed\n",
    "(400 rows)\n",
    "```\n",
]


@pytest.mark.parametrize("footer", FOOTERS)
@pytest.mark.parametrize("columns", ["xzgwy", "gxzwy"])
def test_notes_under_the_table_are_skipped(columns, footer, file, tmp_path):
    if (columns, footer) == ("gxzwy", "```\n"):
        footer = f"\n{footer}"  # among labels, only the empty line sets it apart
    path = file(text(DATA[list(columns)]) + footer)
    model = lk.fit("y ~ x + z + g + w", path)
    assert_series_equal(model.coef, CLEAN.coef)
    assert model.n_dropped == 0
    first = 402 + footer.startswith("\n")
    assert re.search(f"Rows? {first} .* under the table", str(model.summary()))
    assert model.predict_file(path, tmp_path / "scored.csv")[:2] == (400, 0)


@pytest.mark.parametrize(
    "last", ["a,,,,", "oops,,,,", "a,1.5", "Note: late,1.5,0,2,1", '"a\nSource: b",1.5,0,2,1']
)
def test_a_last_row_that_may_be_data_is_kept(last, file):
    labels = DATA[list("gxzwy")].assign(g=lambda d: d.g.mask(d.index > 380, "Note: on time"))
    assert len(lk.read(file(f"{text(labels)}{last}\n"))) == 401


def test_a_word_in_the_last_row_of_numbers_is_named(file):
    with pytest.raises(lk.DataError, match="'oops' at row 402"):
        lk.fit("y ~ .", file(text(DATA) + "oops,,,,\n"))


def test_a_workbook_may_have_a_footer_and_a_sheet_of_remarks(tmp_path):
    rows = [list(DATA), *DATA.to_numpy().tolist(), [], ["Source: the generator"], ["In cm"]]
    book = workbook(path := tmp_path / "a.xlsx", rows)
    book.create_sheet("Read me", 0).append(["These rows are generated"])
    book.save(path)
    model = lk.fit("y ~ .", path)
    assert_series_equal(model.coef, CLEAN.coef)
    assert "Rows 403 to 404 are notes" in str(model.summary())
    assert "The sheet 'Sheet' was read" in str(model.summary())
