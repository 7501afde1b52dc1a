"""What a build does only to save time must not show in its release."""

import shutil

import pytest

from corpus_assets.pipeline.build_workers import seems_unchanged
from corpus_assets.pipeline.preflight import checks
from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.project import ORDINARY, TINY, thread_workers
from corpus_assets_tests.support.text import documents


def test_text_is_compressed_only_where_room_is_short(project, monkeypatch):
    related_sources(project)
    roomy = project.build()
    used = sum(file.stat().st_size for file in (project.folder / "out").rglob("*"))
    monkeypatch.setattr(checks, "_free", lambda _: used)
    assert project.build(output="short").sums == roomy.sums
    stored = [
        {file.name for file in project.folder.glob(f"{out}/work/cache/text/*/values.*")} for out in ("out", "short")
    ]
    assert stored == [{"values.npy"}, {"values.lz4"}]


def test_text_that_would_not_stay_in_memory_is_encoded_as_it_is_cleaned(project):
    project.write("a/0.jsonl", documents(30))
    later, at_once = (project.materialize(output=out, sizes=sizes) for out, sizes in [("x", ORDINARY), ("y", TINY)])
    assert (later.processed("document_tokens"), at_once.processed("document_tokens")) == (1, 0)
    assert later.sums == at_once.sums


def test_a_command_starts_no_workers_for_an_unchanged_build_and_imports_no_user_code_to_find_out(project):
    project.write("a/0.jsonl", documents(30))
    assert not seems_unchanged(project.configure())
    project.build()
    assert seems_unchanged(project.configure())
    project.write("mine.py", "open(__file__ + '.imported', 'w').close()\ndef same(batch): return batch")
    assert not seems_unchanged(project.configure(steps=["mine:same"]))
    assert not (project.folder / "mine.py.imported").exists()


@pytest.mark.slow
def test_an_unchanged_rebuild_records_one_partition_unless_dagster_or_the_work_folder_lacks_some(project):
    from dagster import AssetKey

    from corpus_assets.defs import tags
    from corpus_assets.defs.due_partitions import due_partitions

    project.write("a/0.jsonl", documents(30))
    recipe = project.configure(partitions=3)
    for _ in range(2):
        project.command("build", "recipe.yaml")
    with project.instance() as instance:
        again, first = (
            [event.dagster_event.partition for event in instance.all_logs(run.run_id) if event.asset_materialization]
            for run in instance.get_runs()
        )
        assert [key for key in first if key not in ("001", "002")] == again != first
        assert due_partitions(recipe, thread_workers(), instance) == tags.first_partition(recipe)
        for lost in ("out/work/checksums.json", "out/work/cache/tokens", "out/latest"):
            (project.folder / lost).rename(project.folder / "aside")
            assert due_partitions(recipe, thread_workers(), instance) == tags.all_partitions(recipe)
            (project.folder / "aside").rename(project.folder / lost)
        instance.wipe_assets([AssetKey(["test", "cleaned_text"])])
        assert due_partitions(recipe, thread_workers(), instance) == tags.all_partitions(recipe)


def test_fresh_builds_a_release_again_whose_folder_is_empty(project):
    project.write("a/0.jsonl", documents(30))
    first = project.build()
    for folder in (first.folder, project.folder / "out/work"):
        shutil.rmtree(folder)
    first.folder.mkdir()
    assert project.build(fresh=True).sums == first.sums
