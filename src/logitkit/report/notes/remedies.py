"""The sentences for notes on the quick answers to separation."""

from logitkit.errors import separation_message
from logitkit.notes import remedies as notes
from logitkit.report.notes import Sentences


def _prior_chosen(note: notes.PriorChosen) -> str:
    text = (
        f"{separation_message(note.columns, note.outcome)} Those columns get a weak normal prior, "
        "which keeps their estimates finite."
    )
    if note.instead_of_firth:
        text += " method='firth' would be slow here."
    return text


SENTENCES: Sentences = {
    notes.FactorPooled: (
        "Separation: {n_separating:,} of the {n_levels:,} levels of {factor} lack some value of "
        "{outcome}. So {factor} is pooled as a random intercept, which draws rare levels towards "
        "the average. Name a reference level to keep it plain."
    ),
    notes.PriorChosen: _prior_chosen,
    notes.RidgeChosen: (
        "Separation: {n_coefficients:,} coefficients can fit {n_rows:,} rows perfectly, so no "
        "finite maximum-likelihood estimate exists. A ridge is fitted."
    ),
    notes.WeakPrior: (
        "The prior has a standard deviation of {deviation:.2g}, for the step between a column's "
        "two values or else for two standard deviations. Errors and intervals include it."
    ),
}
