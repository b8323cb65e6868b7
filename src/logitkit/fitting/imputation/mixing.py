"""How many sweeps it takes a chain to forget one imputation before it gives the next."""

from collections.abc import Mapping, Sequence
from math import ceil, log

import numpy as np

from logitkit.arrays import Integers
from logitkit.fitting.imputation.column_models import N_DONORS
from logitkit.fitting.imputation.covariates import Covariates
from logitkit.formula.terms import Term

_MEMORY = 0.1  # the most that one imputation should be correlated with the one before
_MOST_SWEEPS = 30


class Mixing:
    """An estimate of how quickly a chain forgets. A sweep keeps some of the past in three ways.

    The models are fitted to the last imputation, by about the share of it that is imputed (Schafer
    1997, section 3.3). A gap may keep its value. Related columns that are missing together hold
    each other in place, by their squared partial correlation.
    """

    def __init__(
        self,
        covariates: Covariates,
        gaps: Mapping[str, Integers],
        terms: Sequence[Term],
        labels: Integers,
    ) -> None:
        absent = np.zeros((len(gaps), len(labels)), bool)
        for mask, rows in zip(absent, gaps.values(), strict=True):
            mask[rows] = True
        # Most of the information can lie in a rare class.
        sizes, self._share = np.bincount(labels) + 2, 0.0
        for term in terms:
            used = [any(name in variable.columns for variable in term) for name in gaps]
            self._share = max(self._share, (np.bincount(labels, absent[used].any(0)) / sizes).max())
        spans = [covariates.spans[name] for name in gaps]
        owners = np.arange(len(gaps)).repeat([span.stop - span.start for span in spans])
        together = np.array([absent[:, rows].mean(1) for rows in gaps.values()]) - np.eye(len(gaps))
        self._together = together[np.ix_(owners, owners)]
        self._covariates, self._places = covariates, np.r_[*spans].astype(np.intp)

    def sweeps(self) -> int:
        """How many are needed between two imputations, by the correlations as they are now."""
        size = self._covariates.n_plain
        gram = self._covariates.gram[:size, :size]
        precision = np.linalg.inv(gram + np.eye(len(gram)))[np.ix_(self._places, self._places)]
        squared = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
        coupling = min((squared * self._together).sum(1).max(initial=0.0), 1.0)
        kept = 1 - (1 - self._share) * (1 - 1 / (N_DONORS + 1)) * (1 - coupling)
        return min(ceil(log(_MEMORY) / log(min(kept, 0.99))), _MOST_SWEEPS)
