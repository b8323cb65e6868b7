"""Arguments in the forms that users pass them, and where warnings point."""

import numpy as np
import pandas as pd
import pytest
from surveys import survey

import logitkit as lk

DATA = survey("binary")
SEPARATED = pd.DataFrame({"x": range(8), "y": [0] * 4 + [1] * 4})


@pytest.mark.parametrize(
    "call",
    [
        lambda: lk.fit("y ~ x", SEPARATED),
        lambda: lk.fit("y ~ 1", SEPARATED).update(". ~ . + x"),
        lambda: lk.LogisticRegression(C=np.inf).fit(SEPARATED[["x"]], SEPARATED.y),
        lambda: lk.LogisticRegression(max_iter=1).path(SEPARATED[["x"]], SEPARATED.y, [1e3]),
        lambda: lk.LogisticRegression().fit(SEPARATED[["x"]], SEPARATED.y).score([[1]], [0]),
    ],
)
def test_a_warning_points_at_the_users_line(call):
    with pytest.warns(UserWarning) as raised:  # noqa: PT030
        call()
    assert {each.filename for each in raised} == {__file__}
