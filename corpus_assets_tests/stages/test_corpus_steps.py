"""`corpus_steps`, against the same decisions in plain Python."""

import json
import random
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

from corpus_assets.cli.main import corpus
from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.processes import free_port, listening, running, wait_for
from corpus_assets_tests.support.project import ORDINARY, TINY
from corpus_assets_tests.support.text import documents, edited

CAP = Path(__file__).parents[2] / "examples/plugins/corpus/cap.py"
STEPS = """
import zlib
import pyarrow as pa
import pyarrow.compute as pc
from corpus_assets.steps import CorpusStep, Filter

class FirstWords(CorpusStep):
    hash_column = "hash"

    def gather(self, batch):
        words = [text.split()[0] for text in batch["text"].to_pylist()]
        hashes = pa.array([zlib.crc32(word.encode()) for word in words], pa.uint32())
        return pa.table({"_row": batch["_row"], "word": words, "hash": hashes})

    def decide(self, gathered):
        words = gathered["word"].to_pylist()
        shared = [words.count(word) for word in words]
        return pa.table({"_row": gathered["_row"], "same_start": shared, "_count_lone": [n == 1 for n in shared]})

class Replace(CorpusStep):
    edits = True
    old: str
    new: str = ""

    def decide(self, gathered):
        return pa.table({"documents": [len(gathered)]})

    def apply(self, batch, decision):
        texts = pc.replace_substring(batch["text"], self.old, self.new)
        return pa.table({"_row": batch["_row"], "text": texts})

class Undeclared(Replace):
    edits = False

class EditByLength(Replace):
    def columns(self):
        return ["tokens"]

class Overwrite(CorpusStep):
    def decide(self, gathered):
        return pa.table({"_row": gathered["_row"], "score": gathered["_row"]})

class Twice(CorpusStep):
    def decide(self, gathered):
        return pa.table({"_row": [0, 0], "new": [1, 2]})

class NoTable(CorpusStep):
    def decide(self, gathered):
        return {"_row": []}

class NoHash(Overwrite):
    hash_column = "hash"

class Größe(CorpusStep):
    def columns(self):
        return ["score", "author"]

    def decide(self, gathered):
        import polars as pl
        frame = pl.DataFrame(gathered).select("_row", label=pl.col("author"), _removal=pl.col("score") > 5)
        return pa.table(frame)

class Marks(CorpusStep):
    marks: list

    def decide(self, gathered):
        return pa.table({"_row": list(range(len(self.marks))), "_removal": self.marks})

class Rescale(CorpusStep):
    def columns(self):
        return ["score"]

    def decide(self, gathered):
        return gathered

    def apply(self, batch, decision):
        return pa.table({"_row": batch["_row"], "score": pc.add(batch["score"], 1)})

class Fractions(CorpusStep):
    def decide(self, gathered):
        return pa.table({"_row": [0], "_count_half": [0.5]})

class Failing(CorpusStep):
    def decide(self, gathered):
        return 1 / 0
"""
LIKE_NAMED = """
import pyarrow as pa

from corpus_assets.steps import CorpusStep

class LikeNamed(CorpusStep):
    sample_size: int = 3
    min_similarity: float = 0.5
    featurizer: str = "words"
    searches: int = 3

    def decide(self, gathered):
        return pa.table({"_row": gathered["_row"], "_similarity": [self.min_similarity] * len(gathered)})
"""


@pytest.fixture
def rows(project):
    rng = random.Random(0)
    rows = [
        {"text": text, "score": rng.choice([None, *range(12)]), "author": rng.choice([None, "a", "b", "c"])}
        for text in documents(90)
    ]
    for number in range(3):
        project.write(f"a/{number}.jsonl", rows[30 * number : 30 * number + 30])
    shutil.copy(CAP, project.folder)
    project.write("mine.py", STEPS)
    project.source(keep=["score", "author"])
    return rows


def number_of(record):
    return 30 * int(Path(record["file"]).stem) + record["row"]


