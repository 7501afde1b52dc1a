import shutil
from pathlib import Path

import pytest

from corpus_assets.demo import KINDS
from corpus_assets_tests.support.built import Built
from corpus_assets_tests.support.corpora import related_sources

pytestmark = pytest.mark.slow


def test_the_worker_count_changes_no_byte(project):
    related_sources(project)
    done = project.command("build", "recipe.yaml", "--workers", 1)
    first = Built(Path(done.stdout.splitlines()[-1]))
    assert all(line in done.stdout for line in ["Documents in", "removed: near_duplicate", "Tokens in validation"])
    shutil.rmtree(project.folder / "out")
    project.command("build", "recipe.yaml", "--workers", 3)
    assert project.latest().sums == first.sums


def test_mistakes_exit_with_2_and_damage_with_1(project, release_copy):
    project.write("a/a.parquet", b"not parquet")
    project.configure()
    for arguments in [("build", "recipe.yaml"), ("plan", "recipe.yaml"), ("init", "a")]:
        assert "Error: a/a.parquet: " in project.command(*arguments, expect=2).stderr
    for arguments in [("build", "missing.yaml"), ("verify", "a"), ("ui", "missing.yaml"), ("trainer-config", "a")]:
        assert project.command(*arguments, expect=2).stderr.startswith("Error: ")
    project.configure(refresh="nightly")
    assert "refresh: 'nightly'" in project.command("build", "recipe.yaml", expect=2).stderr
    project.configure(refresh=None)
    project.write("dagster/dagster.yaml", "storage: {nowhere: 1}")
    assert "dagster.yaml: Dagster cannot open" in project.command("build", "recipe.yaml", expect=2).stderr
    project.command("verify", release_copy)
    (release_copy / "test/web.idx").write_bytes(b"")
    assert "test/web.idx: " in project.command("verify", release_copy, expect=1).stderr


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("demo")


@pytest.mark.parametrize("kind", KINDS)
def test_each_demo_builds_and_repeats(project, demo_folder, kind):
    built = Built(Path(project.command("demo", demo_folder, "--kind", kind).stdout.splitlines()[-1]))
    assert built.manifest["counts"]["tokens"] > 50_000
    if kind in ("cramming", "merge"):  # other tests repeat builds of the other kinds
        shutil.rmtree(built.folder.parents[1])
        project.file = demo_folder / f"{kind}.yaml"
        assert project.run().sums == built.sums
