"""A heldout that line or substring dedup has cut keeps its relatives out of train, by its text before and after."""

import shutil

import pytest

from corpus_assets.pipeline.release import assembly
from corpus_assets_tests.support.damage import damaged, problems, rows
from corpus_assets_tests.support.project import TINY
from corpus_assets_tests.support.text import documents, jaccard, shingles

pytestmark = pytest.mark.slow

UNCUT = "provenance/uncut-heldouts.parquet"
NOTICE = documents(1, 99, (40, 41))[0].replace("\n", " ") + "\n"
BODIES = documents(40, 1, (60, 70))
RECORDS = [{"text": NOTICE + body, "repo": f"r{row // 2}", "path": f"{row}.py"} for row, body in enumerate(BODIES)]
LINES, SUBSTRING = {"lines": {"min_documents": 5}}, {"substring": {"min_bytes": 100}}
JOINED = {"group": {"field": "repo"}, "repositories": {"path": "path"}}


def first_build(project, cuts=LINES):
    """The release, and the input row of each heldout or file of one that lost the notice, by uid."""
    project.write("a/a.jsonl", RECORDS)
    built = project.build(dedup={"exact": True, "near": True} | cuts, split={"validation": 1500})
    cut = {row["uid"]: row["row"] for row in built.table("heldouts") if NOTICE not in row["text"]}
    assert len(cut) > 2 and all(
        jaccard(shingles(NOTICE + BODIES[row]), shingles(BODIES[row])) < 0.8 for row in cut.values()
    )
    return built, cut


def replace_by_near_copies(project, cut):
    """Of each text with the notice, and then of each without it."""
    project.write("a/a.jsonl", [record for row, record in enumerate(RECORDS) if row not in cut.values()])
    texts = [f"{start}{BODIES[row]} more" for start in (NOTICE, "") for row in cut.values()]
    project.write("a/b.jsonl", [{"text": text, "repo": f"fork{row}", "path": "p"} for row, text in enumerate(texts)])


def as_an_earlier_version(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(assembly, "write_uncut_heldouts", lambda *_: None)
        return first_build(project)


@pytest.mark.parametrize(
    ("cuts", "source"), [(LINES, {}), (SUBSTRING, {}), (LINES, JOINED)], ids=["lines", "substring", "joined"]
)
def test_near_copies_stay_out_of_train_once_the_records_have_left(project, cuts, source):
    settings = {"train": "bpe", "vocab_size": 400, "special_tokens": ["<|repo_name|>", "<|file_sep|>"]}
    project.source(**source).configure(tokenizer=settings)
    before, cut = first_build(project, cuts)
    assert {row["uid"]: row["text"] for row in before.table("uncut-heldouts")} == {
        uid: NOTICE + BODIES[row] for uid, row in cut.items()
    }
    replace_by_near_copies(project, cut)
    for dedup in ({"exact": True, "near": True} | cuts, None):
        shutil.rmtree(project.folder / "out/work")
        built = project.materialize(dedup=dedup, sizes=TINY)
        assert built.reasons("a/b.jsonl") == dict.fromkeys(range(2 * len(cut)), "heldout_relative")
        assert built.files("validation/", UNCUT) == before.files("validation/", UNCUT)
        assert not any("uncut" in message for message in built.messages)
    holders = [
        row["kept_uid"] if row["reason"] == "joined" else row["uid"]
        for row in before.table("heldouts")
        if row["uid"] in cut
    ]
    assert [row["kept_uid"] for row in built.removed if row["file"] == "a/b.jsonl"] == holders * 2


def test_a_takedown_removes_the_uncut_text_and_its_near_copies(project):
    before, cut = first_build(project)
    replace_by_near_copies(project, cut)
    gone, *others = cut
    built = project.build(exclude={"uids": [gone]})
    assert [row for row, reason in built.reasons("a/b.jsonl").items() if reason == "excluded"] == [0, len(cut)]
    assert [row["uid"] for row in built.table("uncut-heldouts")] == others

    copy = shutil.copytree(built.folder, project.folder / "copy")
    damaged(copy, UNCUT, rows(lambda records: records.append(before.table("uncut-heldouts")[0])))
    assert f"{UNCUT}: it holds the content of an excluded document" in problems(copy, "exclusions")


def test_a_release_without_the_table_gains_it_from_the_records(project, monkeypatch):
    before, cut = as_an_earlier_version(project, monkeypatch)
    project.write("a/c.jsonl", documents(1, 7))
    assert not before.files(UNCUT) and project.build().files(UNCUT)
    replace_by_near_copies(project, cut)
    assert project.build().reasons("a/b.jsonl") == dict.fromkeys(range(2 * len(cut)), "heldout_relative")


def test_uncut_texts_that_are_lost_are_counted_and_a_screen_finds_their_near_copies(project, monkeypatch):
    before, cut = as_an_earlier_version(project, monkeypatch)
    replace_by_near_copies(project, cut)
    built = project.materialize(screen=[{"files": str(before.folder / "provenance/heldouts.parquet")}])
    assert any(f"{len(cut)} heldouts were cut" in message for message in built.messages)
    assert len(built.reasons("a/b.jsonl")) == 2 * len(cut)
