"""A model's variables in order of importance, as plain data that a model file can hold."""

from typing import Annotated

from msgspec import Meta, Struct


class Ranking(Struct, frozen=True, forbid_unknown_fields=True):
    """The variables, the most important first."""

    variables: tuple[str, ...]
    losses: tuple[Annotated[float, Meta(ge=0, le=1e6)], ...]
    """How far the mean log loss would rise without each, beyond what chance gives."""
    stand_ins: tuple[Annotated[tuple[str, ...], Meta(min_length=2)], ...]
    """Groups of variables that carry much the same information."""

    def __post_init__(self) -> None:
        grouped = {name for group in self.stand_ins for name in group}
        if len(self.losses) != len(self.variables) or not grouped <= {*self.variables}:
            raise ValueError("The ranking's losses and stand-ins must be those of its variables")

    @property
    def shares(self) -> dict[str, float]:
        """Each variable's part of the total. All are 0 if none does better than chance."""
        total = sum(self.losses) or 1.0
        return {name: loss / total for name, loss in zip(self.variables, self.losses, strict=True)}

    def stand_ins_of(self, name: str) -> list[str]:
        """The other variables of its group."""
        return [each for group in self.stand_ins if name in group for each in group if each != name]
