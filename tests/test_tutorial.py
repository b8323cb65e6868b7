"""The tutorial's scripts run, and show what their page says."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

SCRIPTS = Path(__file__).resolve().parents[1] / "examples" / "tutorial"


@pytest.fixture
def lesson(monkeypatch, tmp_path):
    def run(name, *arguments):
        monkeypatch.syspath_prepend(SCRIPTS)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments), "--pictures", str(tmp_path)])
        variables = runpy.run_path(str(SCRIPTS / f"{name}.py"))
        assert (tmp_path / f"{name[2:]}.png").stat().st_size > 10_000
        return variables

    return run


def test_an_outlier_moves_the_line_and_not_the_sigmoid(lesson, capsys):
    lesson("a_straight_line")
    first, second = (line.split() for line in capsys.readouterr().out.splitlines()[:2])
    assert first[-1] == second[-1]
    assert abs(float(first[-6]) - float(second[-6])) > 0.2


def test_admission(lesson):
    found = lesson("b_admission")
    np.testing.assert_allclose(found["tnc"], found["model"].coef, rtol=0.02)
    assert found["descent"].history[-1] == pytest.approx(-found["model"].loglik / 100, abs=1e-4)


def test_fish(lesson):
    found = lesson("c_fish")
    assert found["tuned"].test.accuracy >= found["model"].test.accuracy > 0.8


def test_the_public_files(lesson, shared, capsys):
    lesson("b_admission", shared / "data" / "admission.xlsx")
    out = capsys.readouterr().out
    for figure in "0.69314718", "[ 0.02808989 -3.39325843 -6.49438202]", "83 of 89 (93.26%)":
        assert figure in out
    assert lesson("c_fish", shared / "data" / "Fish.csv")["model"].test.accuracy == 0.8125


def test_rating(lesson):
    assert lesson("d_rating")["model"].coef.wait == pytest.approx(-0.1, abs=0.02)


def test_spam(lesson, capsys):
    assert lesson("e_spam")["model"].cross_validate().auc > 0.8
    assert "['spam' 'ham']" in capsys.readouterr().out


def test_noise_improves_the_fit_and_worsens_the_predictions(lesson):
    table = lesson("f_overfitting")["table"]
    assert table["pseudo-R²"].is_monotonic_increasing
    assert table["held-out loss"].is_monotonic_increasing
