import json
import subprocess
import sys

import numpy as np
import pytest
from known import T_COEF, T_SE, three_classes, two_by_two
from numpy.testing import assert_allclose
from surveys import survey

import logitkit as lk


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
        (["--target", "x", "--sheet", "A"], "sheet does not apply"),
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
    assert (status, result["separated"], len(result["coef"])) == (0, True, 6)
    assert result["mean_log_loss"] < 0.2
    assert err.startswith("Warning: Separation")


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "numpy"),
        (["fit", "table.csv", "--target", "x"], "sklearn scipy pandas pydantic rich"),
        (["fit", "table.csv", "--formula", "x ~ ."], "sklearn matplotlib scipy.stats"),
    ],
)
def test_a_small_run_imports_nothing_slow(table, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "logitkit", *arguments]
    finished = subprocess.run(command, cwd=table.parent, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "click" in imported
    assert not imported & set(unwanted.split())


@pytest.mark.skipif(sys.platform == "win32", reason="The home folder is not HOME there.")
def test_completion_is_installed_and_completes_a_flag(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SHELL", "/bin/tcsh")
    assert run("--install-completion")[0] == 2
    monkeypatch.setenv("SHELL", "/usr/bin/fish")
    assert run("--install-completion")[0] == 0
    installed = tmp_path / ".config/fish/completions/logitkit.fish"
    assert installed.read_text().strip() == run("--show-completion")[1].strip()
    typed = {"_LOGITKIT_COMPLETE": "bash_complete", "COMP_WORDS": "logitkit fit --scorec"}
    for name, value in (typed | {"COMP_CWORD": "2"}).items():
        monkeypatch.setenv(name, value)
    assert run()[1].split() == ["plain,--scorecard"]


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
def test_inference_flags_give_the_models_tables(run, tmp_path, family):
    survey(family).to_csv(path := tmp_path / "survey.csv", index=False)
    flags = """--explain --crude --per x=2 --tests --effects --risk-ratios --risk-differences
        --at x=0,1 --at g --diagnostics --influence --intervals profile --level 0.9"""
    command = ["fit", path, "--formula", "y ~ x + g", "--family", family, *flags.split()]
    command += ["--compare", "y ~ x", "--pool", path]
    result = json.loads(run(*command, "--json")[1])
    model = lk.fit("y ~ x + g", path, family=family)
    assert result["term_tests"] == model.term_tests().to_dict("index")
    assert result["explanation"] == model.explain(per={"x": 2}).split("\n")
    assert result["comparison"]["x"]["chi2"] == pytest.approx(result["term_tests"]["g"]["chi2"])
    effects = result["marginal_effects"] if family == "binary" else result["marginal_effects"]["2"]
    expected = model.marginal_effects("x", per={"x": 2}, level=0.9)
    assert effects["x"]["low"] == pytest.approx(
        expected.low.iloc[-2 if family == "ordinal" else -1]
    )
    for style, mark in ("text", "Risk ratios"), ("markdown", "|--:|"), ("latex", "tabular"):
        assert mark in run(*command, "--format", style)[1]


def test_sampling_flags_reach_the_fit(run, tmp_path):
    survey().to_csv(path := tmp_path / "survey.csv", index=False)
    for options in (
        {"sampling_weights": "w", "cluster": "c", "se": "hc1"},
        {"trials": "w", "prevalence": 0.01, "method": "firth"},
        {"strata": "c"},
    ):
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        result = json.loads(
            run("fit", path, "--formula=y ~ x", "--contrast=2*x", "--json", *flags)[1]
        )
        model = lk.fit("y ~ x", path, **options)
        assert (result["coef"], result["se"]) == (model.coef.to_dict(), model.se.to_dict())
        assert result["contrasts"]["2*x"]["se"] == pytest.approx(2 * model.se.x)


def test_a_message_names_the_flag_where_python_would_name_the_keyword(run, tmp_path):
    (path := tmp_path / "pay.csv").write_text("y;pay\n0;950\n1;2.111\n0;3.200\n1;800\n")
    with pytest.raises(lk.DataError, match=r"decimal=',' or decimal='\.'"):
        lk.fit("y ~ pay", path)
    assert "--decimal , or --decimal ." in run("fit", path, "--target", "y")[2]
