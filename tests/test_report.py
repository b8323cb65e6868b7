"""Plots, and reports in a real browser."""

import os
import shutil
from base64 import b64decode
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from kinds import FORMULAS, fitted, table
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from playwright.sync_api import sync_playwright

import logitkit as lk

pytestmark = pytest.mark.filterwarnings("ignore::logitkit.FoldWarning")

MARKUP = "<img src=x onerror=alert(1)>"
DOLLARS = "$x^{$ _and"


def fresh():
    return Figure(layout="constrained").add_subplot()


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
def test_every_plot_takes_and_returns_axes(family):
    data = table(family).rename(columns={"x": DOLLARS})
    formula, settings = f"y ~ `{DOLLARS}` + w + g", dict(matplotlib.rcParams)
    plain, tuned = (lk.fit(formula, data, family=family, penalty=own).plot for own in (0, "cv"))
    drawings = [
        *(plain.confusion, plain.roc, plain.precision_recall, plain.calibration, plain.lift),
        *(plain.decision_curve, plain.forest, plain.influence, plain.loss, plain.boundary),
        *(tuned.path, tuned.forest),
        lambda ax: plain.curve(DOLLARS, ax),
        lambda ax: plain.effect("g", ax),
    ]
    for draw in drawings:
        ax = fresh()
        assert draw(ax=ax) is ax
        assert ax.has_data()
        ax.figure.draw_without_rendering()
    assert dict(matplotlib.rcParams) == settings


def test_plots_show_the_models_numbers():
    data = table(rows=400)
    model = lk.fit("y ~ x + c", data, threshold=0.3)
    fpr, recall = model.plot.roc(fresh()).lines[0].get_data()
    assert_allclose(np.trapezoid(recall, fpr), model.cross_validate().auc)
    x, c = model.plot.boundary(ax=fresh()).collections[1].get_paths()[0].vertices.T
    assert_allclose(model.predict_proba({"x": x, "c": c})[:, 1], 0.3, atol=1e-4)
    ratios = model.plot.forest(fresh(), per={"c": 5}).lines[0].get_xdata()
    assert_allclose(ratios, model.odds_ratios(per={"c": 5}).odds_ratio[1:])
    x, p = model.plot.effect("x", fresh()).lines[0].get_data()
    assert_allclose(p[3], model.predict_proba(data.assign(x=x[3]))[:, 1].mean())
    with pytest.raises(lk.OptionError, match=r"Name 1 column.*'x', 'c'"):
        model.plot.effect()


@pytest.mark.parametrize("kind", FORMULAS)
def test_every_kind_has_a_report_before_and_after_saving(kind, tmp_path):
    assert "Performance, by 5-fold" in fitted(kind).report()
    fitted(kind).save(tmp_path / "model.json")
    assert "Performance on 120 rows" in lk.load(tmp_path / "model.json").report(
        data=table(FORMULAS[kind][0])
    )


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        (pytest.fail if os.environ.get("LOGITKIT_REQUIRE_ALL") else pytest.skip)("no Chromium")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-background-networking"])


def hostile(classes):
    data = table(rows=350).replace({"g": {"b": MARKUP}})
    latent = data.x + np.random.default_rng(0).logistic(size=350)
    labels = ["a", "$b$", "</title>", "d", "e", "f", "g"][:classes]
    return data.assign(y=pd.qcut(latent, classes, labels).astype(str)).rename(
        columns={"x": DOLLARS}
    ), labels


@pytest.mark.parametrize(
    ("classes", "terms", "flags"),
    [(2, "", []), (7, "", []), (3, "", ["--family=ordinal"]), (2, " + text(note)", ["-C", 1])],
    ids=["binary", "seven classes", "ordinal", "text"],
)
def test_a_report_is_offline_quiet_and_shows_names_as_text(
    browser, run, tmp_path, classes, terms, flags
):
    data, labels = hostile(classes)
    data.to_csv(source := tmp_path / "table.csv", index=False)
    command = ["fit", source, "--formula", f"y ~ `{DOLLARS}` + g{terms}", "--reference=g=a", *flags]
    assert run(*command, "--levels", ",".join(labels), "--report", tmp_path / "r.html")[0] == 0
    page, events = browser.new_page(viewport={"width": 360, "height": 700}), []
    page.on("request", lambda own: own.url.startswith("data:") or events.append(own.url))
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda own: events.append(own))
    page.goto(address := (tmp_path / "r.html").as_uri())
    assert events == [address]
    text = page.inner_text("body")
    for shown in MARKUP, DOLLARS, "$b$", "logitkit fit":
        assert shown in text
    order = [
        text.rindex(f"\n{own}\n") for own in ("Findings", "Effects", "Performance", "Diagnostics")
    ]
    assert order == sorted(order)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    images = page.evaluate("[...document.images].map(image => [image.naturalWidth, image.src])")
    assert all(width > 0 for width, _ in images)
    drawn = (
        "".join(ElementTree.fromstring(b64decode(s.split(",")[1])).itertext()) for _, s in images
    )
    assert sum(DOLLARS in own for own in drawn) >= 2


def test_two_hundred_coefficients_stay_readable():
    rng = np.random.default_rng(0)
    data = (
        pd.DataFrame(rng.normal(size=(2000, 200)))
        .add_prefix("column ")
        .assign(y=rng.integers(2, size=2000))
    )
    model = lk.fit("y ~ .", data)
    ax = model.plot.forest(Figure(layout="constrained", gid="logitkit").add_subplot())
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert len(boxes) == 200
    assert not any(left.overlaps(right) for left, right in combinations(boxes, 2))
    page = model.report()
    assert page.count("Odds ratios: the odds") == 2 * 7
    assert "The model overfits" in page


def test_a_table_for_a_paper_has_a_column_for_each_key():
    keys = pd.MultiIndex.from_tuples([("a|b", 0.5), ("50%", 2.0)], names=["class", "dose"])
    table = pd.DataFrame({"p_value": [0.25, np.nan]}, keys)
    assert lk.format_table(table).splitlines()[::2] == [
        "| class | dose | p_value |",
        r"| a\|b | 0.5 | 0.2500 |",
    ]
    assert r"50\% & 2 &  \\" in lk.format_table(table, "latex")
