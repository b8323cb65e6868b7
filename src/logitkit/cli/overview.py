"""What `fit` prints first: the verdict, the effects, and the summary in brief or in full."""

from dataclasses import replace

from logitkit.cli.output import Output
from logitkit.inference.associations import Finding
from logitkit.model.answers import verdict_of
from logitkit.model.model import Model
from logitkit.report import Evaluation
from logitkit.report.document import Lines, Part, folded
from logitkit.report.findings import effect_parts
from logitkit.report.topics import topics_of

_FEW_VARIABLES, _FEW_LEVELS, _FEW_ROWS = 10, 4, 24
_ALL_VARIABLES, _ALL_LEVELS = 200, 50


def _screenful(findings: list[Finding]) -> list[Finding]:
    """As many of the first as make about a screenful."""
    kept, n_rows = [], 0
    for finding in findings:
        count = len(finding.associations)
        if (n_rows := n_rows + count + (count > 1) + bool(finding.n_omitted)) > _FEW_ROWS:
            break
        kept.append(finding)
    return kept


def add_overview(
    model: Model, evaluation: Evaluation | None, style: str, everything: bool, output: Output
) -> None:
    """Put the verdict, the effects and the summary before all the other output.

    Unless `everything` is asked for, long tables are cut short or left out of text.
    """
    everything |= style not in ("text", "json")
    sizes = (_ALL_VARIABLES, _ALL_LEVELS) if everything else (_FEW_VARIABLES, _FEW_LEVELS)
    verdict, summary = verdict_of(model, evaluation, None, *sizes), model.summary()
    if style == "json":
        account = {"n_dropped": model.n_dropped, "left_out": model.left_out}
        output.lead_with([], summary.to_dict() | account | {"verdict": verdict.to_dict()})
        return
    result, findings = verdict.result, list(verdict.findings)
    if everything:
        answers = replace(verdict, most_bars=_ALL_VARIABLES).parts()
        title, *rest = summary.parts()
        effects = effect_parts(result, findings, width=80)
        output.lead_with([title, Lines([]), *answers, *effects, *rest], {})
        return
    title, preamble, *tables, closing = summary.plain_parts(brief=True)
    assert isinstance(preamble, Lines)
    replaced = any(topic.replaces_effects for topic in topics_of(result))
    cautions, shown = verdict.cautions, [] if replaced else _screenful(findings)
    unsaid = Lines([line for line in preamble.lines if not any(line in c for c in cautions)])
    short, n_folded = (tables, 0) if replaced else folded(tables, _FEW_ROWS - 4)
    parts: list[Part] = [*effect_parts(result, shown), unsaid, *short, closing]
    has_more = (
        len(findings) > len(shown)
        or len(verdict.ranking.variables) > _FEW_VARIABLES
        or len(summary.result.estimates.values) > _FEW_ROWS - 4
        or any(finding.n_omitted for finding in shown)
    )
    if n_folded or (has_more and not replaced):
        parts.append(Lines(["Long tables are folded away. --all shows every effect and estimate."]))
    output.lead_with([title, Lines([]), *verdict.parts(), *parts], {})
