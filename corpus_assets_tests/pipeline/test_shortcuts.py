"""What a build does only to save time must not show in its release."""

import shutil

from corpus_assets.pipeline.build_workers import seems_unchanged
from corpus_assets.pipeline.preflight import checks
from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.project import ORDINARY, TINY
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


def test_fresh_builds_a_release_again_whose_folder_is_empty(project):
    project.write("a/0.jsonl", documents(30))
    first = project.build()
    for folder in (first.folder, project.folder / "out/work"):
        shutil.rmtree(folder)
    first.folder.mkdir()
    assert project.build(fresh=True).sums == first.sums
