"""The sentences for notes on subsets and on the design of a survey."""

from logitkit.notes import survey as notes
from logitkit.report.notes import Sentences


def _stratified(note: notes.Stratified) -> str:
    text = f"Survey design: {note.n_units:,} "
    text += f"primary units ({note.units})" if note.units else "rows, sampled one by one"
    if note.strata:
        text += f" in {note.n_strata:,} strata ({note.strata})"
    return text + (f", with a finite-population correction ({note.fpc})" if note.fpc else "")


def _replicates(note: notes.Replicates) -> str:
    parts = [note.method] if note.method else []
    if note.fay is not None:
        parts.append(f"Fay's coefficient taken as {note.fay:g}")
    parts.append("each with its own scale" if note.scale is None else f"scale {note.scale:.4g}")
    return f"Survey design: {note.count:,} replicate weights ({', '.join(parts)})"


SENTENCES: Sentences = {
    notes.Subset: lambda note: (
        f"{'Domain' if note.is_domain else 'Subset'}: {note.condition} ({note.n_rows:,} of "
        f"{note.n_all:,} rows)"
    ),
    notes.Stratified: _stratified,
    notes.LoneUnits: (
        "Strata with a single primary unit: {n_strata:,}. Each such unit is compared with the "
        "mean of the whole sample, which is conservative."
    ),
    notes.Replicates: _replicates,
    notes.LooksLikeFay: (
        "The replicate weights look like Fay's, with a coefficient of {coefficient:g}. If they "
        "are, these errors are too small: use replicate_method='fay'."
    ),
    notes.TooFewUnits: (
        "The model's slopes use up the design's {design_df:,} degrees of freedom, so tests and "
        "intervals have only 1, and little power. Use fewer terms or levels."
    ),
}
