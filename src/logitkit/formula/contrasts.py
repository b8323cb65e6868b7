"""Which factors of each term lose their reference level, so that no column is redundant."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from logitkit.formula.expressions import Variable
from logitkit.formula.terms import Term


def independent_pieces(
    terms: Sequence[Term], factors: set[Variable], intercept: bool
) -> Iterator[tuple[dict[Variable, bool], Term]]:
    """Code each term's factors so that it adds only what earlier terms do not span.

    A term spans one piece per subset of its factors, each factor reduced. A piece with a factor
    and the same piece without it are together that factor with every level. A piece
    says of each of its variables whether it is reduced.
    """
    spanned: set[frozenset[Variable]] = {frozenset()} if intercept else set()
    for term in terms:
        if len(term) == 1 and term[0] not in factors:
            if (alone := frozenset(term)) not in spanned:
                spanned.add(alone)
                yield {term[0]: False}, term
            continue
        numeric = frozenset(term) - factors
        categorical = [variable for variable in term if variable in factors]
        pieces: list[dict[Variable, bool]] = []
        for size in range(len(categorical) + 1):
            for subset in combinations(categorical, size):
                if (key := numeric.union(subset)) not in spanned:
                    spanned.add(key)
                    _absorb(pieces, dict.fromkeys(subset, True))
        for piece in pieces:
            used = (v for v in term if v in piece or v in numeric)
            yield {v: piece.get(v, False) for v in used}, term


def _absorb(pieces: list[dict[Variable, bool]], new: dict[Variable, bool]) -> None:
    for old in pieces:
        extra = [variable for variable in new if variable not in old]
        if len(extra) == 1 and new[extra[0]] and old.items() <= new.items():
            pieces.remove(old)
            return _absorb(pieces, {**new, extra[0]: False})
    return pieces.append(new)
