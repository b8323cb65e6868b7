"""What a streamed fit says of the layout of its file."""

import numpy as np

import logitkit as lk


def test_a_streamed_file_tells_of_its_skipped_footer(tmp_path):
    rows = np.random.default_rng(0).integers(2, size=(40_000, 2))
    path = tmp_path / "rows.csv"
    np.savetxt(path, rows, "%d", ",", header="y,x", footer="\nSource: generated", comments="")
    summary = str(lk.fit("y ~ x", path, memory="1MB").summary())
    assert "partitions" in summary
    assert "under the table" in summary
