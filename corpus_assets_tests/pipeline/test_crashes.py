"""Set CORPUS_TEST_KILLS for more kills than the few that run by default."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.processes import alive, free_port, listening, running, wait_for
from corpus_assets_tests.support.project import CORPUS, Project
from corpus_assets_tests.support.text import documents, edited

pytestmark = pytest.mark.slow
BUILD = [*CORPUS, "build", "recipe.yaml", "--workers", "2"]
STAGES = [
    "Checksumming",
    "Cleaning",
    "Searching",
    "Shingling",
    "Verifying c",
    "Tokenizing",
    "Sorting",
    "Writing m",
    "Writing p",
    "Verifying:",
]
STALLING_STEP = """
import ctypes, os, pathlib

def stall(texts):
    mark = pathlib.Path(__file__).with_name("stalled")
    if "STALL" in texts.to_pylist() and not mark.exists():
        mark.write_text(str(os.getpid()))
        ctypes.PyDLL(None).sleep(300)  # holds the interpreter, as a runaway regular expression does
    return texts
"""
FAILING_TASK = """
import sys, time
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.runner import Runner
from corpus_assets.runtime.workers import open_workers

given, returned = map(int, sys.argv[1:])

def work(number, _):
    time.sleep(0 if returned else 0.1)
    return bytes(returned) if number != 6 else 1 / 0

for _ in range(5):
    try:
        with open_workers(workers=2, fork=True) as workers:
            Runner(workers, Observer()).run("Working", work, [(number, bytes(given)) for number in range(40)])
    except ZeroDivisionError:
        print("failed")
"""
GROWING_WORKER = """
import os, sys, time
from corpus_assets.runtime.processes import prepare_for_imports
prepare_for_imports()
from corpus_assets.runtime.workers import open_workers

def grow(size):
    sys.held = b"x" * size
    time.sleep(1.1 if size else 0)
    return os.getpid()

with open_workers(workers=1, fork=True) as workers:
    print(len({workers.executor.submit(grow, size).result() for size in (0, 400_000_000, 0)}))
