"""Race logitkit against its peers: python benchmarks/race.py [WORKLOAD[:ROWS[:COLUMNS]] ...]

All must come within a relative 1e-7 of the best objective found. A peer runs at the loosest
tolerance that gets it there; logitkit runs with its defaults. For a path or a cross-validation,
so do the peers. ROWS and COLUMNS scale the shape.
"""

import argparse
import multiprocessing
import os
import pickle
import signal
import tempfile
import time
import warnings
from contextlib import suppress
from functools import partial
from math import inf, nan
from pathlib import Path
from typing import NamedTuple

import outside
from contestants import logitkit, peers
from measure import duration, peak_bytes, seconds
from workloads import RECIPES, make

ACCURACY = 1e-7
TOLERANCES = [10 ** (-half / 2) for half in range(2, 25)]


class Result(NamedTuple):
    time: float
    objective: float
    memory: int
    tolerance: float


def _compete(contestant, path: Path, goal: float, best_time: float, pipe) -> None:
    """Runs in a process of its own, and reports before each fit so that it can be timed out."""
    warnings.simplefilter("ignore")
    work = pickle.loads(path.read_bytes())
    fit = contestant(work)
    helper = fit.process.pid if hasattr(fit, "process") else None
    pipe.send(helper)
    for tolerance in TOLERANCES:
        once = partial(fit, tolerance)
        pipe.send("fitting")
        start = time.perf_counter()
        answer = once()
        taken, objective = time.perf_counter() - start, work.objective(*answer)
        if tolerance < TOLERANCES[0] and objective > goal and taken > 1.2 * best_time + 0.2:
            return pipe.send(f"still short of the accuracy after {duration(taken)}")
        if objective <= goal:
            pipe.send("timing")
            median = seconds(once) if taken < 2 or goal == inf else taken
            pipe.send(Result(median, objective, peak_bytes(once, helper or "self"), tolerance))
            return None
    return pipe.send("never reached the accuracy")


def _run(
    contestant, path: Path, goal: float, patience: float | None, best_time: float = inf
) -> Result | str:
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process, helper = (
        context.Process(target=_compete, args=(contestant, path, goal, best_time, sender)),
        None,
    )
    process.start()
    sender.close()
    try:
        helper, message = receiver.recv(), receiver.recv()
        while message in ("fitting", "timing"):
            if message == "fitting" and not receiver.poll(patience):
                return f"stopped after {duration(patience)}"
            message = receiver.recv()
    except EOFError:
        message = "failed"
    finally:
        if helper:
            with suppress(ProcessLookupError):
                os.kill(helper, signal.SIGTERM)
        process.kill()
        process.join()
    return message


def race(name: str, rows: float, columns: float, seed: int) -> str:
    """Print each contestant's result, and return the workload's line of the summary."""
    work = make(name, rows, columns, seed)
    shape = f"{work.X.shape[0]:,} x {work.numeric.shape[1]:,}"
    print(f"\n{name}, {shape}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        work.folder, path = Path(folder), Path(folder, "workload")
        path.write_bytes(pickle.dumps(work))
        results = {"logitkit": _run(logitkit, path, inf, None)}
        ours = results["logitkit"]
        for peer, contestant in peers(work).items():
            times = [r.time for r in list(results.values())[1:] if isinstance(r, Result)]
            # A peer that is far behind the best so far cannot become the fastest.
            patience = (
                1.5 * min(times) + 1 if times else 4 * max(RECIPES[name].target, 10) * ours.time + 5
            )
            goal = ours.objective * (1 + ACCURACY) if work.task == "fit" else inf
            results[peer] = _run(contestant, path, goal, patience, min(times, default=inf))
    finished = {who: result for who, result in results.items() if isinstance(result, Result)}
    best = min(result.objective for result in finished.values())
    for who, result in results.items():
        if isinstance(result, Result):
            setting = (
                f"tol {result.tolerance:.0e}"
                if who != "logitkit" and work.task == "fit"
                else "defaults"
            )
            # Cross-validation ends at a penalty of its own choosing, so it has no gap to show.
            gap = nan if work.task == "cv" else result.objective / best - 1
            result = (
                f"{duration(result.time):>9}  gap {gap:7.1e}  "
                f"{result.memory / 1e6:7.1f} MB  {result.time / ours.time:6.1f}x  {setting}"
            )
        print(f"  {who:34}{result}", flush=True)
    del finished["logitkit"]
    if (ours.objective > best * (1 + ACCURACY) and work.task != "cv") or not finished:
        return f"| {name} | {shape} | {'logitkit missed the accuracy' if finished else 'no peer'} |"
    peer, fastest = min(finished.items(), key=lambda item: item[1].time)
    cells = [name, shape, peer, duration(fastest.time), duration(ours.time)]
    cells += [f"{fastest.time / ours.time:.1f}x", f"{RECIPES[name].target:g}x"]
    cells += [f"{fastest.memory / 1e6:.0f} MB", f"{ours.memory / 1e6:.0f} MB"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(RECIPES), help=", ".join(RECIPES))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for peer, found in ("glmnet (Rscript)", outside.RSCRIPT), ("adelie", outside.ADELIE_PYTHON):
        if not found:
            print(f"{peer} is not installed, so it is left out.")
    lines = []
    for workload in arguments.workloads:
        name, rows, columns, *_ = [*workload.split(":"), 1, 1]
        if name not in RECIPES:
            parser.error(f"there is no workload {name!r}")
        lines.append(race(name, float(rows), float(columns), arguments.seed))
    print("\n| Workload | Shape | Fastest peer | Its time | logitkit | Ratio | Target ", end="")
    print("| Its memory | logitkit's |", "|---" * 9 + "|", *lines, sep="\n")


if __name__ == "__main__":
    main()
