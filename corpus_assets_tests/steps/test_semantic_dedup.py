"""`semantic_dedup`, against a brute-force search over vectors that the test computes."""

import json
import random
import shutil

import numpy as np
import pyarrow as pa
import pytest
from click.testing import CliRunner

from corpus_assets.cli.main import corpus
from corpus_assets.errors import CorpusError
from corpus_assets.kernels.vectors import compare_pairs
from corpus_assets.runtime import row_files
from corpus_assets.runtime.memory import Sizes
from corpus_assets.stages.ingest import pieces
from corpus_assets.steps.registry import parse_corpus_step
from corpus_assets.steps.support.embeddings import cells, twins
from corpus_assets_tests.support.damage import damaged, problems, rows
from corpus_assets_tests.support.embeddings import KNOWN, about, directions, reworded, write_model
from corpus_assets_tests.support.explorer import exploring

ROUNDING = 0.002  # vectors are stored as bytes


def step(**settings):
    return [{"semantic_dedup": {"model": "model"} | settings}]


@pytest.fixture(autouse=True)
def model(project):
    write_model(project.folder / "model")


@pytest.fixture
def small_cells(monkeypatch):
    """Makes a thousand documents need hyperplanes and several tasks, as millions do."""
    for name, value in [("_EXACT_PAIRS", 0), ("_CELL_SIZE", 24), ("_TASK_DOCUMENTS", 500)]:
        monkeypatch.setattr(twins, name, value)


def twin_rows(built):
    row_of = {record["uid"]: record["row"] for record in built.kept}
    return {record["row"]: row_of[record["kept_uid"]] for record in built.removed}


def test_it_finds_the_pairs_of_a_brute_force_search_whatever_the_pieces_and_memory(project, small_cells, monkeypatch):
    texts = about(0, 600)
    texts += [reworded(texts[number % 300], 1 + number % 4, number) for number in range(500)]
    random.Random(0).shuffle(texts)
    project.write("a/0.jsonl", texts)
    built = project.build(corpus_steps=step())
    cosines, twin_of = directions(texts) @ directions(texts).T, twin_rows(built)
    for record in built.removed:
        row = record["row"]
        assert record["reason"] == "semantic_dedup" and twin_of[row] < row and record["similarity"] >= 0.95
        assert record["similarity"] == pytest.approx(cosines[row, twin_of[row]], abs=ROUNDING)
    pairs = np.argwhere(np.triu(cosines >= 0.95 + ROUNDING, 1))
    assert len(pairs) > 200 and np.isin(pairs, list(twin_of)).any(axis=1).mean() >= 0.98

    shutil.rmtree(project.folder / "out")
    monkeypatch.setattr(pieces, "PIECE_BYTES", 60_000)
    monkeypatch.setattr(row_files, "_WINDOW_BYTES", 50_000)
    assert project.build(sizes=Sizes(20_000, 60_000), workers=3, partitions=3).removed == built.removed


@pytest.mark.parametrize("is_exact", [True, False])
def test_a_drifting_text_is_removed_only_for_a_survivor(project, is_exact, request):
    if not is_exact:
        request.getfixturevalue("small_cells")
    texts = [" ".join(KNOWN[start : start + 100]) for start in range(400)]
    project.write("a/0.jsonl", texts)
    twin_of, vectors = twin_rows(project.build(corpus_steps=step())), directions(texts)
    assert min(vectors[row] @ vectors[twin] for row, twin in twin_of.items()) >= 0.95 - ROUNDING
    survivors = np.delete(vectors, list(twin_of), axis=0)
    left, pairs = (np.triu(some @ some.T >= 0.95 + ROUNDING, 1).sum() for some in (survivors, vectors))
    assert len(survivors) > 20 and left <= (0 if is_exact else 0.03 * pairs)


def test_a_crowd_with_one_key_leaves_one_survivor(project, small_cells, monkeypatch):
    monkeypatch.setattr(cells, "_LARGEST_CELL", 64)
    project.write("a/0.jsonl", [reworded(about(0, 1)[0], 0, seed) for seed in range(600)])
    assert twin_rows(project.build(corpus_steps=step())) == dict.fromkeys(range(1, 600), 0)


def test_the_preferred_copy_survives_and_the_commands_name_it(project):
    (text,) = about(0, 1)
    project.write("a/0.jsonl", [{"text": reworded(text, 0, n), "score": score} for n, score in enumerate([1, 9, None])])
    built = project.source(keep=["score"]).build(corpus_steps=step(), dedup={"prefer": "score desc"})
    assert twin_rows(built) == {0: 1, 2: 1}
    survivor = built.kept[0]["uid"]
    story = CliRunner().invoke(corpus, ["explain", str(built.folder), "a/0.jsonl:0"]).stdout
    assert f"{survivor} (" in story and "similarity 1.000" in story
    shown = CliRunner().invoke(corpus, ["sample", str(project.file), "--reason", "semantic_dedup", "--json"]).stdout
    assert [json.loads(line)["kept_uid"] for line in shown.splitlines()] == [survivor] * 2
    with exploring(project.file) as site:
        page = site.get(f"documents/{built.removed[0]['uid']}").text()
    assert str(survivor) in page and "similarity 1.000" in page


