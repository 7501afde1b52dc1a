"""Most tests run the stages without their assets, so the two ways must give the same release."""

import shutil

import numpy as np
import pytest

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.text import documents


@pytest.mark.slow
def test_stages_and_assets_give_the_same_bytes_in_a_first_build_a_refresh_and_an_unchanged_build(project):
    related_sources(project, count=120)
    sums = []
    for build in (project.build, project.materialize):
        first = build()
        added = project.write("web/new.jsonl", documents(5, 40))
        second, unchanged = build(), build()
        assert unchanged.folder == second.folder != first.folder
        sums.append((first.sums, second.sums))
        added.unlink()
        shutil.rmtree(project.folder / "out")
    assert sums[0] == sums[1]


def test_a_stage_runs_without_the_later_ones_and_decides_what_the_release_holds(project):
    project.write("a/a.jsonl", documents(40))
    with pytest.raises(CorpusError, match="test/document_tokens is missing or stale"):
        _ = project.stage("source_families", split={"validation": 1500}).tokenized
    splits = np.array(project.stage("family_splits").selection.split)
    assert splits.any() and not (project.folder / "out/latest").exists()
    assert splits.tolist() == [row["split"] for row in project.build().kept]