"""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, tokenizer_file):
    """A project with one release and new input, and the checksums of its first and second builds."""
    project = Project(tmp_path_factory.mktemp("undisturbed"), tokenizer_file)
    related_sources(project, count=3000)
    project.build(outputs=[{"format": "megatron", "shards": 8, "append": True}])
    texts = documents(2000, 77)
    project.write("web/new.jsonl", texts + [edited(text, 1) for text in texts[:100]])
    project.write("code/0.jsonl", (project.folder / "code/0.jsonl").read_text().split("\n", 3)[3])
    shutil.copytree(project.folder / "out", project.folder / "before", symlinks=True)
    return project, [project.build(output="fresh").sums, project.build(output="out").sums]


@pytest.mark.parametrize("seed", range(int(os.environ.get("CORPUS_TEST_KILLS", 2))))
def test_a_killed_build_resumes_to_the_same_bytes(undisturbed, seed):
    (project, expected), rng, refreshing = undisturbed, random.Random(seed), seed % 2
    stages = [*STAGES, "Linking"] if refreshing else STAGES
    shutil.rmtree(project.folder / "out")
    if refreshing:
        shutil.copytree(project.folder / "before", project.folder / "out", symlinks=True)
    with running(BUILD, cwd=project.folder, env=project.environment, stderr=subprocess.PIPE, text=True) as build:
        # The moment is counted from the end of a stage, so that kills reach every stage on any machine.
        assert any(line.startswith(stages[(seed // 2 * 3 - refreshing) % len(stages)]) for line in build.stderr)
        time.sleep(rng.random() ** 2 * 0.4)
        workers = build.children(recursive=True)
        build.kill()
        wait_for(lambda: not any(map(alive, workers)), 10)
    if refreshing or (project.folder / "out/latest").exists():
        subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=project.folder / "out/latest", check=True)
    project.command(*BUILD[3:])
    assert project.latest().sums == expected[refreshing]
    with project.instance() as instance:
        assert all(run.is_finished for run in instance.get_runs())


@pytest.fixture
def stalling(project):
    """A build that stalls once, in the last and smallest piece, and says in which process."""
    related_sources(project)
    project.write("web/z.jsonl", ["STALL"])
    project.write("stalling.py", STALLING_STEP)
    mark = project.write("stalled", "")
    expected = project.build(output="undisturbed", clean={"custom": [{"map": "stalling:stall"}]}).sums
    mark.unlink()
    project.configure(output="out")
    return expected, lambda: int(wait_for(lambda: mark.exists() and mark.read_text()))


def test_a_dead_worker_is_a_message_and_finished_pieces_are_kept(project, stalling):
    expected, stalled_process = stalling
    with running(
        [*BUILD[:-1], 1], cwd=project.folder, env=project.environment, stderr=subprocess.PIPE, text=True
    ) as build:
        worker = psutil.Process(stalled_process())
        worker.kill()
        assert "Error: a worker died while cleaning" in build.communicate(timeout=120)[1] and build.returncode == 2
        wait_for(lambda: not alive(worker), 10)
    built = project.materialize()
    assert built.sums == expected and built.processed("cleaned_text") == 1


def test_ctrl_c_stops_a_build_and_its_workers(project, stalling):
    as_in_a_terminal = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), "process_group": 0}
    with running(
        BUILD, cwd=project.folder, env=project.environment, stderr=subprocess.PIPE, text=True, **as_in_a_terminal
    ) as build:
        stalling[1]()
        time.sleep(8)
        workers = build.children(recursive=True)
        os.killpg(build.pid, signal.SIGINT)
        assert "Traceback" not in build.communicate(timeout=60)[1] and build.returncode == 130
        assert not any(map(alive, workers))


@pytest.mark.parametrize(("given", "returned"), [(0, 8_000_000), (100_000, 0)], ids=["large results", "large tasks"])
def test_a_failed_task_ends_the_others_quietly(given, returned):
    command = [sys.executable, "-c", FAILING_TASK, given, returned]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as program:
        assert program.communicate(timeout=120) == ("failed\n" * 5, "")


def test_a_worker_that_grows_is_not_replaced():
    done = subprocess.run([sys.executable, "-c", GROWING_WORKER], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("1\n", "")


@pytest.mark.parametrize("redirection", ["2>&1 | true", "2>/dev/full"], ids=["closed pipe", "full log"])
def test_a_build_that_cannot_show_progress_ends_and_resumes(project, redirection):
    related_sources(project)
    expected = project.build(output="undisturbed").sums
    project.configure(output="out")
    command = ["bash", "-o", "pipefail", "-c", f'"$@" {redirection}', "-", *BUILD]
    with running(command, cwd=project.folder, env=project.environment) as build:
        assert build.wait(120) != 0
    with project.instance() as instance:
        assert all(run.is_finished for run in instance.get_runs())
    assert project.materialize().sums == expected


def test_a_write_that_fails_for_lack_of_room_is_a_message(project):
    related_sources(project, count=6000)
    expected = project.materialize(output="undisturbed", outputs=[{"format": "flat", "dtype": "int32"}]).sums
    project.configure(output="out")
    limited = ["bash", "-c", 'ulimit -f 6000; exec "$@"', "-", *CORPUS]
    assert "the disk is full" in project.command("build", "recipe.yaml", program=limited, expect=2).stderr
    assert not (project.folder / "out/latest").exists()
    built = project.materialize()
    assert built.sums == expected and built.processed("document_tokens") == 0


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_bytes(project, stalling):
    expected, stalled_process = stalling
    port = free_port()
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, "--nthreads", 2, "--no-nanny", *local]
    with running([*dask, "scheduler", "--port", port, *local]), running(worker) as one, running(worker) as other:
        wait_for(lambda: listening(port))
        with running(
            [*CORPUS, "build", "recipe.yaml", "--cluster", address], cwd=project.folder, env=project.environment
        ) as build:
            {one.pid: one, other.pid: other}[stalled_process()].kill()
            assert build.wait(300) == 0
    assert project.latest().sums == expected
