"""The sentences for notes on a recalibrated model."""

from logitkit.notes import scorecard as notes
from logitkit.report.notes import Sentences

SENTENCES: Sentences = {
    notes.Recalibrated: (
        "Recalibrated on {n:,.0f} observations, which the figures here describe: the linear "
        "predictor is {intercept:.4f} plus {slope:.4f} times the earlier model's."
    ),
}