def test_text_that_the_model_cannot_tell_apart_stays(project):
    rng, (start,) = random.Random(0), about(0, 1)
    unread = [f"{KNOWN[0]} " + " ".join(chr(0x4E00 + rng.randrange(900)) for _ in range(80)) for _ in range(3)]
    swamped = [f"{start} " * 20 + text for text in about(1, 3, words=60)]
    project.write("a/0.jsonl", unread + swamped)
    built = project.build(corpus_steps=step())
    assert not built.removed and built.manifest["corpus_steps"][0]["counts"] == {"not_understood": 3}
    assert twin_rows(project.build(corpus_steps=step(shared_words=0))) == {4: 3, 5: 3}


@pytest.mark.parametrize(
    ("alphabet", "separator"), [(range(50), " "), ([chr(code) for code in range(0xE01, 0xE2F)], "")], ids=str
)
def test_long_texts_of_few_symbols_share_few_words(project, alphabet, separator):
    rng = random.Random(0)
    first, second = (separator.join(map(str, rng.choices(alphabet, k=600))) for _ in range(2))
    embedder = parse_corpus_step(step()[0]).located_in(project.folder).featurizer()
    embeddings = embedder.features(pa.array([first, first, second, first[len(first) // 4 :]], pa.large_string()))
    _, (unrelated, shortened) = compare_pairs(embeddings[:2], embeddings[2:])
    assert unrelated < 0.25 and shortened == pytest.approx(0.75, abs=0.12)


def test_a_refresh_embeds_only_new_pieces_and_defers_to_frozen_heldouts_until_they_are_taken_down(project):
    texts = about(0, 40)
    project.write("a/0.jsonl", [{"text": text, "score": 0} for text in texts])
    settings = {"dedup": {"exact": True, "prefer": "score desc"}, "split": {"validation": 1000}}
    first = project.source(keep=["score"]).build(corpus_steps=step(), **settings)
    heldout = next(record for record in first.kept if record["split"])

    def embedded():
        return {file: file.stat().st_mtime_ns for file in project.folder.glob("out/work/**/features/*/matrix.npy")}

    before = embedded()
    topics = {"topics": {"model": "model", "clusters": 2}}
    project.build(fresh=True, corpus_steps=[*step(threshold=0.97), topics])
    assert embedded() == before != {}

    project.write("b/0.jsonl", [{"text": reworded(texts[heldout["row"]], 0), "score": 9}])
    sources = [{"name": name, "files": f"{name}/*", "keep": ["score"]} for name in "ab"]
    second = project.build(sources=sources)
    assert [(record["file"], record["kept_uid"]) for record in second.removed] == [("b/0.jsonl", heldout["uid"])]
    assert second.files("validation/") == first.files("validation/")
    new_rows = sorted(len(np.load(file)) for file in embedded().keys() - before.keys())
    assert before.items() <= embedded().items() and new_rows == [1, sum(record["split"] for record in first.kept)]

    third = project.build(exclude={"uids": [heldout["uid"]]})
    assert [record["reason"] for record in third.removed] == ["excluded"]


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda records: records[0].update(similarity=0.94), "is below the threshold"),
        (lambda records: records[0].update(kept_uid=records[1]["uid"]), "did not survive"),
    ],
)
def test_verification_finds_a_wrong_twin(project, damage, problem):
    project.write("a/0.jsonl", [reworded(about(0, 1)[0], 0, seed) for seed in range(3)])
    built = project.build(corpus_steps=step())
    assert problem in problems(damaged(built.folder, "provenance/removed.parquet", rows(damage)), "duplicates")


def test_it_passes_over_a_source_of_tokens(project):
    project.write("a/0.jsonl", about(0, 2))
    project.write("b/0.jsonl", [{"ids": [5, 6, 0]}] * 2)
    sources = [{"name": "a", "files": "a/*"}, {"name": "b", "files": "b/*", "token_ids": "ids"}]
    built = project.build(sources=sources, corpus_steps=step())
    assert not built.removed and any("semantic_dedup passes over source b" in line for line in built.messages)


@pytest.mark.parametrize(
    ("settings", "broken", "message"),
    [
        ({"model": "nowhere"}, None, "semantic_dedup.model: there is no file or folder nowhere"),
        ({"device": "cuda"}, None, "only an ONNX model runs on a GPU"),
        ({"threshold": 1.5}, None, "semantic_dedup.threshold"),
        ({}, "model.safetensors", "model.safetensors cannot be used"),
        ({}, "tokenizer.json", "tokenizer.json cannot be loaded"),
    ],
)
def test_a_mistake_names_its_key(project, settings, broken, message):
    project.write("a/0.jsonl", about(0, 2))
    if broken:
        project.write(f"model/{broken}", "damaged")
    with pytest.raises(CorpusError, match=message):
        project.build(corpus_steps=step(**settings))
