"""The table of the text that heldouts had before line or substring dedup. A later build finds near copies by it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from corpus_assets.heldouts.heldout_table import GROUP_ROWS, heldout_members, taken_down
from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.lexer import squeeze
from corpus_assets.release import layout as release
from corpus_assets.release.tables import write_table
from corpus_assets.stages.clean.corpus import Block, Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.provenance.document_facts import Columns, DocumentFacts
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized

_BATCH_BYTES = 4_000_000

Share = tuple[Block, np.ndarray, np.ndarray]  # the rows of a block that hold uncut texts, and their heldouts' uids


def write_uncut_heldouts(folder: Path, facts: DocumentFacts) -> None:
    """Writes nothing if no heldout was cut."""
    shares = [share for share in (_carried(facts.data) if facts.corpus.frozen else _new(facts)) if len(share[1])]
    if shares:
        write_table(folder, release.UNCUT_HELDOUTS, _parts(shares), GROUP_ROWS)


def lost_uncut_texts(data: Tokenized) -> int:
    """The frozen heldouts that are known only as a cut left them, so that a near copy of their whole text may pass."""
    frozen, records = _without_uncut_text(data)
    return int(np.count_nonzero(_were_cut(data.corpus, frozen[records < 0])))


def _parts(shares: list[Share]) -> Iterator[Columns]:
    for block, rows, uids in shares:
        block.text.read_ahead(rows)
        for own in chunks(block.text.lengths(rows), _BATCH_BYTES):
            yield {"uid": uids[own], "text": block.text.take(rows[own]).strings()}


def _new(facts: DocumentFacts) -> Iterator[Share]:
    for number, documents in heldout_members(facts):
        block, cut, rows = facts.corpus.blocks[number], facts.data.cut_texts[number], facts.rows(number, documents)
        wanted = np.isin(facts.selection.reason[documents], [Reason.KEPT, Reason.JOINED])
        wanted &= cut.lengths(rows) < block.text.lengths(rows)
        yield block, rows[wanted], facts.data.duplicates.uid[documents[wanted]]


def _carried(data: Tokenized) -> Iterator[Share]:
    """Without the excluded heldouts, and with those that the previous release lacks while their records are there."""
    corpus, uids = data.corpus, data.duplicates.uid
    if corpus.uncut:
        rows = np.flatnonzero(np.isin(corpus.uncut_uids(), uids[_staying(data)]))
        yield corpus.uncut, rows, corpus.uncut_uids()[rows]
    frozen, records = _without_uncut_text(data)
    found = records >= 0
    records = np.sort(records[found][_were_cut(corpus, frozen[found])])
    yield from ((corpus.blocks[number], rows, uids[records[place]]) for number, rows, place in corpus.by_block(records))


def _staying(data: Tokenized) -> np.ndarray:
    """The frozen rows that keep their content: heldouts, and the files that are joined to them."""
    had_content = data.corpus.frozen_column(lambda frozen: frozen.former_reason, np.uint8) == Reason.KEPT
    return np.flatnonzero(had_content & ~taken_down(data.duplicates.reason[: data.corpus.frozen]))


def _without_uncut_text(data: Tokenized) -> tuple[np.ndarray, np.ndarray]:
    """The frozen rows that have no uncut text stored, and for each its record if that still has the text, or -1."""
    corpus, frozen = data.corpus, _staying(data)
    frozen = frozen[~np.isin(data.duplicates.uid[frozen], corpus.uncut_uids())]
    records = data.duplicates.record[frozen]
    digests = corpus.frozen_column(lambda own: own.text_digest[:, 0], np.uint64)[frozen]
    order = np.argsort(records)[np.count_nonzero(records < 0) :]
    for number, rows, place in corpus.by_block(records[order]):
        text = corpus.blocks[number].text
        # Other steps may clean the record otherwise now, or remove it and its text.
        differs = (text.text_digest[rows, 0] != digests[order[place]]) | (text.lengths(rows) == 0)
        records[order[place][differs]] = -1
    return frozen, records


def _were_cut(corpus: Corpus, frozen: np.ndarray) -> np.ndarray:
    """For sorted frozen rows, whether the text is shorter than it was when its keys were taken. This reads it."""
    shorter = np.zeros(len(frozen), bool)
    for number, rows, place in corpus.by_block(frozen):
        text = corpus.blocks[number].text
        for own in () if corpus.blocks[number].pretokenized else chunks(text.lengths(rows), _BATCH_BYTES):
            shorter[place][own] = squeeze(text.take(rows[own]))[1] < text.text_chars[rows[own]]
    return shorter
