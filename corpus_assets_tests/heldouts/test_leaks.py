"""Ways in which a heldout's relative could reach train, each with its right result."""

import shutil

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.text import documents

SPLIT = {"validation": 4000, "test": 2000}
BY_HOST = {"group": {"host": "url"}}


def pages(count, seed, hosts=40):
    texts = enumerate(documents(count, seed))
    return [
        {"text": text, "url": f"https://h{row % hosts}.example/{row}", "key": f"{seed}-{row}"} for row, text in texts
    ]


def source(name, folder=None, **settings):
    return {"name": name, "files": f"{folder or name}/*"} | settings


def rows(built, file, held_out):
    return {row["row"] for row in built.kept if row["file"] == file and bool(row["split"]) == held_out}


def hosts(built, held_out):
    return {row["row"] % 40 for row in built.kept if bool(row["split"]) == held_out}


@pytest.mark.parametrize("scope", [{}, {"scope": "source"}])
def test_a_host_is_one_group_in_all_sources_unless_its_scope_is_the_source(project, scope):
    project.write("a/a.jsonl", pages(80, 1))
    project.write("b/b.jsonl", pages(80, 2))
    built = project.build(sources=[source(name, group={"host": "url"} | scope) for name in "ab"], split=SPLIT)
    assert hosts(built, True) and bool(hosts(built, True) & hosts(built, False)) == bool(scope)


@pytest.mark.parametrize("key", ["derived_from", "solution"])
@pytest.mark.parametrize("quoted", ["\ufb01n", "fin"], ids=["as read", "as cleaned"])
def test_a_link_matches_a_text_as_read_or_as_cleaned(project, key, quoted):
    texts = documents(60, 1)
    project.write("a/a.jsonl", [f"{text} \ufb01n" for text in texts])
    project.write(
        "b/b.jsonl",
        [{"text": own, "raw": f"{text} {quoted}"} for own, text in zip(documents(60, 2), texts, strict=True)],
    )
    built = project.build(sources=[source("a"), source("b", **{key: "raw"})], clean={"normalize": "NFKC"}, split=SPLIT)
    assert rows(built, "a/a.jsonl", True) == rows(built, "b/b.jsonl", True) != set()


@pytest.mark.parametrize("scope", [{}, {"scope": "source"}])
def test_a_renamed_source_hides_no_group(project, scope):
    project.write("a/a.jsonl", pages(80, 1))
    first = project.build(sources=[source("a", group={"host": "url"} | scope)], split=SPLIT)
    project.write("a/new.jsonl", pages(40, 2))
    second = project.build(sources=[source("renamed", "a", group={"host": "url"} | scope)])
    assert second.reasons("a/new.jsonl") == dict.fromkeys(hosts(first, True), "heldout_relative")
    assert hosts(second, False) == hosts(first, False)


def test_a_source_that_is_renamed_and_regrouped_at_once_is_refused(project):
    project.write("a/a.jsonl", pages(80, 1))
    project.build(sources=[source("a", **BY_HOST)], split=SPLIT)
    with pytest.raises(CorpusError, match="group of source b, which has files of source a.*--fresh"):
        project.build(sources=[source("b", "a")])


@pytest.mark.slow
def test_a_wider_glob_keeps_the_meaning_of_folder_groups_or_is_refused(project):
    for year, seed in [(2025, 0), (2026, 100)]:
        for repository in range(20):
            project.write(f"dump/{year}/r{repository}/a.jsonl", documents(3, seed + repository))
    first = project.source(files="dump/2025/**", group={"folder": 1}).build(split=SPLIT)
    with pytest.raises(CorpusError, match="^files of source a .*--fresh"):
        project.source(files="dump/*/**", group={"folder": 1}).build()
    second = project.source(files=["dump/2025/**", "dump/2026/**"], group={"folder": 1}).build()
    held_out = {row["file"].replace("2025", "2026") for row in first.kept if row["split"]}
    assert {row["file"] for row in second.removed} == held_out != set()