def column(built, name):
    values = {row["uid"]: row[name] for row in built.table("columns")}
    return {number_of(record): values[record["uid"]] for record in built.kept}


def ranks(built, rows, stratum):
    lengths = {number_of(record): record["length"] for record in built.kept}
    scored = [(stratum(rows[n]), rows[n]["score"], size) for n, size in lengths.items() if rows[n]["score"] is not None]

    def rank(row):
        peers = [(score, size) for name, score, size in scored if name == stratum(row)]
        return sum(size for score, size in peers if score < row["score"]) / sum(size for _, size in peers)

    return {n: None if rows[n]["score"] is None else pytest.approx(rank(rows[n])) for n in lengths}


@pytest.mark.parametrize("by", [None, "author"])
def test_rank_is_the_share_of_its_stratums_tokens_that_score_lower(project, rows, by):
    project.write("a/3.jsonl", [rows[0] | {"score": 99}])  # a duplicate, which must not count
    built = project.build(dedup={"exact": True}, corpus_steps=[{"rank": {"column": "score", "by": by}}], sizes=TINY)
    assert column(built, "score_rank") == ranks(built, rows, lambda row: by and row[by])


def test_steps_run_in_order_and_their_results_reach_every_view(project, rows):
    steps = [
        {"cap:Cap": {"column": "author", "limit": 15}},
        {"rank": "score"},
        {"rank": {"column": "score_rank", "into": "again"}},
    ]
    built = project.materialize(corpus_steps=steps, outputs=[{"format": "megatron"}, {"format": "documents"}])
    beyond = [n for n, row in enumerate(rows) if sum(other["author"] == row["author"] for other in rows[:n]) >= 15]
    removed = {number_of(record): (record["reason"], record["detail"]) for record in built.removed}
    assert removed == dict.fromkeys(beyond, ("Cap", "beyond the first 15")) != {}
    assert column(built, "score_rank") == ranks(built, rows, lambda _: None) == column(built, "again")
    figures = built.reports["step_Cap"].values
    assert figures == {"documents in": 90, "removed: Cap": len(beyond), "documents out": 90 - len(beyond)}
    assert built.reports["step_rank_2"].values["columns added"] == "again"
    card = (built.folder / "README.md").read_text()
    assert "Columns added: score_rank." in card and f"| Cap | {len(beyond)} |" in card

    def run(*arguments):
        return CliRunner().invoke(corpus, list(map(str, arguments)), catch_exceptions=False).stdout

    assert "removed as Cap: beyond the first 15" in run("explain", built.folder, built.removed[0]["uid"])
    assert "score_rank" in run("explain", built.folder, built.kept[0]["uid"])
    shown = [
        json.loads(line) for line in run("sample", project.file, "--reason", "kept", "-n", 99, "--json").splitlines()
    ]
    assert {number_of(row): row["columns"]["score_rank"] for row in shown} == column(built, "score_rank")


