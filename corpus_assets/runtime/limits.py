"""A process may use the machine's cores and memory, or less under a cgroup or a Slurm job. These find the limits."""

import math
import os
from pathlib import Path

import loky
import psutil

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
_SLURM_MEMORY_UNIT = 2**20


def usable_cores() -> int:
    """Return the number of cores that this process may use."""
    # loky knows of the affinity mask and of a container's quota, but not of a quota further down, such as systemd's.
    limits = [loky.cpu_count(), _slurm_cores()]
    for folder in _cgroup_folders("cpu"):
        quota = _numbers(folder / "cpu.max") or _numbers(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
        if len(quota) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(filter(None, limits))


def usable_memory() -> int:
    """Return the bytes of memory that this process may use."""
    slurm = _variable("SLURM_MEM_PER_NODE") or _variable("SLURM_MEM_PER_CPU") * _slurm_cores()
    limits = [psutil.virtual_memory().total, slurm * _SLURM_MEMORY_UNIT]
    for folder in _cgroup_folders("memory"):
        limits += _numbers(folder / "memory.max", folder / "memory.high", folder / "memory.limit_in_bytes")
    return min(filter(None, limits))


def _slurm_cores() -> int:
    return _variable("SLURM_CPUS_PER_TASK") or _variable("SLURM_CPUS_ON_NODE")


def _variable(name: str) -> int:
    """Return an environment variable as an integer, or 0 if it holds none. To Slurm, 0 also means no limit."""
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def _cgroup_folders(controller: str) -> list[Path]:
    """Return the folders of this process's cgroup (v1 or v2) and of its ancestors, whose limits all apply."""
    folders = []
    for line in _text(OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            cgroup = Path(path.lstrip("/"))
            folders += [CGROUP_ROOT / controllers / group for group in (cgroup, *cgroup.parents)]
    return folders


def _numbers(*files: Path) -> list[int]:
    """Read the numbers in the files, leaving out `max` and `-1`, which mean no limit."""
    return [int(word) for file in files for word in _text(file).split() if word.isdecimal()]


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:  # another system, another cgroup version, or a group outside this container
        return ""
