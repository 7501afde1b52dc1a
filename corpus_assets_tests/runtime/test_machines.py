"""Machines that are no plain workstation: limits, clusters, and full, read-only or lockless file systems."""

import errno
import fcntl
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import loky
import psutil
import pytest

from corpus_assets.errors import CorpusError
from corpus_assets.kernels import compiler
from corpus_assets.runtime import limits, runner
from corpus_assets.runtime.lock import locked
from corpus_assets.runtime.memory import plan_workers
from corpus_assets.runtime.workers import open_workers
from corpus_assets_tests.support.processes import wait_for
from corpus_assets_tests.support.project import Messages

GB = 10**9


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """64 cores and 512 GB, with the cgroup files and the variables that a test gives."""
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(loky, "cpu_count", lambda: 64)  # it would read the real cgroup
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=512 * GB))
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)

    def limit(settings):
        for name, value in settings.items():
            if name.startswith("SLURM_"):
                monkeypatch.setenv(name, str(value))
            else:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(f"{value}\n")

    return limit


@pytest.mark.parametrize(
    ("settings", "workers"),
    [
        ({}, 64),
        ({"own": "0::/", "memory.max": "max", "cpu.max": "max 100000"}, 64),
        ({"own": "0::/", "memory.max": 4 * GB}, 5),
        ({"own": "0::/job/step", "job/memory.max": 4 * GB, "job/step/memory.max": "max"}, 5),
        ({"own": "0::/job/step", "job/step/memory.high": 2 * GB, "other/memory.max": GB}, 2),
        ({"own": "0::/job/step", "job/cpu.max": "250000 100000"}, 3),
        ({"own": "4:memory:/docker/unseen\n0::/", "memory/memory.limit_in_bytes": 4 * GB}, 5),
        ({"own": "2:cpu,cpuacct:/a", "cpu,cpuacct/a/cpu.cfs_quota_us": 700, "cpu,cpuacct/a/cpu.cfs_period_us": 100}, 7),
        ({"own": "2:cpu:/", "cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 64),
        ({"SLURM_CPUS_ON_NODE": 16, "SLURM_MEM_PER_NODE": 0}, 16),
        ({"SLURM_CPUS_ON_NODE": 16, "SLURM_CPUS_PER_TASK": 4}, 4),
        ({"SLURM_CPUS_ON_NODE": 16, "SLURM_MEM_PER_NODE": 4000}, 5),
        ({"SLURM_CPUS_ON_NODE": 16, "SLURM_MEM_PER_CPU": 250}, 5),
    ],
)
def test_the_workers_fit_the_limits(machine, settings, workers):
    machine(settings)
    assert plan_workers(None, None)[0] == workers


def test_a_recipes_memory_is_cut_to_the_limit(machine):
    count, within = plan_workers(4 * GB, None)
    machine({"own": "0::/", "memory.max": 4 * GB})
    cut_count, cut = plan_workers(100 * GB, None)
    assert (cut_count, cut.batch_bytes, cut.run_bytes) == (count, within.batch_bytes, within.run_bytes)
    assert cut.page_cache_bytes < GB < within.page_cache_bytes


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity masks")
def test_the_workers_fit_the_affinity_mask():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert plan_workers(None, None)[0] == 1
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.slow
def test_kernels_run_where_no_folder_can_cache_them(tmp_path):
    shutil.copy(compiler.__file__, tmp_path / "compiler.py")
    (tmp_path / "program.py").write_text("from compiler import kernel\nprint(kernel(lambda x: x + 1)(1))")
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # not even root can make a folder in a file
    environment = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    done = subprocess.run([sys.executable, tmp_path / "program.py"], env=environment, capture_output=True, text=True)
    assert done.stdout == "2\n" and "set NUMBA_CACHE_DIR" in done.stderr, done.stderr


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_is_refused(tmp_path, monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(CorpusError, match="its file system has no locks"), locked([tmp_path], print):
        pass


@pytest.mark.slow
def test_a_cluster_without_workers_or_scheduler_is_reported(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(runner, "_POLL_SECONDS", 0.1)
    monkeypatch.setattr("corpus_assets.runtime.workers._CONNECT_SECONDS", 2)
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **options) as cluster, open_workers(cluster=cluster.scheduler_address) as workers:
        messages = Messages()
        run = runner.Runner(workers, messages).run
        messages.warn = lambda message: (messages.inform(message), cluster.scale(1))
        assert run("Adding", sum, [([1, 2],)]) == [3] and "has no workers; waiting" in messages.heard[0]

        cluster.scale(0)
        wait_for(lambda: not workers.any_alive())
        messages.warn = messages.inform
        with monkeypatch.context() as patch, pytest.raises(CorpusError, match="had no worker for .* start some"):
            patch.setattr(runner, "_CLUSTER_PATIENCE", 0.2)
            run("Adding", sum, [([1, 2],)])

        messages.warn = lambda _: cluster.close()
        for _ in range(2):  # while a task waits, and before one is given
            with pytest.raises(CorpusError, match="the scheduler was lost"):
                run("Adding", sum, [([1, 2],)])
