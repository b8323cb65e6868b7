import re
import runpy
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = {page: page.read_text("utf-8") for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}
HOW_TOS = sorted(ROOT.glob("docs/how-to/*.md"))


def code(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.mark.parametrize("page", sorted(filter(code, PAGES)), ids=lambda page: page.name)
def test_examples_run_and_show_a_summary(page, capsys):
    runpy.run_path(ROOT / "examples" / "stand_ins.py")
    exec(code(page), {})
    assert "Log-likelihood" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("page", "rows"),
    [*zip(HOW_TOS, (7032, 1681, 189), strict=True)],
    ids=lambda own: Path(str(own)).name,
)
def test_how_tos_are_short_and_run_on_the_public_data(page, rows, shared):
    for name in "birthwt", "telco_churn", "housing":
        shutil.copy(shared / "data" / f"{name}.csv", ".")
    exec(code(page), names := {})
    assert names["model"].n == rows
    assert len(code(page).splitlines()) <= 10
    assert code(page).count("import") == 1


def test_command_lines_of_a_how_to(run):
    runpy.run_path(ROOT / "examples" / "stand_ins.py")
    lines = re.findall(r"^logitkit (.*)", PAGES[HOW_TOS[0]], re.MULTILINE)
    assert [run(*line.split())[0] for line in lines] == [0, 0, 0]


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text):
            assert (page.parent / target).exists(), (page.name, target)
