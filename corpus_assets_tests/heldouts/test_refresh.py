import copy
import json
import shutil

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.project import Project
from corpus_assets_tests.support.text import documents, edited

FROZEN = ("tokenizer/", "validation", "test/", "flat/val", "flat/test", "data/validation", "data/test")


@pytest.fixture(scope="module")
def original(tmp_path_factory, tokenizer_file):
    project = Project(tmp_path_factory.mktemp("original"), tokenizer_file)
    inputs = related_sources(project)
    project.build(outputs=[{"format": "megatron", "shards": 2}, {"format": "flat"}, {"format": "parquet"}])
    return project, inputs


@pytest.fixture
def first(project, original):
    """The first release of `project`, which is a copy of one that is built once."""
    shutil.copytree(original[0].folder, project.folder, symlinks=True, dirs_exist_ok=True)
    project.settings = copy.deepcopy(original[0].settings)
    built = project.latest()
    built.rows = [row | original[1][row["file"], row["row"]] for row in built.kept]
    return built


def one(built, source, held_out):
    return next(row for row in built.rows if row["source"] == source and bool(row["split"]) == held_out)


def assert_continues(first, second):
    assert second.folder != first.folder and second.files(*FROZEN) == first.files(*FROZEN)
    assert second.manifest["frozen_files"] and any("Continuing from" in message for message in second.messages)


def test_new_relatives_of_heldouts_are_removed_and_join_nothing(project, first):
    page, code, task, trained = one(first, 0, True), one(first, 1, True), one(first, 2, True), one(first, 0, False)
    new = documents(9, 50)
    project.write(
        "web/0a.jsonl",
        [
            {"text": new[0], "url": page["url"] + "/more"},
            {"text": code["text"], "url": "https://new1.example"},
            {"text": edited(page["text"], 1), "url": trained["url"]},  # a bridge to a train family
            {"text": task["solution"], "url": "https://new2.example"},
            {"text": new[1], "url": "https://new1.example"},  # related only to a relative
            {"text": new[2], "url": trained["url"]},
        ],
    )
    project.write("tasks/new.jsonl", [{"text": new[3], "solution": new[4], "raw": code["text"]}])
    second = project.build()
    assert_continues(first, second)
    assert second.reasons("web/0a.jsonl") == dict.fromkeys(range(4), "heldout_relative")
    assert second.reasons("tasks/new.jsonl") == {0: "heldout_relative"}
    assert [row for row in second.removed if row["reason"] != "heldout_relative"] == first.removed
    before, after = ({row["uid"]: row["split"] for row in built.kept} for built in (first, second))
    assert before.items() <= after.items() and [after[uid] for uid in after.keys() - before.keys()] == [0, 0]
    assert "2 added" in (second.folder / "README.md").read_text()


def test_heldouts_outlive_their_records_and_their_source(project, first):
    page, code = one(first, 0, True), one(first, 1, True)
    lines = (project.folder / page["file"]).read_text().splitlines()
    lines[page["row"]] = json.dumps({"text": "Rewritten entirely", "url": "https://elsewhere.example"})
    project.write(page["file"], "\n".join(lines))
    shutil.rmtree(project.folder / "code")
    web, _, tasks = project.settings["sources"]
    second = project.build(sources=[tasks, web])
    assert_continues(first, second)
    carried = {row["uid"] for row in second.table("carried")}
    assert carried == {page["uid"]} | {row["uid"] for row in first.kept if row["source"] == 1 and row["split"]}
    assert not carried & {row["uid"] for row in second.kept + second.removed}

    shutil.rmtree(project.folder / "out/work")
    shutil.rmtree(first.folder)
    project.write("more/a.jsonl", [edited(code["text"], 1), page["text"], *documents(3, 60)])
    third = project.build(sources=[{"name": "more", "files": "more/*"}, tasks, web])
    assert_continues(second, third)
    assert third.reasons("more/a.jsonl") == {0: "heldout_relative", 1: "heldout_relative"}


