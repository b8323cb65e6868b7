"""A seeded sample of the combinations in crossing.py."""

import pytest
from crossing import cross


@pytest.mark.parametrize("seed", range(30))
def test_features_work_together_or_are_refused(seed):
    assert cross(seed, share=0.1)[1] == []
