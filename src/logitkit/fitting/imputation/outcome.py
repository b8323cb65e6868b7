"""The model of the outcome within the imputation, which weighs the values that are proposed."""

from collections.abc import Mapping

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, row_place
from logitkit.data.faults import Faults
from logitkit.families import FAMILIES
from logitkit.fitting.encoding import Encoder
from logitkit.fitting.imputation.covariates import require_small, standardise
from logitkit.fitting.imputation.posterior import Posterior, weak_prior
from logitkit.fitting.model_frame import ModelFrame
from logitkit.formula.design import term_name
from logitkit.formula.learning import learn_design
from logitkit.inference.response import as_given


class OutcomeModel:
    """The formula's terms, on columns whose gaps are being filled."""

    def __init__(
        self,
        encoding: Encoder,
        frame: ModelFrame,
        columns: Mapping[str, Column],
    ) -> None:
        """`columns` is a first completion, from which knots and the like are learned."""
        self._labels, self._offset, self._columns = frame.labels, frame.offset, columns
        likelihood = encoding.family.likelihood(len(frame.classes), encoding.spec.link)
        if encoding.spec.nonparallel:  # slopes that differ by threshold are within this one's reach
            likelihood = FAMILIES["multinomial"].likelihood(len(frame.classes), "logit")
        self._design, source = learn_design(
            encoding.formula.terms, columns, len(frame), frame.place
        )
        widths = {term_name(term): len(at) for term, at in self._design.term_columns().items()}
        require_small(len(frame), widths)
        self._values = np.array(as_given(source).dense(np.float64), order="C")
        indicators = ((self._values == 0) | (self._values == 1)).all(1)
        self._centre, self._scale = standardise(self._values)
        self._posterior = Posterior(likelihood, frame.labels, weak_prior(self._values, indicators))
        self._parts = {name: self._design.involving([name]) for name in self._design.inputs}

    def draw(self, generator: np.random.Generator) -> None:
        """New parameters, given the present completion."""
        self._coef, self._cuts = self._posterior.draw(
            self._values, self._labels, generator, self._offset
        )

    def residuals(self) -> Floats:
        """(classes but the first, rows): whether each row has the class, less its probability."""
        eta = self._coef @ self._values + (0.0 if self._offset is None else self._offset)
        chances = self._posterior.likelihood.probabilities(eta, self._cuts)
        return np.asarray((self._labels == np.arange(len(chances))[:, None]) - chances)[1:]

    def encode(
        self, name: str, rows: Integers, donors: Integers, origins: Mapping[str, Integers]
    ) -> Floats:
        """(columns, candidates, rows): what depends on one input, had the rows the donors' values.

        `origins` gives the row whose value each row has in any other incomplete input. A candidate
        for which a term is not defined, such as log(a - b), gets NaN.
        """
        part, places = self._parts[name]
        inputs = {name: self._columns[name].take(donors.ravel())}
        for other in part.inputs.keys() - {name}:
            present = origins[other][rows] if other in origins else rows
            inputs[other] = self._columns[other].take(np.tile(present, len(donors)))
        faults = Faults(donors.size, row_place, strict=False)
        values = part.evaluate(inputs, faults)
        if (sound := faults.sound_rows()) is None:
            encoded = as_given(part.assemble(values, donors.size), False).dense(np.float64)
        else:
            inputs = {each: column.take(sound) for each, column in inputs.items()}
            encoded = np.full((len(places), donors.size), np.nan)
            source = part.encode(inputs, len(sound), row_place)
            encoded[:, sound] = as_given(source, False).dense(np.float64)
        encoded = (encoded - self._centre[1 + places]) / self._scale[1 + places]
        return np.reshape(encoded, (len(places), *donors.shape))

    def likelihoods(self, name: str, rows: Integers, encoded: Floats) -> Floats:
        """(candidates, rows): the probability of each row's outcome."""
        places, others = 1 + self._parts[name][1], self._coef.copy()
        others[:, places] = 0.0
        rest = others @ self._values[:, rows] + (
            0.0 if self._offset is None else self._offset[rows]
        )
        eta = np.tensordot(self._coef[:, places], encoded, 1) + rest[:, None]
        chances = self._posterior.likelihood.probabilities(eta.reshape(len(eta), -1), self._cuts)
        chances = chances.reshape(-1, *eta.shape[1:])[self._labels[rows], :, np.arange(len(rows))].T
        return np.asarray(np.fmax(chances + 1e-150, 0.0))

    def set_rows(self, name: str, rows: Integers, encoded: Floats) -> None:
        """Take the chosen candidates' (columns, rows)."""
        self._values[np.ix_(1 + self._parts[name][1], rows)] = encoded
