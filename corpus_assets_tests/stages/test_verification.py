"""Each check is shown damage that only it can see: the checksums are made right again afterwards."""

import gzip
import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from corpus_assets.errors import CorpusError, VerificationError
from corpus_assets.loader import TokenLoader
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.verification import Findings
from corpus_assets.stages.verify.checks import CHECKS
from corpus_assets.stages.verify.shares import shares_of
from corpus_assets.stages.verify.verification import require_passed, verify
from corpus_assets.stages.write import stream
from corpus_assets_tests.outputs import test_documents
from corpus_assets_tests.support.damage import array, damaged, described, failures, first, in_shares, raw, rows
from corpus_assets_tests.support.text import documents

SHARD = "train/train-00001-of-00008"
KEPT, REMOVED = "provenance/document-splits.parquet", "provenance/removed.parquet"


def token(at, value, offset=0):
    def damage(file):
        tokens = np.memmap(file, "<u2", "r+", offset)
        tokens[at] = value if tokens[at] != value else value + 1
        tokens.flush()

    return damage


def bump_first_id(records):
    records[0]["input_ids"][3] = 20 + (records[0]["input_ids"][3] == 20)


def move_a_boundary(records):
    records[1]["input_ids"].insert(0, records[0]["input_ids"].pop())


def sample_a_heldout(file):
    uid = first(pq.read_table(file.with_name("document-splits.parquet")).to_pylist(), split=2)["uid"]
    rows(lambda records: records[0].update(uid=uid))(file)


def point_at_a_copy(records):
    first(records, reason="near_duplicate")["kept_uid"] = first(records, reason="exact_duplicate")["uid"]


def name_a_group_in_two_sources(file):
    """As format 1 would have it: a validation host is also a train repository, under another key."""
    kept = pq.read_table(file.with_name("document-splits.parquet")).to_pylist()
    host, repository = (first(kept, source=source, split=split)["group_key"] for source, split in [(0, 1), (1, 0)])
    rows(lambda groups: first(groups, group_key=repository).update(group=first(groups, group_key=host)["group"]))(file)


def keep_an_excluded(column):
    def damage(file):
        gone = first(pq.read_table(file.with_name("removed.parquet")).to_pylist(), reason="excluded", source=1)
        digest = first(pq.read_table(file.with_name("excluded.parquet")).to_pylist(), uid=gone["uid"])["text_digest"]
        rows(lambda records: first(records, split=1).update({column: (gone | {"digest": digest})[column]}))(file)

    return damage


DAMAGE = [
    ("structure", f"{SHARD}.bin", raw(lambda data: data[:-2])),
    ("structure", f"{SHARD}.idx", raw(lambda data: data + b"\0")),
    ("structure", f"{SHARD}.idx", raw(lambda data: data[:17] + b"\4" + data[18:])),
    ("structure", f"{SHARD}.idx", raw(lambda data: data[:34] + bytes([data[34] ^ 1]) + data[35:])),
    ("structure", "train/manifest.json", described(lambda value: value["shards"].pop())),
    ("structure", "data/train-000000.parquet", rows(move_a_boundary)),
    ("structure", "data/train-000000.parquet", rows(list.pop)),
    ("structure", "packed/train-000000.parquet", rows(move_a_boundary)),
    ("structure", "flat/train.bin.gz", raw(lambda data: gzip.compress(gzip.decompress(data)[2:]))),
    ("structure", "flat/metadata.json", described(lambda value: value.update(dtype="int32"))),
    ("structure", "llmc/test_train_000001.bin", token(4, 9)),
    ("structure", "nanotron/test/test.ds.index", token(0, 1)),
    ("structure", "nanotron/test/test.ds.metadata", raw(lambda data: data.replace(b"|2", b"|4"))),
    ("structure", "manifest.json", raw(lambda data: data[:99])),
    (
        "structure",
        "manifest.json",
        described(lambda value: value["outputs"][0]["parts"][0].update(file="../outside.bin")),
    ),
    ("structure", "manifest.json", described(lambda value: value["counts"].pop("sources"))),
    ("structure", "manifest.json", described(lambda value: value["outputs"][3].pop("gzip"))),
    ("structure", "manifest.json", described(lambda value: value["settings"]["outputs"][0].update(format="other"))),
    ("framing", f"{SHARD}.bin", token(-1, 20)),
    ("framing", "flat/val.bin", token(-1, 20)),
    ("framing", "llmc/test_val_000000.bin", token(0, 20, 1024)),
    ("id_range", f"{SHARD}.bin", token(3, 600)),
    ("control_ids", f"{SHARD}.bin", token(3, 5)),
    ("control_ids", "validation-small/web.bin", token(3, 0)),
    ("token_content", f"{SHARD}.bin", token(3, 20)),
    ("token_content", "data/test-000000.parquet", rows(bump_first_id)),
    ("token_content", "packed/train-000000.parquet", rows(bump_first_id)),
    ("token_content", "flat/train.bin", token(3, 20)),
    ("token_content", "llmc/test_train_000002.bin", token(3, 20, 1024)),
    ("token_content", "nanotron/train/train-00001-of-00002.ds", token(3, 20)),
    ("uid_union", f"{SHARD}.ids.npy", array(lambda uids: uids + (np.arange(len(uids)) == 0))),
    ("uid_union", "provenance/order/flat/train.ids.npy", array(lambda uids: uids[::-1])),
    ("uid_union", "provenance/order/packed/train.rows.npy", array(lambda order: np.append(order[1], order[1:]))),
    ("accounting", REMOVED, rows(lambda records: records[0].update(row=10**6))),
    ("accounting", KEPT, rows(lambda records: records[1].update(row=records[0]["row"]))),
    ("accounting", "manifest.json", described(lambda value: value["counts"]["removed"].update(empty=1))),
    ("duplicates", KEPT, rows(lambda records: records[1].update(digest=records[0]["digest"]))),
    ("duplicates", REMOVED, rows(lambda records: first(records, reason="near_duplicate").update(similarity=0.79))),
    ("duplicates", REMOVED, rows(point_at_a_copy)),
    ("families", KEPT, rows(lambda records: first(records, split=0).update(family=first(records, split=1)["family"]))),
    (
        "families",
        KEPT,
        rows(lambda records: first(records, split=2).update(group_key=first(records, split=1)["group_key"])),
    ),
    ("families", "provenance/source-families.parquet", name_a_group_in_two_sources),
    ("exclusions", KEPT, keep_an_excluded("group_key")),
    ("exclusions", KEPT, keep_an_excluded("uid")),
    ("exclusions", KEPT, keep_an_excluded("digest")),
    ("exclusions", "provenance/heldouts.parquet", keep_an_excluded("uid")),
    ("tokenizer", "tokenizer/tokenizer.json", described(lambda value: value["model"]["merges"].pop())),
    ("tokenizer", "provenance/tokenizer-sample.parquet", sample_a_heldout),
    ("budget", KEPT, rows(list.pop)),
    ("shards", "manifest.json", described(lambda value: value["outputs"][0]["parts"][0].update(tokens=0))),
    ("continuity", "manifest.json", described(lambda value: value["frozen_files"].update({"test/web.bin": "0" * 64}))),
    ("loader", f"{SHARD}.bin", raw(lambda data: data[:-2])),
]


