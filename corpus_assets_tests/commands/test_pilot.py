"""`corpus build --sample`: what is drawn, what is read, and what is left alone."""

import gzip
import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.commands.plan.projection import project as project_yield
from corpus_assets.errors import CorpusError
from corpus_assets.readers.draws import Draw
from corpus_assets.recipe.file import load_recipe
from corpus_assets.recipe.pilot import parse_share
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.stages.ingest.documents import ReadSummary, read_documents
from corpus_assets.stages.ingest.pieces import Piece, spans_of
from corpus_assets.stages.ingest.pilot_spans import pilot_spans
from corpus_assets.stages.ingest.source_files import list_sources
from corpus_assets_tests.commands.test_sampling import run, sampled
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow

COUNT = 6000


def numbered(count=COUNT):
    """Every tenth is short, which a draw of every tenth would see always or never."""
    return [f"{n}" if n % 10 == 0 else f"{n} " + "and some words " * 8 for n in range(count)]


def write_as(project, kind, texts):
    """Gives the source's settings."""
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
    if kind == "parquet":
        pq.write_table(pa.table({"text": texts}), project.write("parquet/0.parquet", b""), row_group_size=50)
    elif kind == "files":
        for n in range(0, len(texts), 50):
            project.write(f"files/{n:05}.jsonl", texts[n : n + 50])
    elif kind == "text":
        project.write("text/0.txt", "\n".join(texts))
    else:
        project.write(f"{kind}/0.jsonl" + ".gz" * (kind == "gzip"), gzip.compress(lines) if kind == "gzip" else lines)
    return {"name": kind, "files": f"{kind}/*"} | ({"separator": "line"} if kind == "text" else {})


@given(st.floats(0.001, 1), st.integers(0, 2**64 - 1), st.integers(0, 3000), st.integers(0, 3000))
def test_a_draw_is_even_and_does_not_depend_on_batches(share, seed, first, second):
    draw = Draw(share, seed, 0)
    rows = draw.between(0, first + second).tolist()
    assert rows == [*draw.between(0, first), *draw.between(first, first + second)] == draw.first(len(rows)).tolist()
    assert rows == sorted(set(rows)) and abs(len(rows) - share * (first + second)) <= 2


