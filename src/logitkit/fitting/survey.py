"""From a survey's columns to its design."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.columns import Factor, factorise, missing_in
from logitkit.data.table import Table
from logitkit.dataset.survey import Replicate, ReplicatedSample, StratifiedSample, SurveyDesign
from logitkit.errors import DataError, OptionError, listing, suggestion
from logitkit.fitting.spec import FitSpec
from logitkit.formula.random_terms import numbered_groups
from logitkit.notes import Note
from logitkit.notes.survey import LoneUnits, LooksLikeFay, Replicates, Stratified

_USUAL_FAY = 0.5
_MOST_REPLICATES = 5000
_MOST_COMPARED = 50_000  # weights, from which the pattern of the replicates is read


def replicate_names(table: Table, spec: FitSpec) -> list[str]:
    """The columns that `replicate_weights` lists, or that its patterns match."""
    # A pattern such as PWGTP* also matches the weights themselves.
    taken = {table.resolve(name) for name in spec.columns().values() if table.has(name)}
    names: list[str] = []
    for given in map(str, spec.replicate_weights):
        found = [given] if given in table.names else _matching(given, table.names)
        if not (found := [name for name in found if name not in taken]):
            hint = suggestion(given.replace("*", "1"), table.names)
            raise DataError(f"replicate_weights={given!r} matches no column of replicates. {hint}")
        names += found
    if len(names := list(dict.fromkeys(names))) == 1:
        raise DataError(
            f"replicate_weights gives only the column {names[0]!r}. List them all, or give a "
            "pattern such as 'rep*'."
        )
    if len(names) > _MOST_REPLICATES:
        raise OptionError(
            f"replicate_weights names {len(names):,} columns, and the limit is "
            f"{_MOST_REPLICATES:,}. Check the pattern, or use some of the replicates."
        )
    return names


def _matching(pattern: str, names: Sequence[str]) -> list[str]:
    exact = [name for name in names if fnmatchcase(name, pattern)]
    return exact or [name for name in names if fnmatchcase(name.casefold(), pattern.casefold())]


def read_design(
    table: Table, spec: FitSpec, in_formula: Iterable[str], domain: Mask | None
) -> tuple[SurveyDesign, list[Note]]:
    """The design of all the table's rows, and the notes that describe it."""
    weights = table.numbers(name := str(spec.sampling_weights))
    counted = weights != 0
    used = counted if domain is None else counted & domain
    cure = "Give a weight of 0 to the rows that should not count."
    _refuse_gaps(table, "sampling_weights", name, missing_in(weights) & used, cure)
    if not spec.replicate_weights:
        return _stratified(table, spec, counted)
    names = replicate_names(table, spec)
    if both := [name for name in map(table.resolve, in_formula) if name in names]:
        raise OptionError(
            f"replicate_weights matches {listing(both)}, which the formula uses. Give a narrower "
            "pattern, such as 'rep[0-9]*'."
        )
    return _replicated(table, spec, names, weights, used)


def _refuse_gaps(table: Table, keyword: str, name: str, gaps: Mask, cure: str) -> None:
    if gaps.any():
        raise DataError(
            f"Column {name!r} ({keyword}) has {np.count_nonzero(gaps):,} missing value(s), the "
            f"first at {table.place(int(gaps.argmax()))}. Dropping rows would change the survey's "
            f"design. {cure}"
        )


def _stratified(table: Table, spec: FitSpec, counted: Mask) -> tuple[SurveyDesign, list[Note]]:
    """A design of strata and units. A row of weight 0 was sampled too, if its place is known."""
    cure = "Fill them in, or give a weight of 0 to the rows that were not sampled."
    factors, known = dict[str, Factor](), np.ones(table.n_rows, bool)
    for keyword in "sampling_strata", "cluster":
        if name := getattr(spec, keyword):
            factors[keyword] = factorise(table.column(name, as_labels=True))
            _refuse_gaps(table, keyword, name, (gaps := factors[keyword].codes < 0) & counted, cure)
            known &= ~gaps
    rows = np.flatnonzero(known)
    whole = Factor(np.zeros(table.n_rows, np.intp), (None,))
    strata = factors.get("sampling_strata", whole).take(rows).observed()
    of_unit = strata.codes
    if "cluster" in factors:
        of_unit = numbered_groups([strata, factors["cluster"].take(rows)])[1][0]
    sizes = np.bincount(of_unit)
    if sizes.max() < 2:
        raise DataError(
            "No stratum has two primary units, so the design gives no variance. Check that "
            "sampling_strata and cluster are not swapped, or merge strata in pairs."
        )
    fractions = np.zeros(len(sizes))
    if spec.fpc:
        given = table.numbers(spec.fpc)
        _refuse_gaps(table, "fpc", spec.fpc, missing_in(given) & counted, cure)
        fractions = _fractions(given[rows].astype(np.float64), strata, sizes, spec.fpc)
    codes = np.full(table.n_rows, -1)
    codes[rows] = strata.codes
    notes: list[Note] = [
        Stratified(spec.sampling_strata, len(sizes), spec.cluster, int(sizes.sum()), spec.fpc)
    ]
    if lone := int(np.count_nonzero((sizes == 1) & (fractions < 1))):
        notes.append(LoneUnits(lone))
    return StratifiedSample(codes, sizes, fractions), notes


