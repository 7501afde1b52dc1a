"""A record that cleaning drops has no document number, and the release is as if it had one."""

import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from corpus_assets.commands.inspect.document_texts import DocumentTexts, Origin
from corpus_assets.errors import CorpusError
from corpus_assets.release import layout
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.stages.clean import corpus, thinned_text
from corpus_assets.stages.dedup.uids import _repeats
from corpus_assets.stages.provenance.document_tables import write_documents, write_removed
from corpus_assets_tests.support.text import documents

pytestmark = pytest.mark.usefixtures("small_pieces")

LONG = documents(30, words=(60, 90))
SHORT = [f"a short page, number {n}" for n in range(60)]


@pytest.fixture
def crawl(project):
    """One file of several pieces. Four in five records are too short or empty, and some of those are equal."""
    rows = []
    for n, text in enumerate(LONG):
        for page in (SHORT[2 * n], "", text, SHORT[n % 7], SHORT[2 * n + 1]):
            rows.append({"text": page, "site": f"s{n}" if page == text else f"s{n % 3}x", "score": len(rows) % 11})
    rows += [{"text": LONG[3], "site": "copy", "score": 5}, {"text": f"{LONG[5]} too", "site": "near", "score": 5}]
    project.write("a/0.jsonl", rows)
    project.source(group={"field": "site"}, keep=["score"], where="score > 0")
    project.configure(clean={"min_chars": 40}, dedup={"exact": True, "near": True}, split={"validation": 600})
    return project


def test_a_refresh_with_takedowns_is_the_same_as_with_every_record_numbered(crawl, monkeypatch):
    def history():
        shutil.rmtree(crawl.folder / "out", ignore_errors=True)
        first = crawl.build(clean={"min_chars": 40}, exclude=None, corpus_steps=[{"rank": "score"}])
        held_out = max(row["bytes"] for row in first.kept if row["split"])
        repeated = next(row["uid"] for row in first.removed if row["row"] == 48)  # its text occurs in other groups
        # The new limit drops the heldouts' records.
        exclude = {"groups": ["s1x"], "uids": [repeated]}
        return first, crawl.build(clean={"min_chars": 40, "max_chars": held_out - 1}, exclude=exclude)

    thinned = history()
    assert thinned[1].manifest["carried"] == 0 and thinned[1].reasons()[5] == "excluded"
    monkeypatch.setattr(thinned_text, "LEAST_DROPPED_SHARE", 1)
    assert [built.sums for built in history()] == [built.sums for built in thinned]


def test_only_documents_count_towards_the_limit_and_a_dropped_record_can_be_read(crawl, monkeypatch):
    monkeypatch.setattr(corpus, "MAX_DOCUMENTS", 45)
    built = crawl.build()
    assert len(built.kept) + len(built.removed) == 152
    rows = [row for row in built.kept + built.removed if row["row"] in (142, 144, 147)]
    texts = DocumentTexts(crawl.configure(), ReleaseFolder.open(built.folder))
    found = texts.read([Origin(row["uid"], 0, row["file"], row["row"], "split" in row) for row in rows], as_read=False)
    shown = {row["row"]: (found[row["uid"]].cleaned, found[row["uid"]].columns["score"]) for row in rows}
    assert shown == {142: (LONG[28], 10), 144: (SHORT[57], 1), 147: (LONG[29], 4)}
    with pytest.raises(CorpusError, match="documents pass the steps, and the limit is 45"):
        crawl.stage("dedup_clusters", clean=None)


def test_numbers_past_32_bits_go_through_dedup_the_plan_and_the_provenance(crawl, monkeypatch):
    def tables(name):
        shutil.rmtree(crawl.folder / "out", ignore_errors=True)
        build = crawl.stage("family_splits", exclude={"groups": ["s2x"]}, budget={"tokens": 3000, "sample": ["a"]})
        write_documents(crawl.folder / name, build.kept_columns.facts)
        write_removed(crawl.folder / name, build.kept_columns.facts, None, [])
        files = [crawl.folder / name / table for table in (layout.DOCUMENTS, layout.REMOVED)]
        return build, [row for file in files for row in pq.read_table(file).to_pylist()]

    _, expected = tables("small")
    gap, numbered = 2**32 - 70, corpus.Corpus._unthinned.func

    def after_a_gap(self):
        """Number the records as if their file began with `gap` others."""
        records = numbered(self)
        records.offsets = records.offsets + gap
        return records

    monkeypatch.setattr(corpus.Corpus, "_unthinned", property(after_a_gap))
    build, found = tables("large")
    assert found == [row | {"row": row["row"] + gap} for row in expected]
    past = {row.get("reason") for row in found if row["row"] > 2**32}
    assert past >= {None, "empty", "too_short", "excluded", "exact_duplicate", "near_duplicate", "over_budget"}
    assert build.duplicates.recalled.max() > 2**32 and build.duplicates.repeat_record.max() > 2**32


def test_a_repeated_uid_counts_the_equal_ones_in_all_earlier_blocks():
    rows = np.array([[10, 0, 3], [20, 1, 1], [10, 2**33, 2], [10, 2**34, 1]], np.uint64)
    assert _repeats(rows)[1].tolist() == [[2**33, 3], [2**34, 5]]
    assert [_repeats(part)[0] for part in (rows[:1], rows[1:2])] == [True, False]
