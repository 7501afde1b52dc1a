"""Each archive holds a recipe, its inputs and the release that an earlier version built. Never rebuild one."""

import tarfile
from pathlib import Path

import pytest
import yaml

from corpus_assets.loader import TokenLoader, evaluate
from corpus_assets.release.layout import FORMAT_VERSION
from corpus_assets_tests.support.text import documents


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_release_verifies_loads_and_is_continued(project, version):
    with tarfile.open(Path(__file__).with_name("stored") / f"format-{version}.tar.xz") as archive:
        archive.extractall(project.folder, filter="data")
    project.settings = yaml.safe_load(project.file.read_text())
    old = project.latest()
    project.command("verify", old.folder)
    assert "kept in" in project.command("explain", old.folder, old.kept[0]["uid"]).stdout
    assert len(next(TokenLoader(old.folder, 64))) == 65
    assert evaluate(old.folder, "test", 64, lambda window: len(window.labels))[0].loss == 1

    project.write("web/new.jsonl", documents(3, 90))
    new = project.build()
    assert new.manifest["lineage"] == [old.folder.name] and new.manifest["carried"] == 0
    assert new.files("tokenizer/", "test/", "validation") == old.files("tokenizer/", "test/", "validation")
    assert [row for row in new.kept if row["file"] != "web/new.jsonl"] == old.kept
