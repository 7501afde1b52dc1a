"""What `corpus ablate` trains on, scores and refuses. The tests that train are in the consumer suite."""

import gzip
import sys
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from corpus_assets.cli.main import corpus
from corpus_assets.commands.ablate.candidates import open_candidates
from corpus_assets.commands.ablate.contamination import share_in_train
from corpus_assets.commands.ablate.eval_sets import EvalSet, gather_eval_sets
from corpus_assets.commands.ablate.fairness import check_fairness
from corpus_assets.commands.ablate.passages import cut_passages, sample_passages
from corpus_assets.commands.ablate.settings import Settings
from corpus_assets.commands.ablate.windows import draw_text, draw_tokens
from corpus_assets.errors import CorpusError
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.tokenizer.vocabulary import Vocabulary
from corpus_assets_tests.support.project import Messages, Project
from corpus_assets_tests.support.text import documents, edited

TEXTS = documents(60)
DOCUMENTS = [{"format": "documents"}]


@pytest.fixture(scope="module")
def releases(tmp_path_factory, tokenizer_file):
    """`tokens` and its refresh `fewer` share their heldouts; `text` has no tokenizer, and others of its own."""
    project = Project(tmp_path_factory.mktemp("ablate"), tokenizer_file)
    project.write("a/a.jsonl", TEXTS)
    built = {"tokens": project.build(split={"validation": 3000})}
    built["fewer"] = project.source(where="length(text) > 600").build()
    built["text"] = project.source().build(
        output="text", tokenizer=None, outputs=DOCUMENTS, split={"validation": 3000, "seed": 9}
    )
    return built


def candidates_of(*built):
    return open_candidates([release.folder for release in built])


def texts_of(passages):
    return passages.strings().to_pylist()


def test_passages_lose_nothing_and_split_no_character():
    texts = ["中文😀" * 200, "", " ".join(TEXTS[:3]), "short"]
    passages = texts_of(cut_passages(Ragged.from_texts(texts), 128))
    assert "".join(passages) == "".join(texts) and max(len(passage.encode()) for passage in passages) < 160
    assert sum(passage.isascii() and not passage.startswith(" ") for passage in passages) == 2


def test_a_sample_is_the_passages_of_lowest_priority_however_they_are_batched():
    texts = documents(200, words=(5, 10))
    priorities = dict(zip(texts, np.random.default_rng(0).random(200), strict=True))
    batches = [Ragged.from_texts(texts[start : start + 7]) for start in range(0, 200, 7)]
    sample = texts_of(
        sample_passages(batches, 1000, 500, lambda rows: np.array([*map(priorities.get, texts_of(rows))]))
    )
    assert sample == sorted(texts, key=priorities.get)[: len(sample)]
    assert len("".join(sample[:-1])) < 500 <= len("".join(sample))


def test_a_refresh_is_compared_on_the_heldouts_that_it_kept(releases):
    (found,) = gather_eval_sets(candidates_of(releases["fewer"], releases["tokens"]), Settings(), Messages())
    held_out = [TEXTS[row["row"]] for row in releases["tokens"].kept if row["split"] == 1]
    assert found.name == "validation" and sorted(texts_of(found.passages)) == sorted(held_out)


def test_different_heldouts_are_refused_unless_there_are_outside_files(releases, project):
    candidates = candidates_of(releases["tokens"], releases["text"])
    with pytest.raises(CorpusError, match="different heldouts.*--eval.*same `output`"):
        gather_eval_sets(candidates, Settings(), Messages())
    settings = Settings.of(evals={"own": str(project.write("own.jsonl", ["Some text."]))})
    assert [found.name for found in gather_eval_sets(candidates, settings, Messages())] == ["own"]


def test_outside_files_are_read_in_any_format(releases, project):
    def read(name, **settings):
        settings = Settings.of(evals={"own": f"{project.folder}/{name}"}, **settings)
        return sorted(texts_of(gather_eval_sets(candidates_of(releases["text"]), settings, Messages())[1].passages))

    project.write("e/1.jsonl", ["one", {"text": None}]), project.write("e/2.txt.gz", gzip.compress(b"two\nlines"))
    pq.write_table(pa.table({"text": ["three"], "answer": ["3"]}), project.folder / "e/3.parquet")
    assert read("e/*") == ["one", "three", "two\nlines"]
    assert read("e/3.parquet", fields={"own": ["text", "answer"]}) == ["three\n3"]
    with pytest.raises(CorpusError, match="--eval own: .*1.jsonl: no record has the field 'body'.*--field own=FIELD"):
        read("e/1.jsonl", fields={"own": "body"})


def test_edited_copies_of_train_are_found_in_an_evaluation_set(releases, tmp_path):
    (candidate,) = candidates_of(releases["tokens"])
    trained = [TEXTS[row["row"]] for row in releases["tokens"].kept if row["split"] == 0]
    copies, new = [edited(text, 2).upper() for text in trained[:10]], documents(30, 5)
    share = share_in_train(candidate, EvalSet("own", Ragged.from_texts(copies + new)), tmp_path)
    assert share == pytest.approx(len("".join(copies)) / len("".join(copies + new)))
    assert share_in_train(candidate, EvalSet("own", Ragged.from_texts(new)), tmp_path) == 0


