import inspect
import re
import runpy
import shutil
from pathlib import Path

import pytest

import logitkit as lk
from logitkit.model.plotting import Plots

ROOT = Path(__file__).resolve().parents[1]
MANUAL = runpy.run_path(ROOT / "examples" / "manual.py")
PAGES = {page: page.read_text("utf-8") for page in MANUAL["PAGES"]}
HOW_TOS = [
    ROOT / "docs" / "how-to" / f"{name}.md"
    for name in ("churn-to-sql", "ordinal-survey", "paper-tables", "national-survey")
]


def code(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    from matplotlib import pyplot

    pyplot.close("all")


def without_figures(text):
    """The last digits, and so the widths of columns, differ between processors."""
    return re.sub(r"[-+]?\d[\d.,]*(e[-+]\d+)?|-{3,}|█+", "#", text).split()


@pytest.mark.parametrize(
    "page",
    [page for page, text in PAGES.items() if MANUAL["EXAMPLE"].search(text)],
    ids=lambda page: page.name,
)
def test_examples_run_and_print_what_the_page_shows(page):
    if "onnxruntime" in PAGES[page]:
        pytest.importorskip("onnxruntime", reason="no onnxruntime for this Python")
    assert re.search("^```(text|console)$", PAGES[page], re.MULTILINE)
    assert without_figures(MANUAL["with_output"](PAGES[page])) == without_figures(PAGES[page])


@pytest.mark.parametrize(
    ("page", "rows"),
    [*zip(HOW_TOS, (7032, 1681, 189, 5696), strict=True)],
    ids=lambda own: Path(str(own)).name,
)
def test_how_tos_are_short_and_run_on_the_public_data(page, rows, shared):
    for name in "birthwt", "telco_churn", "housing", "nhanes":
        shutil.copy(shared / "data" / f"{name}.csv", ".")
    exec(code(page), names := {})
    assert names["model"].n == rows
    assert len([line for line in code(page).splitlines() if line]) < 10
    assert code(page).count("import") == 1


def test_command_lines_of_a_how_to(run):
    runpy.run_path(ROOT / "examples" / "stand_ins.py")
    lines = re.findall(r"^logitkit (.*)", PAGES[HOW_TOS[0]], re.MULTILINE)
    assert [run(*line.split())[0] for line in lines] == [0, 0, 0]


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text):
            assert (page.parent / target).exists(), (page.name, target)


def run_example(documented, names):
    lines = re.findall(r">>> (.*)", inspect.getdoc(documented))
    assert lines
    exec("\n".join(lines), names)


PUBLIC = {
    function.__qualname__: function
    for owner in (lk, lk.Model, Plots, lk.LogisticRegression, lk.LogisticRegressionCV)
    for name, function in inspect.getmembers(owner, inspect.isfunction)
    if function.__module__.startswith("logitkit") and name[0] != "_"
    if name not in ("format_table", "get_threads", "set_threads")
}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_every_argument_and_an_example_that_runs(name):
    run_example(lk.Model, names := {})
    run_example(function := PUBLIC[name], names)
    listed = re.findall(r"^    ([\w, ]+):", inspect.getdoc(function), re.MULTILINE)
    assert set(inspect.signature(function).parameters) - {"self"} <= {
        *", ".join(listed).split(", ")
    }
