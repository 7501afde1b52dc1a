import os
import subprocess
from contextlib import ExitStack

import pytest

from corpus_assets.commands.garbage import collect
from corpus_assets.errors import CorpusError, VerificationError
from corpus_assets.runtime.lock import locked
from corpus_assets.stages.ingest import documents as ingest
from corpus_assets.stages.ingest import pieces
from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.processes import running
from corpus_assets_tests.support.project import CORPUS, TINY
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow


@pytest.fixture
def files_read(monkeypatch):
    names, read = set(), ingest.read_records
    monkeypatch.setattr(ingest, "read_records", lambda span, *rest: names.add(span.file.name) or read(span, *rest))
    return names


def test_batch_sizes_pieces_and_partitions_change_no_byte(project, monkeypatch):
    related_sources(project)
    outputs = [
        {"format": "megatron", "shards": 3},
        {"format": "parquet", "pack": {"length": 32}},
        {"format": "flat", "gzip": True},
    ]
    first = project.materialize(outputs=outputs, budget={"tokens": 90_000})
    monkeypatch.setattr(pieces, "PIECE_BYTES", 8192)
    assert project.materialize(output="again", work="elsewhere", partitions=7, sizes=TINY).sums == first.sums
    assert not (project.folder / "again/work").exists()


def test_only_what_changed_is_read_and_tokenized(project, files_read):
    related_sources(project)
    first = project.materialize()
    files_read.clear()
    os.utime(project.folder / "web/1.jsonl")
    idle = project.materialize()
    assert idle.folder == first.folder and not files_read and idle.processed("cleaned_text") == 0

    project.write("web/new.jsonl", documents(5, 40))
    project.write("code/0.jsonl", [{"text": text, "repo": "z"} for text in documents(5, 41)])
    (project.folder / "tasks/2.jsonl").unlink()
    second = project.materialize()
    assert files_read == {"web/new.jsonl", "code/0.jsonl"} and second.processed("cleaned_text") == 2
    assert second.processed("document_tokens") == 3  # the frozen heldouts too
    changes = second.manifest["changes"]
    assert [changes[f"files_{kind}"] for kind in ("added", "changed", "removed")] == [
        ["web/new.jsonl"],
        ["code/0.jsonl"],
        ["tasks/2.jsonl"],
    ]
    uids = [
        {(row["file"], row["row"]): row["uid"] for row in b.kept + b.removed if row["file"] == "web/2.jsonl"}
        for b in (first, second)
    ]
    assert uids[0] == uids[1]


def test_a_changed_setting_reruns_only_what_it_affects(project, files_read):
    project.write("a/a.jsonl", documents(50))
    project.write("bench.jsonl", documents(1))
    project.materialize(dedup={"near": True})
    files_read.clear()
    for edit, marked in [
        ({"outputs": [{"format": "flat"}]}, 0),
        ({"dedup": {"near": {"threshold": 0.81}}}, 0),
        ({"screen": [{"files": "bench.jsonl"}]}, 1),
    ]:
        built = project.materialize(**edit)
        assert (built.processed("cleaned_text"), built.processed("document_tokens"), files_read) == (marked, 0, set())
    assert built.reasons() == {0: "contaminated"}


def test_an_edit_that_keeps_size_and_time_is_noticed(project):
    file = project.write("a/a.jsonl", ["old text"])
    project.materialize()
    times = file.stat()
    project.write("a/a.jsonl", ["new text"])
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert project.materialize().texts() == ["new text"]


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:-1] + bytes([data[-1] ^ 1]), None]
)
def test_damaged_cache_files_are_rebuilt(project, damage):
    related_sources(project)
    first = project.materialize(work="work")
    for number, entry in enumerate(sorted(project.folder.glob("work/cache/*/*"))):
        files = sorted(entry.iterdir())
        file = files[number % len(files)]
        file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    (project.folder / "work/checksums.json").write_text("{")
    assert project.materialize(output="again").sums == first.sums


def test_a_damaged_release_is_not_passed_off_as_current(project):
    project.write("a/a.jsonl", documents(20))
    first = project.materialize()
    next(first.folder.glob("train/*.bin")).write_bytes(b"oops")
    with pytest.raises(VerificationError, match="--fresh"):
        project.materialize()
    assert project.materialize(fresh=True).texts() == documents(20)


def test_global_steps_name_the_partitions_that_they_lack(project):
    related_sources(project)
    project.configure(partitions=2)
    whole = project.materialize(output="whole")
    project.configure(output="out")
    for asset, following in [
        ("raw_sources", "dedup_clusters"),
        ("cleaned_text", "dedup_clusters"),
        ("document_tokens", "family_splits"),
        ("token_binaries", "verification_report"),
    ]:
        if asset == "document_tokens":
            with pytest.raises(CorpusError, match="test/dedup_clusters is missing or stale; materialize it"):
                project.run([asset])
            project.run(["dedup_clusters", "source_families", "tokenizer"])
        if asset == "token_binaries":
            project.run(["family_splits"])
        project.run([asset], {0})
        with pytest.raises(CorpusError, match=f"test/{asset} is missing or stale in partitions 001;"):
            project.run([following])
        project.run([asset], {1})
    assert project.run(["verification_report"]).sums == whole.sums


def test_tokens_of_another_tokenizer_are_stale(project):
    for number in range(8):
        project.write(f"a/{number}.jsonl", documents(20, number))
    project.materialize(partitions=2)
    project.configure(tokenizer={"train": "bpe", "vocab_size": 300})
    project.run(["source_families", "tokenizer", "document_tokens"], {0})
    with pytest.raises(CorpusError, match="document_tokens is missing or stale in partitions 001"):
        project.run(["token_binaries"])


def test_a_second_build_waits_and_gc_refuses(project):
    project.write("a/a.jsonl", documents(5))
    recipe, command = project.configure(), [*CORPUS, "build", "recipe.yaml"]
    with ExitStack() as first:
        first.enter_context(locked([recipe.output_folder], print))
        with running(command, cwd=project.folder, env=project.environment, stderr=subprocess.PIPE, text=True) as second:
            assert second.stderr.readline().startswith("Waiting") and not (project.folder / "out/work/cache").exists()
            with pytest.raises(CorpusError, match="a build is running"):
                collect(recipe, None, print)
            first.close()
            assert second.wait(120) == 0
    assert len(project.latest().kept) == 5


def test_gc_keeps_what_the_next_build_needs(project):
    for seed in range(3):
        project.write("a/a.jsonl", documents(30, seed))
        last = project.materialize()
    project.write("a/b.jsonl", documents(30, 9))
    project.run(["raw_sources", "cleaned_text"])  # a build that did not finish
    announced = []
    assert collect(project.configure(), None, announced.extend)[1] > 0
    assert len(list(project.folder.glob("out/work/cache/text/*"))) == 2 and len(list(last.folder.parent.iterdir())) == 3
    collect(project.configure(), 1, announced.extend)
    assert len(announced) == 2 and list(last.folder.parent.iterdir()) == [last.folder]
    built = project.materialize()
    assert (built.processed("cleaned_text"), built.processed("document_tokens")) == (0, 1)
