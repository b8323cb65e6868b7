"""What to write in place of a function that formulas lack."""

from collections.abc import Iterable

from logitkit.errors import listing

_AS_COLUMN = "Add the result to the table as a column."
_ADVICE = {
    "ordered as.ordered": "Write factor(x, levels=c(...)), or as.numeric(x) for a trend.",
    "as.character str fct as_factor catg scored Categorical": "Write factor(x).",
    "fct_relevel Treatment": "Write relevel(x, ref='a').",
    "as.integer as.double int float asis": "Write as.numeric(x), or floor(x) to round down.",
    "as.logical bool": "Write a comparison, such as (x != 0).",
    "ifelse if_else np.where where case_when": (
        "Multiply by a comparison, as in I((x > 5) * x), or use cut(x, c(...))."
    ),
    "pmin pmax np.minimum np.maximum np.clip min max": "Write clip(x, low, high).",
    "cut2 qcut pd.cut pd.qcut ntile findInterval quantile": "Write cut(x, c(...)), or bins(x).",
    "pol polym": "Write poly(x, 2).",
    "lsp lspline": "Write bs(x, degree=1, knots=c(...)).",
    "nsk naturalSpline": "Write ns(x, df=4).",
    "pspline lo loess gam fp ps pb": "Write s(x), whose smoothness the data choose.",
    "ti t2": "Write te(x, z).",
    "interaction paste paste0": "Write a:b, or a * b with the main effects.",
    "standardize standardise zscore std rescale sd": "Write scale(x).",
    "mean centre": "For a column less its mean, write center(x).",
    "ln": "Write log(x).",
    "ceiling": "Write ceil(x).",
    "round trunc": "Write floor(x), or floor(x + 0.5) for the nearest whole number.",
    "sign": "Write I((x > 0) - (x < 0)).",
    "logit qlogis": "Write log(p / (1 - p)).",
    "pow np.power np.square": "Write I(x^2).",
    "is.na isna isnull np.isnan": "Write is_missing(x).",
    "Surv": "For matched sets, write case ~ x + strata(set).",
    "strat": "Write strata(set) for matched sets. A survey's are the keyword sampling_strata.",
    "frailty Error re": "Write a random term, such as (1 | g).",
    "weights": "Give the column to the keyword weights.",
    "cbind": "It can only be the whole outcome, as in cbind(events, others) ~ x.",
    "offset strata cluster": "It has to be a term of its own.",
    "lag lead diff rank cumsum": _AS_COLUMN,
}


def nearest_function(name: str, known: Iterable[str]) -> str:
    """The sentences that follow the refusal of a function."""
    from difflib import get_close_matches

    known = sorted(known)
    advice = next((text for names, text in _ADVICE.items() if name in names.split()), None)
    if advice is None:
        close = get_close_matches(name.casefold().removeprefix("np."), known, n=1, cutoff=0.7)
        advice = f"Did you mean {close[0]}()?" if close else _AS_COLUMN
    return f"{advice} A formula can call {listing(known, 60)}."
