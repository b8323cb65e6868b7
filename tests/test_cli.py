import json
import subprocess
import sys

import numpy as np
import pytest
from known import T_COEF, T_SE, three_classes, two_by_two
from numpy.testing import assert_allclose

from logitkit.cli import main


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["logitkit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.csv"
    two_by_two().rename(columns={"y": "has it?"}).to_csv(path, index=False)
    return path


def test_json(run, table):
    status, out, err = run("fit", table, "--target", "has it?", "--json")
    result = json.loads(out)
    assert (status, err) == (0, "")
    assert (result["n"], result["method"], result["classes"]) == (80, "ml", [0, 1])
    assert_allclose([list(result["coef"].values()), list(result["se"].values())], [T_COEF, T_SE])


def test_flags_reach_the_fit(run, table):
    flags = "--json --positive 0 --categorical x --reference x=1 --link probit --C 2 --scale minmax"
    result = json.loads(run("fit", table, "--formula", "`has it?` ~ x", *flags.split())[1])
    assert (result["classes"], result["link"]) == ([1, 0], "probit")
    assert list(result["coef"]) == ["Intercept", "x[T.0]"]
    assert (result["penalty"]["C"], result["penalty"]["scale"], result["se"]) == (2, "minmax", None)


def test_penalty_flags_reach_the_fit(run, table):
    flags = "--json --penalty cv --l1-ratio 0.5,1 --folds 4 --rule 1se --bounds x=:0.25"
    result = json.loads(run("fit", table, "--target", "has it?", *flags.split())[1])
    assert result["coef"]["x"] <= 0.25
    assert "4-fold cross-validation (rule: 1se" in result["notes"][-1]
    flags = "--json --penalty 9 --l1-ratio 1 --penalty-factor x=0"
    result = json.loads(run("fit", table, "--target", "has it?", *flags.split())[1])
    assert (result["selected"], result["coef"]["x"]) == (["x"], pytest.approx(T_COEF[1]))


def test_an_ordinal_outcome(run, tmp_path):
    data = three_classes().assign(y=lambda d: np.array(["low", "medium", "high"])[d.y])
    data.to_csv(tmp_path / "t.csv", index=False)
    flags = "--target y --family ordinal --levels low,medium,high --json"
    result = json.loads(run("fit", tmp_path / "t.csv", *flags.split())[1])
    assert result["thresholds"] == pytest.approx({"low|medium": 0, "medium|high": np.log(4)})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "either --target"),
        (["--target", "has it"], "Did you mean 'has it?'"),
        (["--formula", "x ~ eval('1')"], "cannot call eval"),
        (["--target", "x", "--family", "poisson"], "family must be one of"),
        (["--target", "x", "--reference", "x"], "COLUMN=LEVEL"),
        (["--target", "x", "--sheet", "A"], "Only workbooks"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(run, table, flags, message):
    status, out, err = run("fit", table, *flags)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_missing_file(run, tmp_path):
    status, _, err = run("fit", tmp_path / "gone.csv", "--target", "y")
    assert status == 2
    assert "gone.csv: No such file" in err


def test_the_admission_workbook(run, shared):
    path = shared / "data" / "admission.xlsx"
    status, out, _ = run("fit", path, "--sheet", "Sheet2", "--target", "Admitted")
    assert status == 0
    for figure in "-18.655175", "0.131312", "0.177210", "Mean log loss: 0.18205520":
        assert figure in out


@pytest.mark.filterwarnings("default::logitkit.SeparationWarning")
def test_the_fish_are_separated_and_still_modelled(run, shared):
    status, out, err = run("fit", shared / "data" / "Fish.csv", "--target", "Species", "--json")
    result = json.loads(out)
    assert (status, result["separated"], len(result["coef"])) == (0, True, 7)
    assert result["mean_log_loss"] < 0.2
    assert err.startswith("Warning: Separation")


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "numpy"),
        (["fit", "table.csv", "--target", "x"], "sklearn numba scipy.stats pandas formulaic"),
        (["fit", "table.csv", "--formula", "x ~ ."], "sklearn numba matplotlib scipy.stats"),
    ],
)
def test_a_small_run_imports_nothing_slow(table, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "logitkit", *arguments]
    finished = subprocess.run(command, cwd=table.parent, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & set(unwanted.split())