@pytest.mark.parametrize("kind", ["parquet", "files", "jsonl", "text", "gzip"])
def test_each_record_has_the_same_chance_and_little_else_is_read(project, kind):
    (source,) = list_sources(project.configure(sources=[write_as(project, kind, numbered())]))
    drawn = []
    for seed in range(20):
        spans = pilot_spans(source.settings, spans_of(source), 0.1, seed)
        if kind != "gzip":
            assert sum(span.size for span in spans) < 0.15 * sum(file.size for file in source.files)
        batches = read_documents(Piece(0, source.settings, tuple(spans)), 0, 10**6, ReadSummary())
        own = [int(text.split()[0]) for batch in batches for text in batch.payload.strings().to_pylist()]
        assert own == sorted(set(own)) and len(own) == pytest.approx(COUNT / 10, rel=0.05)
        drawn += own
    drawn = np.array(drawn)
    assert np.bincount(drawn % 10) / len(drawn) == pytest.approx([0.1] * 10, abs=0.01)
    assert np.bincount(drawn * 4 // COUNT) / len(drawn) == pytest.approx([0.25] * 4, abs=0.03)
    assert len(set(drawn)) > 0.75 * COUNT


def test_a_pilot_has_the_full_builds_uids_and_rows_and_projects_it(project):
    texts = numbered()
    sources = [write_as(project, kind, texts) for kind in ("parquet", "jsonl", "gzip")]
    sources[0]["max_documents"] = 3000
    recipe = project.configure(sources=sources, clean={"min_chars": 20}, split={"validation": 20_000})
    pilot, full = project.run(share=0.1), project.run()
    run("verify", pilot.folder)
    known = {row["uid"]: row for row in full.kept + full.removed}
    for row in pilot.kept + pilot.removed:
        assert row.get("reason") == known[row["uid"]].get("reason")
        assert row["row"] == known[row["uid"]]["row"] or (row["source"], row["row"]) == (1, -1)
    assert pilot.manifest["counts"]["splits"]["validation"]["tokens"] == pytest.approx(2000, rel=0.1)
    projection = project_yield(ReleaseFolder.open(pilot.folder).manifest, recipe)
    for projected, real in zip(projection.sources, full.manifest["counts"]["sources"], strict=True):
        assert projected.tokens == pytest.approx(real["tokens"], rel=0.05)
        assert projected.removed["too_short"] == pytest.approx(real["removed"]["too_short"], rel=0.4)

    assert project.run(share=0.1).folder == pilot.folder
    short = sampled(project, "--reason", "too_short", "-n", 1000)
    assert len(short) == len(pilot.removed)
    assert all(one["text"] == texts[known[one["uid"]]["row"]] for one in short)


def test_a_token_file_is_entered_between_ids(project):
    rows = [[n + 1] * 40 for n in range(4000)]
    project.write("a/0.bin", np.array([[*row, 0] for row in rows], "<u2").tobytes())
    project.source(format="flat", dtype="uint16", eos_id=0)
    project.configure(tokenizer=None, outputs=[{"format": "megatron", "shards": 512}])
    drawn = list(project.run(share=0.1).ids.values())
    assert len(drawn) == pytest.approx(400, abs=8) and all(ids == [*rows[ids[0] - 1], 0] for ids in drawn)


def test_files_outside_the_sample_are_never_opened(project):
    project.configure(sources=[write_as(project, "files", numbered(1000))])
    read = {one["file"] for one in project.run(share=0.1).manifest["inputs"]}
    for file in (project.folder / "files").iterdir():
        if f"files/{file.name}" not in read:
            file.write_bytes(b"\0" * file.stat().st_size)
    assert len(read) <= 4 and not project.run(share=0.1).removed


def test_a_pilot_leaves_latest_alone_and_is_never_continued(project):
    project.write("a/0.jsonl", documents(100, 3))
    recipe = project.configure(
        tokenizer={"train": "bpe", "vocab_size": 1000},
        split={"validation": 2000},
        budget={"tokens": 8000},
        dedup={"exact": True},
    )
    pilot = project.run(share=0.02)
    assert pilot.manifest["tokenizer"]["vocab_size"] < 1000 and "pilot" in (pilot.folder / "README.md").read_text()
    assert {path.name for path in (project.folder / "out").iterdir()} == {"work"}
    notes = " ".join(project_yield(ReleaseFolder.open(pilot.folder).manifest, recipe).notes)
    assert "undercounted" in notes and "only 2 records" in notes and "It takes 8,000" in notes
    first = project.run()
    assert first.manifest["lineage"] == [] and len(sampled(project, "-n", 999)) == 100

    second = project.run(share=0.2)
    assert second.manifest["lineage"] == [] and project.latest().folder == first.folder
    run("gc", project.file)
    assert not pilot.folder.exists()
    assert Counter(one["note"] for one in sampled(project, "-n", 999)) == {None: second.manifest["counts"]["records"]}
    with pytest.raises(CorpusError, match="it is a pilot"):
        project.build(output="other", extends=str(second.folder))
    assert project.materialize(output="out", extends=None).folder == first.folder
    run("gc", project.file)
    assert not (load_recipe(project.file).work_folder / "pilot").exists()


def test_an_empty_sample_says_so(project):
    project.write("a/0.jsonl", documents(3, 3))
    project.configure()
    with pytest.raises(CorpusError, match="raise the share"):
        project.run(share=1e-6)


def test_shares_as_they_are_typed():
    assert list(map(parse_share, ["1%", " 0.5 %", ".25", "1e-3", "100%"])) == [0.01, 0.005, 0.25, 0.001, 1]
    for text in ["1", "5", "0", "0%", "101%", "-1%", "nan", "1,5%", ""]:
        with pytest.raises(CorpusError, match="such as 1%"):
            parse_share(text)