@pytest.mark.slow
def test_a_wider_glob_is_refused_after_the_files_have_moved_and_changed(project):
    for repository in range(20):
        project.write(f"dump/2025/r{repository}/a.jsonl", documents(3, repository))
        project.write(f"dump/2026/r{repository}/b.jsonl", documents(3, 100 + repository))
    project.source(files="dump/2025/**", group={"folder": 1}).build(split=SPLIT)
    shutil.rmtree(project.folder / "dump/2025")
    project.source(files="dump/2026/**", group={"folder": 1}).build()
    with pytest.raises(CorpusError, match="^files of source a .*would leave the group r.*--fresh"):
        project.source(files="dump/*/**", group={"folder": 1}).build()


def test_uids_stay_when_other_rows_go(project):
    records = pages(120, 1) + [{"text": "twice", "url": None}] * 2
    project.write("a/a.jsonl", records)
    first = project.source(**BY_HOST).build(split=SPLIT)
    project.write("a/a.jsonl", records[8:])
    second = project.build()
    assert [(row["uid"], row["split"]) for row in second.kept] == [(row["uid"], row["split"]) for row in first.kept[8:]]
    assert len({row["uid"] for row in second.kept}) == 114 and not second.removed


def test_with_an_id_uids_outlive_a_renamed_and_reordered_file(project):
    records = pages(120, 1)
    project.write("a/a.jsonl", records)
    first = project.source(id="key", **BY_HOST).build(split=SPLIT)
    project.write("a/a.jsonl", records[::-1]).rename(project.folder / "a/b.jsonl")
    second = project.build()
    assert {row["uid"]: row["split"] for row in second.kept} == {row["uid"]: row["split"] for row in first.kept}
    assert second.manifest["carried"] == 0


def test_a_later_screen_that_matches_heldouts_is_counted_and_warned_of(project):
    texts = documents(80)
    project.write("a/a.jsonl", texts)
    first = project.materialize(split=SPLIT)
    held_out, trained = sorted(rows(first, "a/a.jsonl", True))[:3], min(rows(first, "a/a.jsonl", False))
    project.write("exam.jsonl", [texts[row] for row in [*held_out, trained]])
    second = project.materialize(screen=[{"files": "exam.jsonl"}])
    assert second.reasons() == {trained: "contaminated"} and second.files("validation") == first.files("validation")
    assert any("a screen matches 3 of the frozen heldouts" in message for message in second.messages)
    assert "of a screen, and stay: 3." in (second.folder / "README.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("split", [None, {"validation": 500}])
@pytest.mark.parametrize("full", [{}, {"max_documents": 60}, {"name": "renamed"}])
def test_a_trials_tokenizer_does_not_pass_to_the_full_build(project, split, full):
    project.write("a/a.jsonl", documents(80))
    trial = project.source(max_documents=30).build(tokenizer={"train": "bpe", "vocab_size": 400}, split=split)
    with pytest.raises(CorpusError, match="^max_documents of source a.*trial.*--fresh"):
        project.source(**full).build()
    assert project.build(fresh=True).files("tokenizer/") != trial.files("tokenizer/")


def test_a_short_text_that_stays_in_train_is_not_called_a_leak(project):
    short = [{"text": "All rights reserved.", "url": f"https://h{host}.example/legal"} for host in range(40)]
    too_large_to_hold_out = [page | {"url": short[0]["url"]} for page in pages(60, 3)]
    project.write("a/a.jsonl", [*short, *pages(80, 1), *too_large_to_hold_out])
    first = project.materialize(sources=[source("a", **BY_HOST)], split=SPLIT, dedup={"exact": True})
    assert 0 in rows(first, "a/a.jsonl", False)
    project.write("a/new.jsonl", pages(1, 2))
    second = project.materialize()
    assert 0 in rows(second, "a/a.jsonl", False)
    assert any(row["reason"] == "heldout_relative" and row["row"] < 40 for row in second.removed)
    assert not any("relatives of its heldouts" in message for message in second.messages)
