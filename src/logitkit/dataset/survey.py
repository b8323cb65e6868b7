"""How a survey drew its sample, for the rows that a fit uses.

A design describes the whole sample. Leaving rows out, by `take`, therefore makes a domain: the
other rows still count as sampled, and add nothing to the scores.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError


@dataclass(frozen=True)
class StratifiedSample:
    """Primary units that were drawn within strata. They are the clusters, or else the rows."""

    strata: Integers
    """Each row's stratum."""
    sizes: Integers
    """How many units each stratum has in the whole sample."""
    fractions: Floats
    """The share of each stratum's population that they are; 0 without a correction."""

    def take(self, rows: Integers) -> "StratifiedSample":
        """The same design, for chosen rows."""
        return replace(self, strata=self.strata[rows])


class Replicate(NamedTuple):
    """A column of replicate weights. It is not copied, as there may be hundreds."""

    name: str
    column: Floats
    scale: float
    """What multiplies its squared deviation from the full sample's estimate."""
    checksum: float

    @classmethod
    def of(cls, name: str, column: Floats, scale: float) -> "Replicate":
        """With the checksum of the column as it is now."""
        return cls(name, column, scale, float(np.nansum(column)))


@dataclass(frozen=True)
class ReplicatedSample:
    """A sample whose design is given as replicate weights."""

    replicates: tuple[Replicate, ...]
    rows: Integers
    """The place in those columns of each row that is used."""

    def take(self, rows: Integers) -> "ReplicatedSample":
        """The same design, for chosen rows."""
        return replace(self, rows=self.rows[rows])

    def weights(self, replicate: Replicate) -> Floats:
        """Those of the rows that are used."""
        if float(np.nansum(replicate.column)) != replicate.checksum:
            raise DataError(
                f"The replicate weights in {replicate.name!r} have changed since the fit. Fit it "
                "again."
            )
        return np.asarray(replicate.column[self.rows], np.float64)


SurveyDesign = StratifiedSample | ReplicatedSample