def test_moving_a_file_leaks_nothing(project, first):
    (project.folder / "web/1.jsonl").rename(project.folder / "web/moved.jsonl")
    second = project.build()
    assert_continues(first, second)
    held_out = {row["row"] for row in first.kept if row["file"] == "web/1.jsonl" and row["split"]}
    assert held_out and {second.reasons("web/moved.jsonl")[row] for row in held_out} == {"heldout_relative"}


@pytest.mark.slow
def test_extends_continues_from_elsewhere_and_then_from_its_own_latest(project, first):
    project.write("web/new.jsonl", [{"text": one(first, 1, True)["text"], "url": None}])
    second = project.build(output="elsewhere", extends="out/latest")
    assert_continues(first, second)
    assert second.reasons("web/new.jsonl") == {0: "heldout_relative"}
    assert project.materialize().folder == second.folder
    project.write("web/newer.jsonl", documents(2, 70))
    assert project.build().manifest["lineage"] == [first.folder.name, second.folder.name]


def test_frozen_heldouts_count_first_in_the_budget(project, first):
    for budget in [{"tokens": 60_000}, {"tokens": 60_000, "shares": {"web": 0.5, "code": 0.4, "tasks": 0.1}}]:
        second = project.build(budget=budget)
        assert_continues(first, second)
        assert sum(map(len, second.ids.values())) == 60_000


@pytest.mark.slow
def test_cut_and_truncated_heldouts_stay_as_they_were(project):
    shared = documents(1, 9, (30, 30))[0]
    for number in range(40):
        project.write(f"a/b{number}.jsonl", [f"{text} {shared}" for text in documents(3, number)])
    first = project.build(dedup={"substring": True}, budget={"tokens": 15_000}, split={"validation": 5000})
    assert any(row["truncated"] and row["split"] for row in first.kept)
    project.write("a/a.jsonl", documents(20, 80))
    assert_continues(first, project.build())


@pytest.mark.slow
def test_a_new_split_seed_resplits_without_tokenizing_and_warns(project, first):
    second = project.materialize(split=project.settings["split"] | {"seed": 2})
    assert second.files("tokenizer/") == first.files("tokenizer/") and second.files("test/") != first.files("test/")
    assert second.processed("cleaned_text") == second.processed("document_tokens") == 0
    assert any("may have seen the new heldouts" in message for message in second.messages)
    sampled = {row["uid"] for row in first.table("tokenizer-sample")}
    assert not any(row["split"] for row in second.kept if row["uid"] in sampled)
    assert project.materialize(output="scratch").files("tokenizer/") == first.files("tokenizer/")


@pytest.mark.slow
@pytest.mark.parametrize(
    "edit",
    [{"clean": {"min_chars": 700}}, {"steps": ["remove_whitespace"]}, {"dedup": None}, {"dedup": {"exact": True}}],
)
def test_an_edit_of_curation_changes_train_and_leaves_the_heldouts(project, first, edit):
    second = project.build(**edit)
    assert_continues(first, second)
    assert second.files("train/") != first.files("train/")
    members = {row["uid"] for row in first.table("heldouts")}
    assert not members & {row["uid"] for row in second.kept if not row["split"]}


@pytest.mark.slow
def test_a_new_tokenizer_encodes_the_same_heldouts_and_says_so(project, first):
    second = project.materialize(tokenizer={"train": "bpe", "vocab_size": 500})
    before, after = (
        {row["uid"]: (row["split"], text) for row, text in zip(built.kept, built.texts(), strict=True) if row["split"]}
        for built in (first, second)
    )
    assert before == after and second.tokenizer.get_vocab_size() == 500
    assert not before.keys() & {row["uid"] for row in second.table("tokenizer-sample")}
    assert any("encoded anew" in message for message in second.messages)


@pytest.mark.slow
@pytest.mark.parametrize("edit", [{"families": {"link_min_chars": 50}}, {"seed": 5}])
def test_an_edit_that_heldouts_cannot_honour_needs_fresh(project, first, edit):
    with pytest.raises(CorpusError, match=f"^{next(iter(edit))}: it has changed.*--fresh"):
        project.build(**edit)
    assert project.build(fresh=True).manifest["lineage"] == []
    assert (first.folder / "SHA256SUMS").read_text() == first.sums


