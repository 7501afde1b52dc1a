"""Each archive holds a recipe, its inputs and the release that an earlier version built. Never rebuild one."""

import tarfile
from pathlib import Path

import pytest
import yaml

from corpus_assets.loader import TokenLoader, evaluate
from corpus_assets.release.layout import FORMAT_VERSION
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.slow


def unpack(project, name):
    with tarfile.open(Path(__file__).parents[1] / "stored" / f"{name}.tar.xz") as archive:
        archive.extractall(project.folder, filter="data")
    project.settings = yaml.safe_load(project.file.read_text())
    return project.latest()


def fate(row):
    """Format 2 gave train documents new uids."""
    return row["file"], row["row"], row["split"], row["checksum"], row["split"] and row["uid"]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_release_verifies_loads_and_is_continued(project, version):
    old = unpack(project, f"format-{version}")
    project.command("verify", old.folder)
    assert "kept in" in project.command("explain", old.folder, old.kept[0]["uid"]).stdout
    assert len(next(TokenLoader(old.folder, 64))) == 65
    assert evaluate(old.folder, "test", 64, lambda window: len(window.labels))[0].loss == 1

    project.write("web/new.jsonl", documents(3, 90))
    new = project.materialize()
    assert new.manifest["lineage"] == [old.folder.name] and new.manifest["carried"] == 0
    assert new.files("tokenizer/", "test/", "validation") == old.files("tokenizer/", "test/", "validation")
    assert [fate(row) for row in new.kept if row["file"] != "web/new.jsonl"] == list(map(fate, old.kept))
    assert [(row["file"], row["row"], row["reason"]) for row in new.removed] == [
        (row["file"], row["row"], row["reason"]) for row in old.removed
    ]


def test_a_loader_state_of_the_first_release_goes_on_as_it_did_and_on_another_world_size(project):
    """The state, and the sums of each rank's next samples, come from that release's own loader."""
    folder = unpack(project, "format-1").folder
    state = {"release": "d56a8bf977008cbc", "world_size": 2, "context_length": 16, "seed": 4, "position": 9}
    for size in (2, 3):
        ranks = [TokenLoader(folder, 16, rank=rank, world_size=size, seed=4) for rank in range(size)]
        for loader in ranks:
            loader.load_state_dict(state)
        sums = [next(loader).sum() for _ in range(6 // size) for loader in ranks]
        assert sums == [5970, 6431, 5832, 5658, 5518, 5955]


def test_the_leaks_of_a_format_1_release_are_removed_and_named(project):
    """Its two sources share hosts, and its tasks derive from texts that NFKC changed."""
    old = unpack(project, "format-1-leaky")
    held_out = [row for row in old.kept if row["split"]]
    hosts = {row["row"] % 30 for row in held_out if row["source"] < 2}
    origins = {row["row"] for row in held_out if row["source"] == 0}
    derived = {row["row"] for row in held_out if row["source"] == 2}
    leaks = {
        (row["file"], row["row"])
        for row in old.kept
        if not row["split"]
        and (
            row["row"] in origins
            if row["source"] == 2
            else row["row"] % 30 in hosts or (not row["source"] and row["row"] in derived)
        )
    }
    new = project.materialize()
    assert {(row["file"], row["row"]) for row in new.removed} == leaks and len(leaks) > 10
    assert new.files("tokenizer/", "validation") == old.files("tokenizer/", "validation")
    assert any(f"had {len(leaks)} relatives of its heldouts in train" in message for message in new.messages)
    project.write("web/new.jsonl", [{"text": text, "url": None} for text in documents(1, 90)])
    assert len(project.materialize().removed) == len(leaks)


def test_a_format_1_release_keeps_the_tokenizer_that_it_loaded_from_a_models_folder(project):
    old = unpack(project, "format-1-loaded")
    for seed in (90, 91):
        project.write("a/new.jsonl", documents(3, seed))
        new = project.materialize()
        assert new.files("tokenizer/", "validation") == old.files("tokenizer/", "validation")
        assert new.manifest["frozen_files"] and not any("anew" in message for message in new.messages)
