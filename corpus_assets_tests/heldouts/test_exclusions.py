"""What `exclude` names is in no file of the release, as text or as tokens."""

import shutil

import pyarrow.parquet as pq
import pytest

from corpus_assets.commands.inspect.group_lookup import find_groups
from corpus_assets.errors import CorpusError
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets_tests.support.text import documents, edited

TEXTS = documents(90, 1)
PAGES = [{"text": text, "url": f"https://www.h{row % 30}.example/{row}"} for row, text in enumerate(TEXTS)]


@pytest.fixture
def first(project):
    project.write("a/a.jsonl", PAGES)
    return project.source(group={"host": "url"}, keep=["url"]).build(
        split={"validation": 4000, "test": 2000, "validation_small": 2000},
        outputs=[{"format": "megatron"}, {"format": "flat"}],
        report={"removed_text": True},
    )


def holds(built, text):
    """Whether any file has the start of the text, spelled out or as tokens."""
    ids = built.tokenizer.encode(text).ids[:20]
    marks = [text[:60].encode(), b"".join(number.to_bytes(2, "little") for number in ids)]
    for file in filter(lambda path: path.is_file(), built.folder.rglob("*")):
        content = str(pq.read_table(file).to_pylist()).encode() if file.suffix == ".parquet" else file.read_bytes()
        if any(mark in content for mark in marks):
            return True
    return False


def test_a_host_in_validation_is_taken_down_with_its_copies_and_stays_down(project, first):
    host = next(row["row"] % 30 for row in first.kept if row["split"] == 1)
    rows = range(host, 90, 30)
    (found,) = find_groups(ReleaseFolder.open(first.folder), f"https://WWW.h{host}.example/about")
    assert (found.group, found.split, found.documents) == (f"h{host}.example", "validation", 3)
    assert all(holds(first, TEXTS[row]) for row in rows)

    mirror = [TEXTS[host], TEXTS[host + 30] + " and one more", documents(1, 5)[0]]
    project.write("a/mirror.jsonl", [{"text": text, "url": "https://mirror.example"} for text in mirror])
    second = project.materialize(exclude={"groups": [found.group]})
    assert second.reasons("a/a.jsonl") == dict.fromkeys(rows, "excluded")
    assert second.reasons("a/mirror.jsonl") == {0: "excluded", 1: "excluded"}
    assert not any(holds(second, TEXTS[row]) for row in rows)
    others = {row["uid"]: first.ids[row["uid"]] for row in first.kept if row["split"] and row["row"] not in rows}
    assert {row["uid"]: second.ids[row["uid"]] for row in second.kept if row["split"]} == others
    assert second.files("test/", "flat/test") == first.files("test/", "flat/test")
    assert any("`exclude` removes 3 of the heldouts" in message for message in second.messages)

    shutil.rmtree(project.folder / "out/work")
    (project.folder / "a/a.jsonl").unlink()
    third = project.materialize()
    assert third.reasons("a/mirror.jsonl") == {0: "excluded", 1: "excluded"}
    assert not any(holds(third, TEXTS[row]) for row in rows)


@pytest.mark.slow
def test_a_heldout_whose_record_is_gone_can_be_excluded(project, first):
    gone = next(row for row in first.kept if row["split"])
    project.write("a/a.jsonl", PAGES[: gone["row"]] + PAGES[gone["row"] + 1 :])
    assert holds(project.build(), TEXTS[gone["row"]])
    assert not holds(project.build(exclude={"uids": [gone["uid"]]}), TEXTS[gone["row"]])


@pytest.mark.slow
def test_a_uid_stays_excluded_when_its_file_is_renamed(project, first):
    row = next(row for row in first.kept if not row["split"])
    (project.folder / "a/a.jsonl").rename(project.folder / "a/b.jsonl")
    project.write("uids.txt", f"\ufeff {row['uid']}\r\n\r\n")
    for name in ("a/c.jsonl", "a/d.jsonl"):
        project.write(name, [{"text": edited(TEXTS[row["row"]], 1), "url": None}])
        built = project.build(exclude={"uids": "uids.txt"})
        assert built.reasons("a/b.jsonl")[row["row"]] == built.reasons(name)[0] == "excluded"
    assert project.build(exclude=None).reasons("a/d.jsonl") == {}


def test_an_entry_that_matches_nothing_is_warned_of(project):
    project.write("a/a.jsonl", PAGES)
    built = project.source(group={"host": "url"}).build(exclude={"groups": ["https://H3.example/", "h3.exmple"]})
    assert built.reasons() == dict.fromkeys([3, 33, 63], "excluded")
    assert any("names what no document has: group h3.exmple;" in warning for warning in built.manifest["warnings"])


@pytest.mark.parametrize(
    ("exclude", "message"),
    [
        ({"groups": "h3.example"}, r"exclude.groups: cannot read the file .* write \[h3.example\]"),
        ({"uids": "a/a.jsonl"}, "exclude.uids: a/a.jsonl has the line .* not a uid"),
        ({"uids": ["seven"]}, "exclude.uids"),
    ],
)
def test_a_mistake_in_exclude_is_named(project, exclude, message):
    project.write("a/a.jsonl", PAGES)
    with pytest.raises(CorpusError, match=message):
        project.build(exclude=exclude)


@pytest.mark.parametrize("dedup", [{}, {"exact": True}])
def test_a_text_that_goes_for_its_solution_takes_its_copies_along(project, dedup):
    named, shared, other = documents(3)
    rows = [(named, "x = 1"), (shared, "x = 1"), (shared, "x = 2"), (other, "x = 3")]
    project.write("a/0.jsonl", [{"text": text, "answer": answer} for text, answer in rows])
    first = project.source(solution="answer").build(dedup=dedup)
    uid = next(row["uid"] for row in first.kept if row["row"] == 0)
    assert project.build(exclude={"uids": [uid]}).texts() == [other]
    project.write("a/1.jsonl", [{"text": "Another exercise.", "answer": "x = 2"}])
    assert project.build().texts() == [other, "Another exercise."]