def test_text_that_a_tokenizer_has_altered_is_not_compared_with_exact_text(releases, project):
    project.write("a/a.jsonl", TEXTS)
    lowercased = project.build(tokenizer={"train": "wordpiece", "vocab_size": 200})
    check_fairness(candidates_of(releases["tokens"], releases["text"]), False, messages := Messages())
    assert not messages.heard
    with pytest.raises(CorpusError, match="loses case.*format: documents"):
        check_fairness(candidates_of(lowercased, releases["text"]), False, Messages())


def test_each_seed_draws_other_text_and_a_small_release_is_repeated(releases):
    (candidate,) = candidates_of(releases["text"])
    first, again, other = (draw_text(candidate, None, Settings(tokens=1024), seed) for seed in (0, 0, 1))
    assert first.windows.ids.shape == (8, 129) and np.array_equal(first.windows.ids, again.windows.ids)
    texts = [{draw.vocabulary.tokenizer.decode(row) for row in draw.windows.ids.tolist()} for draw in (first, other)]
    assert not texts[0] & texts[1] and first.epochs < 0.2
    repeated = draw_text(candidate, None, Settings(tokens=30_000), 0)
    uses = Counter(map(bytes, repeated.windows.ids))
    assert max(uses.values()) - min(uses.values()) <= 1
    assert repeated.epochs == pytest.approx(len(repeated.windows.ids) / len(uses), rel=0.02) and repeated.epochs > 2


def test_a_release_of_token_ids_needs_their_tokenizer(releases, project):
    sources = [{"name": "a", "release": str(releases["tokens"].folder)}]
    (candidate,) = candidates_of(project.build(sources=sources))
    assert 0 < draw_text(candidate, None, Settings(tokens=1024), 0).epochs < 0.2
    project.write("a/a.jsonl", [{"ids": [1, 2, 3]}])
    sources = [{"name": "a", "files": "a/*", "token_ids": "ids", "eos_id": 0}]
    with pytest.raises(CorpusError, match="no tokenizer, so its text is unknown"):
        candidates_of(project.build(output="ids", sources=sources, tokenizer=None))


@pytest.mark.parametrize(
    ("draw", "output"), [(draw_text, "documents"), (draw_text, "parquet"), (draw_tokens, "megatron")]
)
def test_a_run_goes_through_the_phases_in_order_and_in_proportion(project, draw, output):
    project.write("a/a.jsonl", [f"{number}" + " early" * 200 for number in range(12)])
    project.write("b/b.jsonl", [f"{number}" + " later" * 200 for number in range(12)])
    sources = [{"name": "a", "files": "a/*", "repeat": 3}, {"name": "b", "files": "b/*"}]
    phases = [{"name": name, "where": f"source = '{name}'"} for name in "ab"]
    built = project.build(sources=sources, phases=phases, outputs=[{"format": output}])
    vocabulary = Vocabulary.read(built.folder / "tokenizer")
    ids = draw(*candidates_of(built), vocabulary, Settings(tokens=40 * 32, context_length=32), 0).windows.ids
    is_late = ["later" in vocabulary.tokenizer.decode(row) for row in ids.tolist()]
    sizes = Counter()
    for row in built.kept:
        sizes[row["source"]] += row["length"] * row["copies"]
    assert is_late == sorted(is_late) and sum(is_late) == round(40 * sizes[1] / sizes.total())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--tokens", "many"], "--tokens: 'many' is not a whole number"),
        (["--eval", "news.jsonl"], "--eval: 'news.jsonl' needs a name"),
        (["--field", "news=body"], "--field: no --eval is called 'news'"),
        (["--from-scratch"], "--from-scratch takes its architecture from --model"),
        (["--page", "release/page.html"], "--page: .* lies inside a release"),
        ([], r'needs torch.*pip install "\.\[ablate\]"'),
    ],
)
def test_a_mistake_names_its_option(monkeypatch, arguments, message):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(CorpusError, match=message):
        CliRunner().invoke(corpus, ["ablate", "release", *arguments], catch_exceptions=False)


def test_the_help_states_the_defaults():
    described = " ".join(CliRunner().invoke(corpus, ["ablate", "--help"]).output.split())
    for key in ("tokens", "seeds", "context_length", "batch_size", "eval_bytes"):
        option = described.partition(f"--{key.replace('_', '-')} ")[2].partition(" --")[0]
        assert option.endswith(f"by default {getattr(Settings(), key):_}.")


def test_it_warns_that_runs_on_text_cannot_compare_tokenizers(releases, project):
    project.write("a/a.jsonl", TEXTS)
    trained = project.build(tokenizer={"train": "bpe", "vocab_size": 400})
    check_fairness(candidates_of(releases["tokens"], trained), False, messages := Messages())
    assert "differ in their tokenizer" in messages.heard[0]


@pytest.mark.parametrize(("shuffle", "read_all"), [(False, True), (True, False)])
def test_all_files_of_an_unshuffled_release_are_sampled(project, shuffle, read_all):
    project.write("a/a.jsonl", TEXTS)
    (candidate,) = candidates_of(
        project.build(outputs=[{"format": "documents", "rows_per_shard": 10, "shuffle": shuffle}])
    )
    ((_, portions),) = candidate.phases
    assert (sum(map(len, candidate.train_texts(portions, 1, np.random.default_rng(0)))) == 60) == read_all


def test_more_tokens_than_memory_holds_are_refused():
    with pytest.raises(CorpusError, match="--tokens: a run holds its text in memory"):
        Settings(tokens=10**14).require_memory()
