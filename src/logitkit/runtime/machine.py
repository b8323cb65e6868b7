"""The cores and the memory that this process may use, which a container can limit."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _limits(controller: str, *files: str) -> list[str]:
    """A setting of this process's control group and of each that contains it, in version 1 or 2."""
    found = []
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            for folder in (Path(group), *Path(group).parents):
                paths = (_CGROUPS / controllers / folder.relative_to("/") / name for name in files)
                found += [path.read_text().split()[0] for path in paths if path.is_file()]
    return found


@cache
def _cores_in_quota() -> int | None:
    if not any(limit.isdigit() for limit in _limits("cpu", "cpu.max", "cpu.cfs_quota_us")):
        return None  # spares the tenth of a second that joblib takes to load
    from joblib import cpu_count

    return int(cpu_count())


def cores() -> int:
    """Those in the affinity mask, or fewer under a quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, _cores_in_quota() or allowed or 1)


def memory() -> int:
    """In bytes. psutil knows the machine's, and nothing of containers."""
    from psutil import virtual_memory

    limits = _limits("memory", "memory.max", "memory.limit_in_bytes")
    return min([int(virtual_memory().total), *map(int, filter(str.isdigit, limits))])
