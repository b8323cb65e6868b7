"""The flags of `fit` that ask the fitted model for more than its summary."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from logitkit.cli.flags import Many, flag, switch
from logitkit.cli.messages import dashed
from logitkit.cli.values import grid, number, pairs
from logitkit.fitting.conflicts import refuse_on_partitions

_Intervals = Literal["wald", "profile"]
_Test = Literal["lr", "wald"]
_OddsTest = Literal["lr", "brant"]
_Adjust = Literal["tukey", "holm", "bonferroni", "none"]
_Measure = Literal["odds_ratio", "coefficient", "risk_difference", "risk_ratio"]

_NEEDING_ROWS = (
    *("crude", "effects", "risk_differences", "risk_ratios", "at", "proportional_odds"),
    *("diagnostics", "influence", "compare", "pool", "bootstrap", "out_of_fold"),
)


@dataclass(frozen=True)
class Questions:
    """What was asked for."""

    no_validation: Annotated[bool, switch("Skip cross-validation.")] = False
    bootstrap: Annotated[int, flag("COUNT", "Correct for optimism, with so many samples.")] = 0
    gains: Annotated[bool, switch("Add the gains and cut-off tables.")] = False
    out_of_fold: Annotated[Path | None, flag("FILE", "Write held-out probabilities.")] = None
    explain: Annotated[bool, switch("Add the findings in sentences.")] = False
    intervals: Annotated[_Intervals | None, flag("METHOD", "Add intervals: wald or profile.")] = (
        None
    )
    level: Annotated[float, flag("SHARE", "The level of the added intervals.")] = 0.95
    odds_ratios: Annotated[bool, switch("Add a table of odds ratios.")] = False
    crude: Annotated[bool, switch("Add odds ratios with counts and crude ratios.")] = False
    per: Annotated[Many, flag("COLUMN=STEP", "A step for odds ratios and effects.")] = None
    tests: Annotated[bool, switch("Add a test of each term.")] = False
    test_method: Annotated[_Test | None, flag("METHOD", "For those tests: lr or wald.")] = None
    contrast: Annotated[Many, flag("TEXT", "Add a contrast, such as 'a - b'.")] = None
    joint: Annotated[bool, switch("Also test the contrasts together.")] = False
    effects: Annotated[bool, switch("Add average marginal effects.")] = False
    risk_differences: Annotated[bool, switch("Add average risk differences.")] = False
    risk_ratios: Annotated[bool, switch("Add average risk ratios.")] = False
    at: Annotated[Many, flag("COLUMN[=A,B]", "Add adjusted predictions over a grid.")] = None
    by: Annotated[str | None, flag("COLUMN[=A,B]", "Give effects by subgroup, with a test.")] = None
    pairwise: Annotated[Many, flag("COLUMN", "Compare every pair of its levels.")] = None
    adjust: Annotated[_Adjust, flag("METHOD", "For pairs: tukey, holm, bonferroni or none.")] = (
        "tukey"
    )
    measure: Annotated[_Measure | None, flag("NAME", "For pairs, such as risk_difference.")] = None
    ratio: Annotated[tuple[str, str] | None, flag("TOP BOTTOM", "Add a ratio of coefficients.")] = (
        None
    )
    table: Annotated[bool, switch("Print a journal's table, not the summary.")] = False
    choice_shares: Annotated[str | None, flag("COLUMN", "Add its alternatives' shares.")] = None
    random_effects: Annotated[bool, switch("Add each group's effects.")] = False
    curves: Annotated[bool, switch("Add points of each smooth term.")] = False
    proportional_odds: Annotated[
        _OddsTest | None, flag("METHOD", "Test that assumption: lr or brant.")
    ] = None
    diagnostics: Annotated[bool, switch("Add measures of fit, and VIF.")] = False
    influence: Annotated[bool, switch("Add the most influential rows.")] = False
    compare: Annotated[Many, flag("FORMULA", "Compare with this model of the same rows.")] = None
    pool: Annotated[list[Path] | None, flag("FILE", "Pool with this imputed data set.")] = None

    @property
    def steps(self) -> dict[str, float] | None:
        """`per`, by column."""
        return pairs(self.per, "--per", "COLUMN=STEP", number)

    @property
    def subgroups(self) -> dict[str, Any] | None:
        """`by`, as a model's methods take it."""
        return grid([self.by]) if self.by else None

    @property
    def interval(self) -> str:
        """As a title names it."""
        return f"{100 * self.level:g}% interval"

    def require_possible_on_partitions(self) -> None:
        """Refuse, before any work, the flags that need all the rows in one memory."""
        for name in _NEEDING_ROWS:
            if getattr(self, name):
                refuse_on_partitions(dashed(name))
        for name, value in ("intervals", "profile"), ("test_method", "lr"):
            if getattr(self, name) == value:
                refuse_on_partitions(f"{dashed(name)} {value}", "Use wald")