@pytest.mark.parametrize("sizes", [ORDINARY, TINY])
def test_a_step_may_decide_by_ranges_of_hashes(project, rows, sizes):
    sizes = type(sizes)(sizes.batch_bytes, sizes.run_bytes // 20)
    built = project.build(corpus_steps=["mine:FirstWords"], sizes=sizes)
    starts = Counter(row["text"].split()[0] for row in rows)
    assert column(built, "same_start") == {n: starts[row["text"].split()[0]] for n, row in enumerate(rows)}
    assert built.manifest["corpus_steps"][0]["counts"] == {"lone": list(starts.values()).count(1)} != {"lone": 90}


def test_an_edit_is_tokenized_and_removes_what_it_leaves_blank_or_doubled(project):
    project.write("mine.py", STEPS)
    project.write("a/a.jsonl", ["one (ad) two", "(ad) ", "three (ad)", "three", "four"])
    steps = [{"mine:Replace": {"old": "(ad)"}}, {"mine:Replace": {"old": "four", "new": "four and more"}}]
    built = project.build(dedup={"exact": True}, corpus_steps=[*steps, {"rank": "tokens"}])
    assert built.texts() == ["one  two", "three", "four and more"] and built.reasons() == {1: "Replace", 2: "Replace"}
    assert [(step["edited"], step["bytes_cut"]) for step in built.manifest["corpus_steps"]] == [
        (3, 19),
        (1, -9),
        (0, 0),
    ]


def test_an_edit_passes_over_joined_repositories_with_a_warning(project):
    project.write("mine.py", STEPS)
    project.write("a/a.jsonl", ["x here"])
    project.write("b/b.jsonl", [{"text": "x there", "repo": "r", "path": name} for name in "pq"])
    code = {"name": "b", "files": "b/*", "group": {"field": "repo"}, "repositories": {"path": "path"}}
    step = {"old": "x ", "new": "y "}
    settings = {"tokenizer": None, "outputs": [{"format": "documents"}]}
    built = project.build(
        sources=[{"name": "a", "files": "a/*"}, code], corpus_steps=[{"mine:Replace": step}], **settings
    )
    assert built.manifest["corpus_steps"][0]["edited"] == 1
    assert any("Replace passes over source b" in warning for warning in built.messages)
    assert not project.build(corpus_steps=[{"mine:Replace": step | {"sources": "a"}}]).manifest["warnings"]


def test_a_refresh_leaves_heldouts_alone_and_keeps_out_what_a_step_removed_from_their_families(project, rows):
    for number in range(3):
        part = rows[30 * number : 30 * number + 30]
        project.write(f"a/{number}.jsonl", [row | {"site": f"s{place}"} for place, row in enumerate(part)])
    project.source(keep=["score", "site"], group={"field": "site"})
    steps = [
        {"mine:Replace": {"old": "ba", "new": "BA"}},
        {"cap:Cap": {"column": "site", "limit": 2}},
        {"rank": "score"},
    ]
    first = project.build(corpus_steps=steps, split={"validation": 5000}, dedup={"exact": True, "near": True})
    heldouts = [record for record in first.kept if record["split"]]
    members = {60 + record["row"] for record in heldouts}
    assert heldouts and {number_of(record) for record in first.removed} == set(range(60, 90))

    project.write("a/3.jsonl", [{"text": edited(rows[number_of(heldouts[0])]["text"], 1), "site": "new"}])
    second = project.build()
    assert column(second, "score_rank") == column(first, "score_rank")
    assert second.reasons("a/3.jsonl") == {0: "heldout_relative"}  # a near copy of the text before the edit

    third = project.build(corpus_steps=[{"mine:Replace": {"old": "e"}}, {"cap:Cap": {"column": "source", "limit": 70}}])
    assert third.files("validation/") == first.files("validation/")
    assert {number_of(record) for record in third.removed if record["reason"] == "heldout_relative"} == members | {90}


def test_a_decision_may_come_straight_from_polars_and_remove_by_a_boolean(project, rows):
    built = project.materialize(corpus_steps=["mine:Größe"])
    assert column(built, "label") == {n: row["author"] for n, row in enumerate(rows) if (row["score"] or 0) <= 5}
    assert built.reports["step_Gr__e"].values["removed: Größe"] == len(built.removed)


@pytest.mark.parametrize("marks", [[], ["", None, "low"], [False, None, True]])
def test_only_a_true_or_worded_mark_removes(project, rows, marks):
    built = project.build(corpus_steps=[{"mine:Marks": {"marks": marks}}])
    assert [number_of(record) for record in built.removed] == [n for n, mark in enumerate(marks) if mark]


def test_a_lost_work_folder_is_filled_again_with_the_columns_of_removed_documents(project, rows):
    steps = [{"rank": "score"}, {"cap:Cap": {"column": "source", "limit": 80}}]
    project.materialize(corpus_steps=steps, split={"validation": 3000})
    shutil.rmtree(project.folder / "out/work")
    project.materialize()
    shown = CliRunner().invoke(corpus, ["sample", str(project.file), "--reason", "Cap", "--json"]).stdout.splitlines()
    assert shown and all(row["note"] is None and "score_rank" in row["columns"] for row in map(json.loads, shown))


def test_a_near_duplicates_twin_may_be_removed_by_a_step(project, rows):
    project.write("a/3.jsonl", [rows[89] | {"text": edited(rows[89]["text"], 1)}])
    built = project.build(dedup={"near": True}, corpus_steps=[{"cap:Cap": {"column": "source", "limit": 89}}])
    assert list(built.manifest["counts"]["removed"].items()) == [("near_duplicate", 1), ("Cap", 1)]


def test_editing_a_users_step_reruns_it_and_tokenizes_nothing(project, rows):
    first = project.materialize(corpus_steps=[{"cap:Cap": {"column": "source", "limit": 80}}])
    project.write("cap.py", CAP.read_text().replace(">= self.limit", "> self.limit"))
    second = project.materialize()
    assert (len(first.kept), len(second.kept), second.processed("document_tokens")) == (80, 81, 0)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("rnak", "there is no corpus step 'rnak'; did you mean rank"),
        ({"rank": "scroe"}, "no document has the column 'scroe'.*did you mean score"),
        ({"rank": "author"}, "rank cannot order author"),
        ({"rank": {"column": "score", "sources": "b"}}, "corpus_steps.rank.sources: there is no source 'b'"),
        ({"cap:Cap": {"column": "author", "sources": "b"}}, "corpus_steps.Cap.sources: there is no source 'b'"),
        ({"cap:Cap": {"colunm": "author"}}, "cap:Cap.colunm: unknown key; did you mean column"),
        ({"cap:Cap": {"column": "author", "limit": 0}}, "no document is left to train on .of 90 records: 90 Cap"),
        ("mine:Filter", "no subclass of corpus_assets.steps.CorpusStep"),
        ({"mine:Undeclared": {"old": "a"}}, "changed a text; set `edits = True`"),
        ({"mine:EditByLength": {"old": "a"}}, "reads `tokens`, which are counted only after"),
        ("mine:Overwrite", "adds the column 'score', which documents have already"),
        ("mine:Rescale", "a corpus step changes no column"),
        ("mine:Fractions", "must give _count_half as integers"),
        ({"rank": "text"}, "text is the name of a column of the build's own"),
        ("mine:Twice", "several rows for one document"),
        ("mine:NoTable", "NoTable.decide gave a dict"),
        ("mine:NoHash", "must give its hash_column 'hash'"),
        ("mine:Failing", "mine:Failing failed with ZeroDivisionError.*in decide, line"),
    ],
)
def test_a_mistake_is_named(project, rows, step, message):
    with pytest.raises(CorpusError, match=message):
        project.build(corpus_steps=[step])


@pytest.mark.slow
def test_a_users_step_gives_the_same_bytes_on_dask(project, rows):
    steps = [{"mine:Replace": {"old": "ba"}}, "mine:FirstWords", {"cap:Cap": {"column": "author", "limit": 15}}]
    expected = project.build(corpus_steps=steps).sums
    shutil.rmtree(project.folder / "out")
    port = free_port()
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with (
        running([*dask, "scheduler", "--port", port, *local]),
        running([*dask, "worker", address, "--no-nanny", *local]),
    ):
        wait_for(lambda: listening(port))
        project.command("build", "recipe.yaml", "--cluster", address)
    assert project.latest().sums == expected
    assert ["test", "step_Cap"] in [key.path for key in project.instance().all_asset_keys()]


def test_a_users_step_may_have_the_names_that_embedding_steps_use(project, rows):
    project.write("like_named.py", LIKE_NAMED)
    built = project.build(corpus_steps=["like_named:LikeNamed"])
    assert [row["_similarity"] for row in built.table("columns")] == [0.5] * 90
