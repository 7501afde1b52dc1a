"""`corpus diff`, against the releases' own rows and decoded texts."""

import json
import struct
import tarfile
from collections import Counter
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from corpus_assets.cli.main import corpus
from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow


def diff(old, new, *arguments):
    return CliRunner().invoke(corpus, ["diff", str(old), str(new), *arguments], catch_exceptions=False).stdout


def counts(old, new):
    found = json.loads(diff(old.folder, new.folder, "--json"))
    return [found[name] for name in ("added", "dropped", "edited")], found


def fates(built):
    names = [source["name"] for source in built.manifest["counts"]["sources"]]
    return {
        row["uid"]: (names[row["source"]], row.get("reason") or ("train", "validation", "test")[row["split"]])
        for row in built.kept + built.removed
    }


def test_every_kind_of_change_is_counted(project):
    texts = documents(40, 1, (40, 60))
    project.write("a/0.jsonl", [*texts[:20], "one line\r\nand another line of text", "tiny", texts[0], "small"])
    project.write("a/1.jsonl", texts[20:25])
    project.write("a/2.jsonl", texts[25:30])
    old = project.build(dedup={"exact": True})
    project.write("a/1.jsonl", [texts[30], *texts[21:25]])
    (project.folder / "a/2.jsonl").unlink()
    project.write("b/0.jsonl", texts[29:34])
    new = project.build(
        sources=[{"name": name, "files": f"{name}/*"} for name in "ba"],
        dedup=None,
        clean={"min_chars": 10, "line_ends": True},
    )
    numbers, found = counts(old, new)
    assert numbers == [7, 8, 1] and found["unchanged"] == 24 and found["renamed"] == 1
    assert counts(new, old)[0] == [8, 7, 1]
    before, after = fates(old), fates(new)
    expected = Counter(
        (source, before.get(uid, (0, "absent"))[1], after.get(uid, (0, "absent"))[1])
        for uid, (source, _) in (before | after).items()
        if before.get(uid) != after.get(uid)
    )
    moves = found["moves"]
    assert {(m["source"], m["before"], m["after"]): m["documents"] for m in moves if not m["edited"]} == expected
    assert sum(m["tokens"] for m in moves) == sum(map(len, new.ids.values())) - sum(map(len, old.ids.values()))
    assert [one["key"] for one in found["settings"]] == ["sources.b", "dedup", "clean"]
    inputs = {one["file"]: one["change"] for one in found["inputs"]}
    assert inputs == {"a/1.jsonl": "changed", "a/2.jsonl": "removed", "b/0.jsonl": "added"}
    assert "7 added, 8 dropped, 1 edited" in diff(old.folder, project.folder / "out")

    (new.folder / "provenance/removed.parquet").write_bytes(b"PAR1")
    with pytest.raises(CorpusError, match="removed.parquet: it is missing or damaged"):
        counts(old, new)


def test_a_release_equals_its_copy(every_output, release_copy):
    shown = diff(every_output[0].folder, release_copy)
    assert "0 added, 0 dropped, 0 edited" in shown and shown.count("the same.") == 4


def test_a_new_tokenizer_edits_nothing_and_a_new_split_moves_documents(project):
    project.write("a/0.jsonl", documents(60, 2))
    old = project.build(split={"validation": 2000})
    new = project.build(fresh=True, tokenizer={"train": "bpe", "vocab_size": 330}, split={"test": 2000})
    numbers, found = counts(old, new)
    assert numbers == [0, 0, 0] and not found["same_tokenizer"] and not found["same_heldouts"]


def test_format_1_is_paired_by_place_since_its_uids_differ(project):
    with tarfile.open(Path(__file__).parents[1] / "stored" / "format-1.tar.xz") as archive:
        archive.extractall(project.folder, filter="data")
    project.settings = yaml.safe_load(project.file.read_text())
    old = project.latest()
    file = project.folder / old.kept[0]["file"]
    lines = file.read_text().splitlines(keepends=True)
    file.write_text(json.dumps(json.loads(lines[0]) | {"text": documents(1, 77)[0]}) + "\n" + "".join(lines))
    new = project.build(fresh=True, budget=None)
    over = sum(row["reason"] == "over_budget" for row in old.removed)
    numbers, found = counts(old, new)
    assert numbers == [1 + over, 0, sum(row["truncated"] for row in old.kept)]
    assert found["unchanged"] > 20


def test_the_manifest_and_diff_both_list_a_megatron_file_whose_index_alone_was_edited(project):
    def write_index(*lengths):
        header = struct.pack("<9sQBQQ", b"MMIDIDX", 1, 8, 2, 3)
        project.write("a/a.idx", header + struct.pack("<2i2q3q", *lengths, 0, 2 * lengths[0], 0, 1, 2))

    project.write("a/a.bin", struct.pack("<6H", 5, 6, 7, 8, 9, 10))
    write_index(2, 4)
    old = project.source(files="a/*.idx", format="megatron", eos_id=0).build(tokenizer=None)
    write_index(3, 3)
    new = project.build()
    changed = [entry["file"] for entry in counts(old, new)[1]["inputs"] if entry["change"] == "changed"]
    assert new.manifest["changes"]["files_changed"] == changed and len(changed) == 1