def _fractions(given: Floats, strata: Factor, sizes: Integers, name: str) -> Floats:
    """Each stratum's sampled share. Values over 1 are counts of units in the population."""

    def where(stratum: np.intp) -> str:
        level = strata.levels[stratum]
        return "the sample" if level is None else f"the stratum {level!r}"

    low, high = np.full((2, len(sizes)), np.nan)
    np.fmin.at(low, strata.codes, given)
    np.fmax.at(high, strata.codes, given)
    if (varies := low < high * (1 - 1e-6)).any():
        at = varies.argmax()
        raise DataError(
            f"Column {name!r} (fpc) must have one value in each stratum, but runs from "
            f"{low[at]:g} to {high[at]:g} in {where(at)}."
        )
    if (low < 0).any():
        raise DataError(f"Column {name!r} (fpc) is negative in {where((low < 0).argmax())}.")
    if not (high > 1).any():
        fractions = np.nan_to_num(high)
    elif (short := high < sizes).any():
        at = short.argmax()
        raise DataError(
            f"Column {name!r} (fpc) gives {where(at)} a population of {high[at]:g} primary units, "
            f"but {sizes[at]:,} were sampled. It must hold only counts, or only shares."
        )
    else:
        fractions = np.nan_to_num(sizes / high)
    if (fractions == 1).all():
        raise DataError(
            f"Column {name!r} (fpc) says that the whole population was sampled, which leaves no "
            "sampling error. Leave out fpc."
        )
    return np.asarray(fractions)


def _replicated(
    table: Table, spec: FitSpec, names: list[str], weights: Floats, used: Mask
) -> tuple[SurveyDesign, list[Note]]:
    columns = [table.numbers(name) for name in names]
    for name, column in zip(names, columns, strict=True):
        gaps = ~np.isfinite(column) & used
        _refuse_gaps(
            table, "replicate_weights", name, gaps, "Give 0 where a replicate lacks a row."
        )
    rows = np.flatnonzero(used)
    rows = rows[:: len(rows) * len(names) // _MOST_COMPARED + 1]
    some = np.array([column[rows] for column in columns], np.float64)
    if 0.5 < some.mean() < 2 and not 0.5 < some.mean() / weights[rows].mean() < 2:
        raise DataError(
            f"The replicate weights average {some.mean():.3g} and the sampling weights "
            f"{weights[rows].mean():.3g}, so they look like multipliers. Multiply each by "
            f"{spec.sampling_weights!r}."
        )
    method, count = spec.replicate_method, len(names)
    fay = _fay_coefficient(some / weights[rows])
    notes: list[Note] = []
    if spec.replicate_scale is not None:
        scales, fay = np.ravel(spec.replicate_scale), None
        if len(scales) not in (1, count):
            raise OptionError(
                f"replicate_scale has {len(scales)} numbers, for {count} replicates. Give one, or "
                "one for each."
            )
    else:
        if method == "brr" and fay:
            notes.append(LooksLikeFay(fay))
        fay = (_USUAL_FAY if fay is None else fay) if method == "fay" else None
        scales = np.array([_scale_of(str(method), count, fay or 0.0)])
    scale = float(scales[0]) if len(scales) == 1 else None
    replicates = map(Replicate.of, names, columns, np.broadcast_to(scales, count).tolist())
    design = ReplicatedSample(tuple(replicates), np.arange(table.n_rows))
    return design, [Replicates(count, method, scale, fay), *notes]


def _scale_of(method: str, count: int, fay: float) -> float:
    """A method's multiplier, as in Wolter (2007) and, for "sdr", the Census Bureau's manuals."""
    return {
        "jk1": (count - 1) / count,
        "jk2": 1.0,
        "brr": 1 / count,
        "fay": 1 / (count * (1 - fay) ** 2),
        "sdr": 4 / count,
        "bootstrap": 1 / (count - 1),
    }[method]


def _fay_coefficient(factors: Floats) -> float | None:
    """Fay's replicates multiply half the weights by it, and the others by 2 less it.

    None if these do not. Calibration blurs the factors, which are then rounded to a twentieth.
    """
    changes = factors[abs(factors - 1) > 1e-3] - 1
    if not len(changes) or not 0.3 < np.mean(changes < 0) < 0.7:
        return None
    low, middle, high = 1 - np.quantile(abs(changes), [0.75, 0.5, 0.25])
    coefficient = round(float(middle), 3) if high - low < 1e-3 else round(20 * middle) / 20
    return coefficient + 0.0 if 0 <= coefficient < 1 else None
