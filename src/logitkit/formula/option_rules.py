"""What the options of a formula's functions may be, so that a bad one is refused by name."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from logitkit.errors import FormulaError, listing


class Options(NamedTuple):
    """A call's arguments after the first, which are constants."""

    given: list[Any]
    named: dict[str, Any]


class Rule(NamedTuple):
    """A test of an option's value, and the words for what passes it."""

    wanted: str
    holds: Callable[[Any], bool]


Rules = Mapping[str, Rule]
"""A function's options, in the order in which they can be given without their names."""


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def are_numbers(value: Any) -> bool:
    """Whether it is a list of finite numbers."""
    return isinstance(value, list) and all(map(_is_number, value))


def whole(least: int, most: int) -> Rule:
    """For a count."""
    return Rule(
        f"a whole number from {least} to {most}", lambda v: type(v) is int and least <= v <= most
    )


def one_of(*choices: Any) -> Rule:
    """For a choice."""
    return Rule(f"one of {listing(choices)}", lambda v: v in choices)


ANYTHING = Rule("", lambda v: True)
TRUTH = Rule("True or False", lambda v: v in (True, False))
NUMBER = Rule("a number", _is_number)
NUMBERS = Rule("a list of numbers", lambda v: are_numbers(v) or _is_number(v))
ENDS = Rule("a list of two numbers", lambda v: are_numbers(v) and len(v) == 2)
LEVEL = Rule("one level", lambda v: not isinstance(v, list))
LEVELS = Rule("a list of levels", lambda v: isinstance(v, list) and all(map(LEVEL.holds, v)))


def by_name(function: str, options: Options, rules: Rules) -> dict[str, Any]:
    """The options, each under its name. None is as good as leaving one out."""
    if len(options.given) > len(rules):
        raise FormulaError(f"{function}() takes a column and the options {listing(rules)}.")
    named = dict(zip(rules, options.given, strict=False))
    for name, value in options.named.items():
        if name not in rules:
            raise FormulaError(f"{function}() has no option {name!r}. It takes {listing(rules)}.")
        if name in named:
            raise FormulaError(f"{function}() is given {name} twice: by its place, and by name.")
        named[name] = value
    return {name: value for name, value in named.items() if value is not None}


def require_rules(function: str, spelling: str, options: Options, rules: Rules) -> None:
    """Refuse a call that has an option which breaks its rule."""
    for name, value in by_name(function, options, rules).items():
        if not rules[name].holds(value):
            raise FormulaError(f"In {spelling}, {name} must be {rules[name].wanted}.")
