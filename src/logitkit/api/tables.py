"""`baseline_table` and `regression_table`: the two tables of a paper."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from logitkit.data.formats import ColumnFormat
from logitkit.errors import OptionError
from logitkit.files.access import open_table
from logitkit.formula.design import Design
from logitkit.inference.hypotheses import as_list
from logitkit.model.inference_methods import InferenceMethods, results_of
from logitkit.report.baseline import BaselineTable, describe_by_group
from logitkit.report.journal import JournalTable, models_side_by_side


def baseline_table(
    data: Any,
    by: str,
    variables: Sequence[str] | None = None,
    *,
    categorical: Sequence[str] = (),
    medians: Sequence[str] | None = None,
    weights: str | None = None,
    labels: Mapping[str, str] | None = None,
) -> BaselineTable:
    """A description of the rows by outcome or arm, with standardised mean differences.

    Args:
        data: A table, or the path of a file.
        by: The column whose values make the groups.
        variables: The columns to describe; by default all that `fit` would use.
        categorical: Numbers to count by value, such as codes.
        medians: The numbers to give as median and quartiles; by default the very skewed ones.
        weights: A column of sampling or propensity weights.
        labels: Words to show for columns; by default those of an SPSS, Stata or SAS file.

    Returns:
        A table that prints, with `to_markdown()`, `to_latex()` and `to_html()`. Its `differences`
        holds the standardised differences by column.

    Examples:
        >>> print(lk.baseline_table(data, by="ill").to_markdown())
    """
    variables, medians = (None if each is None else as_list(each) for each in (variables, medians))
    table = open_table(data)
    return describe_by_group(
        table, by, variables, as_list(categorical), medians, weights, labels or {}
    )


def regression_table(
    *models: InferenceMethods | Sequence[InferenceMethods],
    names: Sequence[str] | None = None,
    per: Mapping[str, float] | None = None,
    labels: Mapping[str, str] | None = None,
    crude: bool = False,
    p_values: bool = True,
    level: float = 0.95,
    method: str | None = None,
) -> JournalTable:
    """Models side by side, with cells such as "1.42 (1.10 to 1.83)" and rows for the references.

    Args:
        models: One or more, or a list of them.
        names: A heading for each.
        per: Steps by column, as in `{"age": 10}`. A ratio that would show as 1.00 gets its own.
        labels: Words to show for columns; by default those of an SPSS, Stata or SAS file.
        crude: Whether to lead with the last model's terms, each fitted alone.
        p_values: Whether to add them.
        level: The intervals' coverage.
        method: "wald" or "profile".

    Returns:
        A table that prints, with `to_markdown()`, `to_latex()` and `to_html()`.

    Examples:
        >>> print(lk.regression_table(lk.fit("ill ~ age", data), model, per={"age": 10}))
    """
    if not (results := results_of(models)):
        raise OptionError("Give at least one fitted model.")
    if names is None:
        alone = "Adjusted" if crude else "Odds ratio" if results[0].link == "logit" else "Estimate"
        names = [alone] if len(results) == 1 else [f"Model {i + 1}" for i in range(len(results))]
    if len({*(names := as_list(names))}) != len(results) or len(names) != len(results):
        raise OptionError(f"names must list {len(results)} different headings, one for each model.")
    if labels:
        results = [replace(r, design=_labelled(r.design, labels)) for r in results]
    named = dict(zip(map(str, names), results, strict=True))
    return models_side_by_side(named, per or {}, level, method, crude, p_values)


def _labelled(design: Design, labels: Mapping[str, str]) -> Design:
    relabelled = {
        name: design.formats.get(name, ColumnFormat())._replace(label=str(label))
        for name, label in labels.items()
    }
    return replace(design, formats={**design.formats, **relabelled})
