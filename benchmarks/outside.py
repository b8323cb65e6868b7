"""Peers that need an environment of their own: R's glmnet, and adelie, which needs NumPy 1.

Each loads the workload from files of doubles before the clock starts, and then fits on request.
"""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
from scipy import sparse
from workloads import Workload

HERE = Path(__file__).resolve().parent
_TOOLS = HERE.parent / ".venv-adelie" / ("Scripts" if os.name == "nt" else "bin")
ADELIE_PYTHON = os.environ.get("ADELIE_PYTHON") or shutil.which("python", path=_TOOLS)
RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


class Outside:
    """A `fit(tolerance)` in another process, along a path of `steps` penalties."""

    def __init__(self, command: list[str], steps: int, work: Workload) -> None:
        self._folder, self._columns = work.folder, work.numeric.shape[1]
        X, (rows, columns) = work.numeric, work.numeric.shape
        lambdas = 1 / (rows * work.path(steps))
        arrays = {"y": work.y, "lambdas": lambdas, "groups": work.groups}
        if sparse.issparse(X):
            X = X.tocsc()
            arrays |= {"X": X.data, "indices": X.indices, "indptr": X.indptr}
        else:
            arrays["X"] = X.T
        for name, values in arrays.items():
            np.asarray(values, np.float64).tofile(self._folder / name)
        (self._folder / "job").write_text(
            f"{rows} {columns} {work.task} {work.l1_ratio} {0 if work.positive else '-Inf'}\n"
        )
        command = [*command, self._folder]
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self._wait()

    def _wait(self) -> None:
        if not self.process.stdout.readline():
            raise RuntimeError("the peer has stopped")

    def __call__(self, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        print(tolerance, file=self.process.stdin, flush=True)
        self._wait()
        answer = np.fromfile(self._folder / "answer")
        outputs = len(answer) // (self._columns + 1)
        return answer[outputs:].reshape(outputs, -1), answer[:outputs]


def glmnet(steps: int, work: Workload) -> Outside:
    return Outside([RSCRIPT, HERE / "external" / "glmnet_peer.R"], steps, work)


def adelie(steps: int, work: Workload) -> Outside:
    return Outside([ADELIE_PYTHON, HERE / "external" / "adelie_peer.py"], steps, work)
