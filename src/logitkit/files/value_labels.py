"""A column of codes that have value labels, as in the files of SPSS, Stata and SAS."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from logitkit.data.arrow import Categories
from logitkit.data.columns import Factor
from logitkit.data.labels import label_key
from logitkit.notes.labelled import PartlyLabelled

_MOST_QUOTED = 5


class LabelledCodes:
    """The codes that a column has, in their order, apart from those that count as `missing`."""

    def __init__(
        self, values: pl.Series, labels: Mapping[Any, str], missing: Sequence[float]
    ) -> None:
        self._values, self._labels = values, {c: t.strip() for c, t in labels.items() if t.strip()}
        found = values.drop_nulls().unique().sort().to_list()
        self._codes = [code for code in found if code not in ("", *missing)]
        self._labelled = [code for code in self._codes if code in self._labels]

    @property
    def are_categories(self) -> bool:
        """Whether most have a label. An age with a label for 99 alone is a number."""
        return self._values.dtype == pl.String or 2 * len(self._labelled) > len(self._codes)

    def factor(self) -> Factor:
        """A code without a label is its own, and codes that share one are told apart."""
        uses = Counter(map(label_key, self._labels.values()))

        def level(code: Any) -> str:
            if (label := self._labels.get(code)) is None:
                return _spelled(code)
            return label if uses[label_key(label)] == 1 else f"{label} ({_spelled(code)})"

        coded = Categories(tuple(self._codes), ordered=False).factor(self._values)
        return coded._replace(levels=tuple(map(level, self._codes)))

    def notes(self, name: str) -> list[PartlyLabelled]:
        """On a column that is read as numbers although some of its codes have labels."""
        if self.are_categories or not self._labelled:
            return []
        quoted = self._labelled[-_MOST_QUOTED:]
        return [PartlyLabelled(name, tuple((_spelled(c), self._labels[c]) for c in quoted))]


def _spelled(code: Any) -> str:
    return repr(code).removesuffix(".0") if isinstance(code, float) else str(code)
