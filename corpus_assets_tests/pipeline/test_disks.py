"""Builds by the real command on a disk that fills up or cannot be written, and two builds at once."""

import os
import resource
import shutil
import subprocess

import pytest

from corpus_assets.defs.instance import storage_failure
from corpus_assets.pipeline.release.output_folder import OutputFolder
from corpus_assets_tests.support.processes import running, wait_for
from corpus_assets_tests.support.project import CORPUS
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow
BUILD = ["build", "recipe.yaml", "--workers", "1"]
# A step that, when it meets the new input, fills the disk or waits, as the environment says.
STEP = """
import contextlib, os, pathlib, time

def step(texts):
    if "NEW" in texts.to_pylist():
        if "FILLER" in os.environ:
            with contextlib.suppress(OSError), open(os.environ["FILLER"], "wb", buffering=0) as filler:
                while True:
                    filler.write(bytes(100_000))
        if "GATE" in os.environ:
            (gate := pathlib.Path(os.environ["GATE"])).touch()
            while gate.exists():
                time.sleep(0.05)
    return texts
"""
# The folder `disk` moves to a small file system for one command, and what is then on it comes back.
ON_A_SMALL_DISK = """
mv disk before && mkdir disk after && mount -t tmpfs -o size=20m tmpfs disk && cp -a before/. disk || exit 99
FILLER=$PWD/disk/filler "$@"
status=$?
rm disk/filler && cp -a disk/. after && umount -l disk && rmdir disk && mv after disk && exit $status
"""
READ_ONLY = 'mount --bind disk disk && mount -o remount,bind,ro disk && exec "$@"'


@pytest.fixture
def mounting():
    """Gives the command that runs `corpus` through a script, whose mounts only it sees."""
    shell = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*shell, "true"], capture_output=True).returncode:
        pytest.skip("this system lets no process have mounts of its own")
    return lambda script: [*shell, script, "-", *CORPUS]


@pytest.fixture
def first(project):
    """A release in disk/out, whose source has grown since."""
    project.write("a/a.jsonl", documents(20))
    project.write("own_step.py", STEP)
    built = project.materialize(output="disk/out", partitions=1, clean={"custom": [{"map": "own_step:step"}]})
    project.write("a/new.jsonl", ["NEW"])
    return built


def assert_untouched_and_continued(project, first):
    assert project.latest().folder == first.folder
    subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=first.folder, check=True)
    second = project.materialize()
    assert second.manifest["lineage"] == [first.folder.name] and len(second.kept) == len(first.kept) + 1


def test_a_disk_that_fills_up_under_the_output_and_dagster(project, first, mounting):
    project.environment["DAGSTER_HOME"] = str(project.folder / "disk/dagster")
    shown = project.command(*BUILD, program=mounting(ON_A_SMALL_DISK), expect=2).stderr
    assert "the disk is full" in shown.splitlines()[-1] and "Traceback" not in shown, shown
    assert_untouched_and_continued(project, first)


def test_latest_stays_if_there_is_no_room_for_the_last_write(project):
    output, limits = OutputFolder(project.configure()), resource.getrlimit(resource.RLIMIT_FSIZE)
    project.write("out/releases/new/README.md", "")
    output.latest.symlink_to("releases/old")
    with pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        try:
            output.point_to("new", {})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.readlink(output.latest) == "releases/old"


def test_a_read_only_output(project, first, mounting):
    shown = project.command(*BUILD, program=mounting(READ_ONLY), expect=2).stderr
    assert "disk/out: it cannot be written (Read-only file system)" in shown and "Traceback" not in shown, shown
    assert_untouched_and_continued(project, first)


def test_a_second_build_waits_for_the_first_and_finds_its_release(project, first):
    gate = project.folder / "gate"
    options = {"cwd": project.folder, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with running([*CORPUS, *BUILD], env=project.environment | {"GATE": str(gate)}, **options) as one:
        wait_for(gate.exists)
        with running([*CORPUS, *BUILD], env=project.environment, **options) as other:
            assert any(line.startswith("Waiting for the other build that holds") for line in other.stderr)
            assert project.latest().folder == first.folder
            gate.unlink()
            paths = {build.communicate(timeout=120)[0].splitlines()[-1] for build in (one, other)}
            assert (one.returncode, other.returncode) == (0, 0)
    assert paths == {str(project.latest().folder)} and len(os.listdir(first.folder.parent)) == 2


def test_looking_for_a_full_disk_ends_although_errors_cause_each_other():
    error, wrapper = ValueError(), RuntimeError()
    error.__context__, wrapper.__cause__ = wrapper, error
    assert storage_failure(error) is None
