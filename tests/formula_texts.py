"""Random formulas, mostly grammatical, and a small generated table for them."""

import numpy as np
import pandas as pd

from logitkit.formula.functions import FUNCTIONS

COLUMNS = ["x", "x", "u", "u", "z", "w", "g", "g", "site", "m", "day", "note", "one", "`a b`", "y"]
CONSTANTS = [
    *("0", "1", "2", "3", "4", "5", "-1", "0.5", "101", "1e-320", "1e308", "1e999", "9" * 30),
    *("Inf", "-Inf", "TRUE", "FALSE", "None", "pi", "'a'", "'up'", "'cc'", "'center'", "''"),
    *("[]", "[1]", "c(1, 3)", "[0, 2, 5]", "[3, 3]", "[5, 1]", "[1, 1e999]", "['a', 'b', 'c']"),
    *("[['a'], ['b', 'c']]", "[[1, 2]]", "[None]", "[TRUE, FALSE]", "Treatment('b')", "'raise'"),
]
OPTIONS = {
    "bs": "df knots degree include_intercept lower_bound upper_bound extrapolation",
    "cr cc": "df knots constraints lower_bound upper_bound extrapolation cyclic",
    "ns": "df knots intercept Boundary.knots",
    "rcs": "parms knots",
    "poly": "degree raw",
    "s te": "k by cyclic period bs monotone",
    "bins woe": "min_share max_bins monotone edges special groups",
    "cut": "breaks labels right",
    "clip": "lower upper",
    "C factor as.factor relevel": "levels reference ref",
    "text": "min_df",
}
WITH_OPTIONS = {name: keys.split() for names, keys in OPTIONS.items() for name in names.split()}
CALLS = [*FUNCTIONS, *WITH_OPTIONS, *WITH_OPTIONS, "offset", "strata", "cluster", "Q", "np.log"]
OPERATORS = ["+", "-", "*", "/", "^", "%%", "//", ">", "<=", "==", "!=", "&", "|", "%in%"]
OUTCOMES = [*["y"] * 12, "g", "(x > 0)", "cbind(y, w)", "factor(w)", "y / w"]
STRAY_TEXT = [*"()[]{}~|.,:^*=`'\"\\-!% \n\0é", "||", "%in%", "0", "1", "by=", "::"]


def small_table(rows=48):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=rows), "u": rng.uniform(0.5, 8, rows)})
    data["y"], data["z"], data["w"] = rng.integers([0, 0, 1], [2, 2, 5], (rows, 3)).T
    data["g"], data["site"] = rng.choice(["a", "b", "c"], rows), np.arange(rows) % 6
    data["m"], data["one"], data["a b"] = data.u.mask(data.index % 9 == 0) ** 2, 1, data.x * data.z
    data["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(9000, size=rows), "h")
    return data.assign(note=[" ".join(rng.choice(["red", "big", "old"], 2)) for _ in range(rows)])


def call(random, depth):
    name = random.choice(CALLS)
    arguments = [expression(random, depth + 1) for _ in range(2 if name == "te" else 1)]
    for _ in range(random.choice([0, 1, 1, 2, 3] if name in WITH_OPTIONS else [0] * 9 + [1])):
        key = random.choice([None, *WITH_OPTIONS.get(name, ["df"])])
        value = random.choice(COLUMNS if key == "by" else CONSTANTS[: random.choice([6, 99])])
        arguments.append(value if key is None else f"{key}={value}")
    return f"{name}({', '.join(arguments)})"


def expression(random, depth):
    draw = random.random() * 0.6**depth
    if draw < 0.27:
        return random.choice(COLUMNS)
    if draw < 0.42:
        return call(random, depth)
    other = random.choice([random.choice(CONSTANTS), expression(random, depth + 1)])
    sign = random.choice(["", "", "", "-", "!"])
    return f"{sign}({expression(random, depth + 1)} {random.choice(OPERATORS)} {other})"


def term(random, depth=0):
    draw = random.random() * 0.8**depth
    if draw < 0.15:
        return random.choice([*COLUMNS, "0", "1", "."])
    if draw < 0.6:
        return call(random, 0)
    if draw < 0.7:
        return f"I({expression(random, 0)})"
    left, right = term(random, depth + 1), term(random, depth + 1)
    if draw < 0.87:
        return random.choice(["{}:{}", "{} * {}", "{}/{}", "({} + {})^2", "{} - {}"]).format(
            left, right
        )
    groups = random.choice(["site", "site", "g/z", "site:z", random.choice(COLUMNS), right])
    return f"({random.choice(['1', left, f'0 + {left}'])} {random.choice(['|', '||'])} {groups})"


def formula(random):
    """One in five has a slip of the keyboard."""
    outcome = random.choice(OUTCOMES) if random.random() < 0.95 else call(random, 0)
    text = f"{outcome} ~ {' + '.join(term(random) for _ in range(random.choice([1, 1, 2])))}"
    if random.random() < 0.8:
        return text
    at = random.randrange(len(text))
    return text[:at] + random.choice(["", *STRAY_TEXT]) + text[at + random.randrange(3) :]
