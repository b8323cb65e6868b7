"""What is declared in two places agrees: options and keywords, notes and sentences, tags."""

import inspect
import json
import pkgutil
from importlib import import_module
from typing import get_args

import pytest
from surveys import survey

import logitkit as lk
from logitkit import notes
from logitkit.families import FAMILIES, LINKS
from logitkit.files.options import ReadOptions
from logitkit.fitting import spec
from logitkit.options import declared_options

READING = {name: each.default for name, each in declared_options(ReadOptions).items()}


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}


def test_the_keywords_of_fit_are_its_options_and_its_flags(run):
    assert keywords(lk.fit) == {name: each.default for name, each in spec.OPTIONS.items()} | READING
    shown = run("fit", "--help")[1].replace("--no-header", "--header").split()
    assert {f"--{name.replace('_', '-')}" for name in keywords(lk.fit)} <= set(shown)


@pytest.mark.parametrize(
    "function",
    [lk.read, lk.describe, lk.Model.evaluate, lk.Model.predict, lk.Model.predict_file],
)
def test_a_function_that_reads_files_has_every_option_for_them(function):
    assert READING.items() <= keywords(function).items()


def test_the_choices_are_those_that_exist():
    assert set(get_args(spec.FamilyName)) == {"auto", "binomial", *FAMILIES}
    assert set(get_args(spec.Link)) == set(LINKS)


@pytest.mark.parametrize(
    "topic", ["", *(f".{m.name}" for m in pkgutil.iter_modules(notes.__path__))]
)
def test_every_note_has_a_sentence(topic):
    module = import_module(f"logitkit.notes{topic}")
    kinds = {each for each in vars(module).values() if inspect.isclass(each)}
    kinds = {each for each in kinds if issubclass(each, notes.Note)} - {notes.Note, notes.Alert}
    kinds -= {each for each in kinds if not each.__struct_fields__ and each.__subclasses__()}
    assert kinds == set(import_module(f"logitkit.report.notes{topic}").SENTENCES)


def test_a_file_tags_each_kind(tmp_path):
    def saved(**options):
        lk.fit("y ~ bs(x, df=4) + z + g", survey("binary"), **options).save(tmp_path / "m.json")
        return json.loads((tmp_path / "m.json").read_text())["model"]

    robust, ridge = saved(se="hc1"), saved(C=2)
    kinds = [each["coding"]["type"] for each in robust["design"]["variables"]]
    assert kinds == ["basis", "numbers", "levels"]
    assert robust["family"] == {"type": "binary", "link": "logit"}
    assert robust["estimates"]["covariance"]["type"] == "sandwich"
    assert ridge["fit"]["penalty"] == {"type": "elastic_net", "C": 2, "l1_ratio": 0, "scale": None}


def test_a_new_threshold_replaces_the_note_on_a_saved_one(tmp_path):
    lk.fit("y ~ x", survey("binary"), threshold="f1").save(path := tmp_path / "m.json")
    assert lk.load(path).with_threshold(0.3).summary().to_dict()["notes"] == ["Threshold: 0.3"]
