"""The sentences for notes on random terms and smooth terms."""

from logitkit.errors import listing
from logitkit.notes import grouped as notes
from logitkit.report.notes import Sentences


def _zero_variance(note: notes.ZeroVariance) -> str:
    if note.every_effect:
        return (
            f"The variance between groups of {note.group} is estimated at zero: they differ no "
            "more than chance would make them."
        )
    return f"The variance of {listing(note.effects)} by {note.group} is estimated at zero."


def _singular_covariance(note: notes.SingularCovariance) -> str:
    text = f"The random effects of {note.group} are estimated as perfectly correlated."
    return f"{text} The data may support only (x || {note.group})." if note.has_slopes else text


def _rough_approximation(note: notes.RoughApproximation) -> str:
    way = "Laplace's approximation" if note.points == 1 else f"quadrature with {note.points} points"
    cure = (
        "Leave out quadrature" if note.could_add_points else "Use one random intercept, or cluster"
    )
    return (
        f"The random effects are so large (standard deviation {note.deviation:.3g}) that {way} is "
        f"poor, and may have other maxima. {cure}."
    )


SENTENCES: Sentences = {
    notes.ZeroVariance: _zero_variance,
    notes.SingularCovariance: _singular_covariance,
    notes.FewGroups: (
        "With only {count} groups of {group}, their variance is poorly known, and the errors of "
        "what differs only between them are too small."
    ),
    notes.QuadratureUnsettled: (
        "The random effects are so large (standard deviation {deviation:.3g}) that the likelihood "
        "had not settled at {points} points of quadrature. Treat the estimates as rough."
    ),
    notes.RoughApproximation: _rough_approximation,
    notes.RivalMaximum: (
        "The approximate likelihood has another, higher maximum, where the random effects have a "
        "standard deviation of {deviation:.3g}. It is unreliable there, so the moderate one was "
        "kept. The data say little about the variances."
    ),
    notes.SmoothnessUnsettled: (
        "The search for the smoothness did not settle, and the best that was found is used. A far "
        "value in a smooth term's column can cause that: transform the column, as in s(log(x))."
    ),
    notes.FewKnots: lambda note: (
        f"{note.term} has a column with only {note.count} values, so it is "
        + ("a straight line in that." if note.count == 2 else "given that many knots.")
    ),
    notes.FarValues: (
        "{term} has a column with values far from the others, so it is flat outside {low:g} to "
        "{high:g}."
    ),
    notes.PeriodAssumed: (
        "{term} takes {low:g} and {high:g} as the same point of the cycle. If not, give its period."
    ),
}