def test_an_intact_copy_passes_as_it_did_when_it_was_built(release_copy):
    (release_copy / ".gitattributes").touch()
    runner = in_shares(release_copy, 3)
    removed = pq.read_metadata(release_copy / "provenance/removed.parquet").num_rows
    assert [len(shares_of(release_copy, runner.sizes, rows)) for rows in (removed, 0)] == [3, 2]
    result = verify(runner, release_copy).as_json()
    assert result["passed"] and result == json.loads((release_copy / "verification.json").read_text())
    assert result["checks"]["loader"]["notes"][1].startswith("context 8192: 8 ranks")


def test_the_typed_manifest_holds_all_of_the_file(every_output):
    built = every_output[0]
    assert ReleaseFolder.open(built.folder).manifest.as_json() == built.manifest


def test_a_damaged_manifest_is_refused_with_its_key(release_copy):
    described(lambda value: value["outputs"][1]["parts"][0].update(tokens="many"))(release_copy / "manifest.json")
    with pytest.raises(CorpusError, match=r"manifest.json: it is damaged \(outputs.1.parts.0.tokens: .*copy it again"):
        ReleaseFolder.open(release_copy)


def test_every_check_has_its_damage():
    elsewhere = {"checksums", "phases"}  # below, and in test_phases.py
    assert {case[0] for case in DAMAGE + test_documents.DAMAGE} | elsewhere == set(CHECKS)


@pytest.mark.slow
@pytest.mark.parametrize(("check", "name", "damage"), DAMAGE, ids=[f"{check} {name}" for check, name, _ in DAMAGE])
def test_damage_fails_its_check(release_copy, check, name, damage):
    found = failures(damaged(release_copy, name, damage))
    assert check in found and "checksums" not in found
    assert name.partition("/")[0] in found[check] or name == "manifest.json"


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("README.md", raw(lambda data: data + b" ")),
        ("test/web.bin", lambda file: file.unlink()),
        ("manifest.json", lambda file: file.unlink()),
        ("SHA256SUMS", lambda file: file.unlink()),
        ("SHA256SUMS", raw(lambda data: b"")),
        ("train/extra.bin", lambda file: file.touch()),
    ],
)
def test_a_changed_missing_or_unlisted_file_is_named(release_copy, name, damage):
    damage(release_copy / name)
    assert name in failures(release_copy)["checksums"]


def test_a_loader_that_resumes_wrongly_fails(release_copy, monkeypatch):
    monkeypatch.setattr(TokenLoader, "load_state_dict", lambda *_: None)
    assert list(failures(release_copy)) == ["loader"]


def test_a_faulty_writer_cannot_move_latest(project, monkeypatch):
    project.write("a/a.jsonl", documents(20))
    good = project.build()
    project.write("a/b.jsonl", documents(20, 1))
    with monkeypatch.context() as patch, pytest.raises(VerificationError, match="token_content"):
        patch.setattr(stream, "copy_rows", lambda source, starts, target, *_: target.fill(9))
        project.build()
    assert project.latest().folder == good.folder and len(list(good.folder.parent.iterdir())) == 1
    assert len(project.build().kept) == 40


def test_a_failure_under_a_name_of_an_outputs_own_fails_verification(release_copy, monkeypatch):
    def check_loader(folder, manifest):
        findings = Findings()
        findings.expect(False, "my_check", "train/manifest.json", "it is wrong")
        return findings

    monkeypatch.setattr("corpus_assets.stages.verify.verification.check_loader", check_loader)
    result = verify(in_shares(release_copy), release_copy)
    assert not result.passed and not result.checks["structure"].passed
    with pytest.raises(VerificationError, match=r"train/manifest.json: it is wrong \(check my_check\)"):
        require_passed(result, release_copy, "build it again")
