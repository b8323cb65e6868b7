"""The verdict on a model: how well it predicts, what matters most, and what to be careful about."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isfinite, nan
from typing import Any

import numpy as np

from logitkit.inference import FitResult
from logitkit.inference.associations import Finding
from logitkit.inference.importance import is_shrunk
from logitkit.inference.ranking import Ranking
from logitkit.notes import Leak
from logitkit.notes.dropped import DroppedRowsAlike, DroppedRowsDiffer
from logitkit.report.document import Bar, Bars, Bullets, Document, Heading, Lines, Part
from logitkit.report.evaluation import Evaluation
from logitkit.report.findings import moved_most, signed_points
from logitkit.report.labels import TIMES, change_labels, event_label, in_a_list, without_coding
from logitkit.report.notes import sentence
from logitkit.report.summary import alerts
from logitkit.report.text import percent, ratio, shortened
from logitkit.report.topics import topics_of

MOST_BARS = 6

_GRADES = (0.95, "extremely well"), (0.85, "very well"), (0.75, "well"), (0.65, "moderately well")
_WEAK_AUC = 0.55
_RARE = 0.2  # of the rows outside the commonest class; below it, accuracy says little
_COMMON = 0.7  # an event's rate, above which the lowest tenth says more than the highest
_ROWS_FOR_TENTHS = 100
_OVERFIT = 0.05  # of AUC
_TOO_SURE = 0.8  # a calibration slope
_SUSPECT_AUC, _SUSPECT_SHARE = 0.98, 0.7
_FEW_EVENTS = 10
_MANY_DROPPED = 0.05
_MOST_STAND_INS = 3  # groups that are named


@dataclass(frozen=True, repr=False)
class Verdict(Document):
    """A few lines on a model, for a reader who will read no more. Print it, or take `to_dict`."""

    result: FitResult
    evaluation: Evaluation | None
    ranking: Ranking
    findings: Sequence[Finding]
    """Those of the leading variables, at least."""
    most_bars: int = MOST_BARS

    @property
    def performance(self) -> str:
        """How well the model predicts, beside guessing."""
        if (evaluation := self.evaluation) is None:
            return "How well the model predicts new rows was not measured."
        rows = _rows_of(evaluation)
        if not isfinite(area := evaluation["auc"]):
            return f"On {rows}, the model's log loss is {evaluation['log_loss']:.3f}."
        grade = next((words for least, words in _GRADES if area >= least), "poorly")
        if self.is_guesswork or area < _WEAK_AUC:
            grade = f"{'no' if self.is_guesswork else 'little'} better than guessing"
        name = "AUC" if len(self.result.classes) == 2 else "mean AUC"
        limits = [evaluation.scores.get(end, nan) for end in ("auc_low", "auc_high")]
        digits = 3 if limits[1] - limits[0] < 0.02 or 0.995 <= area < 1 else 2
        interval = ""
        if isfinite(limits[0]):
            interval = f" ({limits[0]:.{digits}f} to {limits[1]:.{digits}f})"
        text = (
            f"The model predicts {grade}. On {rows}, its {name} is {area:.{digits}f}{interval}, "
            "where 0.5 is guessing and 1 is perfect."
        )
        return text if self.is_guesswork else " ".join([text, *self._in_rows(evaluation)])

    def _in_rows(self, evaluation: Evaluation) -> Iterator[str]:
        """What the AUC comes to, in shares of rows."""
        result, baseline = self.result, evaluation["baseline_accuracy"]
        counts = evaluation.metrics.confusion.sum(1)
        if result.n_strata is not None:
            yield (
                f"It picks the right row in {percent(evaluation['accuracy'])} of the sets, against "
                f"{percent(baseline)} for guessing."
            )
            return
        if len(counts) == 2 and evaluation["n"] >= _ROWS_FOR_TENTHS:
            rate, event = counts[1] / counts.sum(), self._event
            end, found = "highest", min(evaluation["lift"] * rate, 1.0)
            if rate > _COMMON:
                bands = evaluation.metrics.curves[result.classes[1]].calibration
                end, found = "lowest", bands["observed"][0]
                if not 0.05 < bands["n"][0] / bands["n"].sum() < 0.15:
                    found = nan  # ties make that band no tenth
            if isfinite(found):
                yield (
                    f"Of the tenth that it scores {end}, {percent(found)} have {event}, "
                    f"against {percent(rate)} overall."
                )
                return
        if 1 - baseline >= _RARE:
            yield (
                f"It picks the right class for {percent(evaluation['accuracy'])}, against "
                f"{percent(baseline)} for always guessing the commonest."
            )

    @property
    def _event(self) -> str:
        return "the event" if self.result.grouping else event_label(self.result)

    @property
    def is_guesswork(self) -> bool:
        """Whether it does no better than chance allows, so that no ranking holds."""
        evaluation = self.evaluation
        return evaluation is not None and evaluation["auc"] < 0.5 + 2 * _auc_error(evaluation)

    @property
    def has_chart(self) -> bool:
        losses = self.ranking.losses
        return len(losses) > 1 and any(losses) and not self.is_guesswork

    @property
    def drivers(self) -> str:
        """What matters most, in a sentence."""
        shares, label = self.ranking.shares, self.result.design.label_of
        top = max(shares.values(), default=0.0)
        leading = [label(name) for name, share in shares.items() if share > top / 4][:3]
        if self.is_guesswork:
            return "So no ranking of its variables can be trusted."
        if len(shares) == 1:
            return f"Its only variable is {label(*shares)}."
        if not leading:
            return "No variable helps more than chance would make it."
        return f"{in_a_list(leading)} {'matters' if len(leading) == 1 else 'matter'} most."

    def _example(self, name: str) -> str:
        """A variable's most telling change, and what goes with it."""
        result = self.result
        markers = result.design.imputation.indicators if result.design.imputation else {}
        own = [f for f in self.findings if markers.get(f.column, f.column) == name]
        if not all(finding.proportional for finding in own):
            return "differs by threshold"
        examples = (f.together if f.stand_ins else f.strongest for f in own)
        each = max(filter(None, examples), key=lambda each: each.strength, default=None)
        if each is None or each.is_vague:
            return ""
        _, after, before = change_labels(result.design, each.change)
        change = shortened(after, 16)
        if before:
            change += f" vs {shortened(before, 14)}"
        for label, figures in moved_most(result, each.points, 1).items():
            which = f" {shortened(str(label), 10)}" if result.family.by_class else ""
            return f"{change}: {signed_points(figures[0])}{which}"
        return f"{change}: odds {TIMES} {ratio(each.odds[None][0])}" if None in each.odds else ""

    def bars(self) -> Bars:
        """The chart of the variables' shares of importance."""
        result, shares = self.result, [*self.ranking.shares.items()]
        shown = [(name, share) for name, share in shares[: self.most_bars] if share > 0]
        bars = [Bar(result.design.label_of(n), share, self._example(n)) for n, share in shown]
        if rest := shares[len(shown) :]:
            label = (
                result.design.label_of(rest[0][0]) if len(rest) == 1 else f"{len(rest):,} others"
            )
            bars.append(Bar(label, sum(share for _, share in rest), "", drawn=len(rest) == 1))
        effect = f"% points for {shortened(self._event, 24)}"
        if result.family.by_class or result.n_strata is not None:
            effect = "% points, by class" if result.family.by_class else "Effect"
        if not any(bar.remark for bar in bars):
            effect = ""
        return Bars(("Variable", "Importance", effect), bars)

    @property
    def cautions(self) -> list[str]:
        """What to be careful about, the gravest first."""
        result = self.result
        own = [line for topic in topics_of(result) for line in topic.cautions(result)]
        lines = [*alerts(result), *self._on_leak(), *self._on_dropped_rows(), *self._on_fit(), *own]
        return [*map(without_coding, lines), *self._on_stand_ins()]

    def _on_leak(self) -> Iterator[str]:
        result, shares = self.result, self.ranking.shares
        if not (shares and self.evaluation and self.evaluation["auc"] >= _SUSPECT_AUC):
            return
        first = self.ranking.variables[0]
        share = sum(shares[name] for name in (first, *self.ranking.stand_ins_of(first)))
        said = any(note.is_a(Leak) for note in result.notes)
        if share >= _SUSPECT_SHARE and len(shares) > 1 and not said:
            yield (
                f"{result.design.label_of(first)} does most of the work in a nearly perfect "
                "model. Check that it is known before the outcome."
            )

    def _on_dropped_rows(self) -> Iterator[str]:
        result = self.result
        differ = [sentence(note) for note in result.notes if note.is_a(DroppedRowsDiffer)]
        alike = [sentence(note) for note in result.notes if note.is_a(DroppedRowsAlike)]
        if differ:
            yield from differ
        elif result.n_dropped > _MANY_DROPPED * (result.n_dropped + result.n):
            doubt = "If they differ from the others, the findings do not hold for them."
            dropped = f"{result.n_dropped:,} rows were dropped for missing values."
            yield " ".join([dropped, *(alike or [doubt])])

    def _on_fit(self) -> Iterator[str]:
        result, evaluation = self.result, self.evaluation
        # With known groups, the training figures use effects that were fitted to those very rows.
        if evaluation and (training := evaluation.training) and evaluation.held_out != "rows":
            gap = training["auc"] - evaluation["auc"]
            # A penalty leaves a gap by design. That is no fault unless the model is also too sure.
            too_sure = not is_shrunk(result) or evaluation["calibration_slope"] < _TOO_SURE
            if too_sure and gap > max(_OVERFIT, 2 * _auc_error(evaluation)):
                yield (
                    f"The model overfits: its AUC is {training['auc']:.2f} on the rows that it was "
                    f"fitted to, but {evaluation['auc']:.2f} on others."
                )
        if not is_shrunk(result) and result.events_per_parameter < _FEW_EVENTS:
            yield (
                f"There are only {result.events_per_parameter:.1f} events per coefficient, so the "
                "estimates are unsteady."
            )

    def _on_stand_ins(self) -> Iterator[str]:
        label, groups = self.result.design.label_of, self.ranking.stand_ins
        lists = [in_a_list([*map(label, group)], 4) for group in groups[:_MOST_STAND_INS]]
        if lists:
            more = "".join(f" So do {each}." for each in lists[1:])
            yield (
                f"{lists[0]} stand in for each other.{more} They share their importance, and "
                "the effect of one alone can mislead."
            )

    def parts(self) -> list[Part]:
        parts: list[Part] = [Lines([f"{self.performance} {self.drivers}"])]
        if self.has_chart:
            parts.append(self.bars())
        if cautions := self.cautions:
            parts += [Heading("Read with care"), Bullets(cautions)]
        return parts

    def to_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON."""
        return {
            "performance": self.performance,
            "drivers": self.drivers,
            "cautions": self.cautions,
            "importance": self.ranking.shares,
            "stand_ins": [*map(list, self.ranking.stand_ins)],
        }


def _rows_of(evaluation: Evaluation) -> str:
    """Which rows were judged, in words."""
    if evaluation.kind == "training":
        return "its own training rows, which flatters it"
    if evaluation.kind == "out-of-time":
        return "rows from later than those that it was fitted to"
    if evaluation.kind == "test" and not evaluation.training:
        return "the rows that it was given"
    if evaluation.held_out == "rows":
        return "new rows of the groups that it knows"
    if evaluation.held_out is not None:
        return f"new groups of {evaluation.held_out}"
    return "rows that it was not fitted to"


def _auc_error(evaluation: Evaluation) -> float:
    """That of the mean over the classes, or 0 where it is unknown."""
    errors = evaluation.metrics.by_class.get("auc_se", [evaluation.scores.get("auc_se", nan)])
    return float(np.sqrt(np.nansum(np.square(errors))) / len(errors))
