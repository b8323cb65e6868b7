"""Every public table, from the command line and unedited."""

import json
import shlex

import pytest

pytestmark = [
    pytest.mark.filterwarnings("ignore::logitkit.SeparationWarning"),
    pytest.mark.filterwarnings("ignore::logitkit.FoldWarning"),
    pytest.mark.filterwarnings("ignore::logitkit.LeakageWarning"),
]

TABLES = {
    "Fish.csv": ("--target Species", 159),
    "admission.xlsx": ("--target Admitted", 89),
    "bacteria.csv": ("--target y --cluster ID", 220),
    "bank.csv": ("--target y", 4521),
    "birthwt.csv": ("--target low --ignore bwt", 189),
    "endometrial.csv": ("--target HG", 79),
    "esoph.csv": ("--target ncases --trials trials --ignore ncontrols", 88),
    "exams.csv": ("--target admitted", 100),
    "housing.csv": ("--target Sat --weights Freq --family ordinal --levels Low,Medium,High", 1681),
    "hsb2.csv": ("--target prog", 200),
    "infert.csv": ("--target case --strata stratum", 248),
    "sex2.csv": ("--target case", 239),
    "sms_spam.tsv": ("--no-header --formula 'column1 ~ text(column2)' --C 10", 5574),
    "telco_churn.csv": ("--target Churn", 7032),
    "titanic.csv": ("--target Survived", 712),
    "ucb_admissions.csv": ("--target Admit --weights Freq", 4526),
    "ucla_admissions.csv": ("--target admit --categorical rank", 400),
    "wine.csv": ("--target rating --family ordinal --ignore response", 72),
}


@pytest.fixture
def fit(run, shared):
    def fit(name, flags):
        status, out, err = run("fit", shared / "data" / name, *shlex.split(flags), "--json")
        return err if status else json.loads(out)

    return fit


@pytest.mark.parametrize("name", TABLES)
def test_from_a_file_to_scored_rows(name, fit, run, shared, tmp_path):
    flags, n = TABLES[name]
    result = fit(name, f"{flags} --save {tmp_path / 'model.json'}")
    assert (result["n"], result["evaluation"]["kind"]) == (n, "cross-validated")
    assert result["evaluation"]["auc"] > 0.55
    reading = [shared / "data" / name, *["--no-header"] * ("--no-header" in flags)]
    rows = json.loads(run("describe", *reading, "--json")[1])["n_rows"]
    err = run("predict", tmp_path / "model.json", *reading, "-o", tmp_path / "out.csv")[2]
    assert f"{rows - result['n_dropped']:,} of {rows:,} rows scored" in err
    if name == "Fish.csv":
        assert result["evaluation"]["accuracy"] > 0.9


def test_traps_are_named(fit):
    assert "--no-header" in fit("sms_spam.tsv", "--target ham")
    assert "--weights Freq" in fit("ucb_admissions.csv", "--target Admit")
    assert "--weights Freq" in fit("housing.csv", "--formula 'Sat ~ Infl'")
    assert "'bwt' gives low away" in fit("birthwt.csv", "--target low --C 1")["warnings"][0]
    leak = fit("wine.csv", "--target rating --family ordinal --C 1")["warnings"]
    assert "'response' gives rating away" in leak[0]


def test_the_tutorials_figures(fit):
    plain = fit("admission.xlsx", "--target Admitted")["evaluation"]["training"]
    assert round(100 * plain["accuracy"], 2) == 93.26
    split = fit("admission.xlsx", "--target Admitted --test-size 0.25 --seed 0 -C 1")["evaluation"]
    assert (split["confusion_matrix"], split["precision"], split["recall"]) == (
        [[13, 0], [2, 8]],
        1,
        0.8,
    )
    fish = fit("Fish.csv", "--target Species --scale minmax -C 1 --test-size 0.2 --seed 42")
    assert fish["evaluation"]["accuracy"] == 0.8125