def test_without_heldouts_the_tokenizer_is_kept_until_its_settings_change(project):
    project.write("a/a.jsonl", documents(50))
    first = project.build(tokenizer={"train": "bpe", "vocab_size": 400})
    project.write("a/b.jsonl", documents(50, 1))
    assert project.build().files("tokenizer/") == first.files("tokenizer/")
    assert project.build(tokenizer={"train": "bpe", "vocab_size": 450}).tokenizer.get_vocab_size() == 450


def test_a_quota_that_was_never_filled_is_not_filled_from_what_was_trained_on(project):
    project.write("a/a.jsonl", [{"text": text, "repo": "only"} for text in documents(50)])
    project.source(group={"field": "repo"}).build(split={"validation": 500})
    project.write("a/a.jsonl", [{"text": text, "repo": number} for number, text in enumerate(documents(50))])
    assert not any(row["split"] for row in project.build().kept)


def test_a_damaged_previous_release_is_not_continued_from(project, first):
    (first.folder / "provenance/heldouts.parquet").write_bytes(b"damaged")
    project.write("web/new.jsonl", documents(1))
    with pytest.raises(CorpusError, match="heldouts.parquet: it is missing or damaged"):
        project.build()


@pytest.mark.slow
def test_losing_the_latest_link_does_not_start_over(project, first):
    (project.folder / "out/latest").unlink()
    project.write("web/new.jsonl", documents(1))
    assert_continues(first, project.build())


@pytest.mark.parametrize("dedup", [None, {"exact": True}])
def test_short_heldouts_stay_out_of_train_when_their_file_moves(project, dedup):
    texts = documents(300, words=(5, 15))
    project.write("a/a.jsonl", texts)
    first = project.build(split={"validation": 1000}, dedup=dedup)
    project.write("a/a.jsonl", ["a new first row", *texts]).rename(project.folder / "a/b.jsonl")
    assert project.build().reasons() == {row["row"] + 1: "heldout_relative" for row in first.kept if row["split"]} != {}


def test_a_removed_member_guards_its_neighbours_even_after_its_file_moves(project):
    streams = [text.split() for text in documents(30, words=(230, 230))]
    a, b, c = ([" ".join(words[start : start + 200]) for words in streams] for start in (0, 15, 30))
    project.write("a/a.jsonl", a)
    project.write("a/b.jsonl", b)
    first = project.build(split={"validation": 4000}, dedup={"near": True})
    (project.folder / "a/b.jsonl").rename(project.folder / "a/moved.jsonl")
    project.write("a/c.jsonl", c)
    relatives = {row for row, reason in project.build().reasons("a/c.jsonl").items() if reason == "heldout_relative"}
    assert relatives == {row["row"] for row in first.kept if row["split"]} != set()


@pytest.mark.slow
def test_how_a_source_is_read_is_frozen_even_while_it_is_away(project, first):
    web, *others = project.settings["sources"]
    project.build(sources=others)
    for edit in [{"group": None}, {"text": "url"}]:
        with pytest.raises(CorpusError, match=f"{next(iter(edit))} of source web: it has changed"):
            project.build(sources=[web | edit, *others])


@pytest.mark.slow
def test_a_fresh_build_under_extends_is_not_undone_by_the_next(project, first):
    fresh = project.build(fresh=True, output="elsewhere", extends="out/latest", seed=9)
    assert project.materialize().folder == fresh.folder
    project.write("web/new.jsonl", documents(1))
    assert_continues(fresh, project.build())


def test_dropping_the_split_warns_that_heldouts_are_trained_on(project, first):
    assert "are now in train" in project.build(split=None).manifest["warnings"][-1]


def test_wider_ids_do_not_silently_rewrite_heldouts(project):
    project.write("a/a.jsonl", [{"ids": [number + 1] * 9} for number in range(50)])
    project.source(token_ids="ids", eos_id=0).build(tokenizer=None, split={"test": 50})
    project.write("a/b.jsonl", [{"ids": [70_000]}])
    with pytest.raises(CorpusError, match="dtype"):
        project.build()
