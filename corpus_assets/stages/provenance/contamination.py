"""Lists and counts every match between a document and a benchmark's item, whatever became of the document."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.release import layout as release
from corpus_assets.release.manifest import ScreenEntry
from corpus_assets.release.tables import write_table
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.screen_index import ScreenFiles, ScreenIndex
from corpus_assets.stages.clean.screen_search import Matches
from corpus_assets.stages.provenance.document_facts import Columns
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized


def _matches(data: Tokenized) -> Iterator[Matches]:
    """Yield each block's matches, with the documents' numbers as rows.

    A frozen heldout is listed by its input record, or by itself if that record has changed or vanished.
    """
    corpus, duplicates = data.corpus, data.duplicates
    for number, block in enumerate(corpus.blocks):
        if block.signatures.info.screened:
            rows, items, coverage = block.signatures.matches()
            documents = corpus.offsets[number] + rows
            listed = documents >= corpus.first_record
            frozen = documents[~listed]
            listed[~listed] = (duplicates.record[frozen] < 0) & (duplicates.reason[frozen] == Reason.KEPT)
            yield Matches(documents[listed], items[listed], coverage[listed])


def screen_entries(
    data: Tokenized, index: ScreenIndex, screens: ScreenFiles, checksums: list[list[str | None]]
) -> list[ScreenEntry]:
    """Describe each screen for the manifest, with the items and documents that matched."""
    starts = index.screen_starts
    is_hit, documents = np.zeros(starts[-1], bool), np.zeros(len(screens), np.int64)
    for matches in _matches(data):
        is_hit[matches.item] = True
        pairs = np.unique(matches.row * len(screens) + index.screens_of(matches.item))
        documents += np.bincount(pairs % len(screens), minlength=len(screens))
    return [
        ScreenEntry(
            name=screen.name or screen.files[0],
            action=screen.action,
            items=count.items,
            usable=count.usable,
            items_hit=int(is_hit[starts[number] : starts[number + 1]].sum()),
            documents=int(documents[number]),
            self_test=count.self_test,
            files=[file.name for file in files],
            checksums=checksums[number],
        )
        for number, ((screen, files), count) in enumerate(zip(screens, index.info.screens, strict=True))
    ]


def write_contamination(folder: Path, data: Tokenized, index: ScreenIndex, screens: list[ScreenEntry]) -> None:
    """Write a row for each pair of a document and an item that it holds."""
    names, actions = pa.array([screen.name for screen in screens]), pa.array([screen.action for screen in screens])
    file_names = pa.array([name for screen in screens for name in screen.files])

    def parts() -> Iterator[Columns]:
        for documents, items, coverage in _matches(data):
            numbers, (files, rows) = index.screens_of(items), index.origins(items)
            yield {
                "uid": data.duplicates.uid[documents],
                "benchmark": names.take(numbers),
                "item": items - index.screen_starts[numbers],
                "coverage": coverage.astype(np.float64).round(4),
                "action": actions.take(numbers),
                "item_file": file_names.take(files),
                "item_row": rows,
            }

    write_table(folder, release.CONTAMINATION, parts())
