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
        text += " Firth's method would be slow here. To use it anyway, set method='firth'."
    return text


SENTENCES: Sentences = {
    notes.FactorPooled: (
        "Separation: in {n_separating:,} of the {n_levels:,} levels of {factor}, some value of "
        "{outcome} never occurs, so they have no finite estimate. {factor} is pooled as the random "
        "intercept (1 | {factor}), which draws rare levels towards the average. To "
        "keep a coefficient for each level instead, name its reference level."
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
