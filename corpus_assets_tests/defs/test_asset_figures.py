"""What the assets show, against the release's own tables."""

from collections import Counter

import pytest

from corpus_assets.defs.graph import graph_of
from corpus_assets_tests.support.corpora import related_sources
from corpus_assets_tests.support.text import documents

STEPS = ["cleaned_text", "dedup_clusters", "document_tokens", "family_splits"]


def assert_accounted_for(built):
    """Each step takes in what the one before gave out, and their removals add up to the release's."""
    left, removed = len(built.kept) + len(built.removed), Counter()
    for values in (built.reports[step].values for step in STEPS):
        assert values["documents in"] == left
        for name, count in values.items():
            if sign := {"removed": 1, "no longer": -1}.get(name.partition(": ")[0]):
                removed[name.partition(": ")[2]] += sign * count
                left -= sign * count
        left += values.get("heldouts carried", 0)
        assert values["documents out"] == left
    assert +removed == Counter(row["reason"] for row in built.removed)
    assert left == built.manifest["counts"]["documents"] == built.reports["token_binaries"].values["documents"]


def summed(built, step, name):
    return sum(own[name] for own in built.reports[step].by_partition.values())


def test_the_steps_account_for_every_record_and_six_outputs_count_a_token_once(every_output):
    built = every_output[0]
    assert_accounted_for(built)
    assert "exclude" in built.reports["cleaned_text"].values["preview"]
    tokens = sum(row["length"] for row in built.kept)
    assert built.reports["token_binaries"].values["tokens"] == summed(built, "token_binaries", "tokens") == tokens
    assert summed(built, "cleaned_text", "documents in") == built.reports["cleaned_text"].values["documents in"]
    families = len({row["family"] for row in built.kept})
    assert built.manifest["counts"]["families"] == built.reports["family_splits"].values["families"] == families


@pytest.mark.slow
def test_a_refresh_that_overrules_cleaning_and_carries_heldouts_is_accounted_for(project):
    rows = related_sources(project, count=120)
    first = project.materialize(tokenizer=None, outputs=[{"format": "documents"}])
    (project.folder / "web/1.jsonl").unlink()
    second = project.materialize(where="length(text) > 700")
    dedup = second.reports["dedup_clusters"].values
    assert dedup["no longer: filtered"] and dedup["heldouts carried"] == second.manifest["carried"]
    for built in (first, second):
        assert_accounted_for(built)
        encoded = built.reports["document_tokens"].values["characters"]
        assert encoded == summed(built, "document_tokens", "characters") == built.manifest["counts"]["tokens"]
    assert first.reports["source_families"].values["families"] == len({row["family"] for row in first.kept})
    preview = first.reports["cleaned_text"].values["preview"]
    assert len(preview) == 4
    for shown in preview:
        file, row = shown["document"].split(":")
        assert shown["text"] and rows[file, int(row)]["text"].startswith(shown["text"])


def test_totals_wait_for_the_last_partition_and_warnings_outlast_an_unchanged_build(project):
    for number in range(4):
        project.write(f"a/{number}.jsonl", ["a", "b", *documents(1, number)])
    recipe = project.configure(clean={"min_chars": 5}, partitions=2)
    assert all(". " not in asset.work.__doc__ for asset in graph_of(recipe))
    assert list(project.run(["raw_sources", "cleaned_text"], {0})["cleaned_text"].values) == ["totals"]
    assert project.run(["raw_sources", "cleaned_text"], {1})["cleaned_text"].values["removed: too_short"] == 8
    for built in (project.run(), project.run()):
        (warning,) = built.manifest["warnings"]
        assert warning in built.messages and built.reports["cleaned_text"].values["documents out"] == 4
        assert built.reports["verification_report"].values["warnings"] == [{"warning": warning}]
