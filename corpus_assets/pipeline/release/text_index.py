"""Records where a release's documents lie in the work folder and the inputs, so that they can be read later."""

from typing import Self

from corpus_assets.pipeline.build import Build
from corpus_assets.readers.files import Span
from corpus_assets.release.layout import Json
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Entry, Store, delete_entries


class IndexedBlock(Info):
    """Holds the keys of the entries of one block."""

    count: int  # of its documents
    pretokenized: bool
    text: str
    final_text: str | None  # if corpus steps edit it, or its files are joined
    steps: list[str]
    step_names: list[str]
    corpus_steps: list[str]
    spans: list[Span]  # none for frozen heldouts
    records: list[int]  # per span
    # If only some of its records are documents: the entry that lists those, and what the others' uids follow from.
    thinned: str | None = None
    source: str = ""
    first_record: int = 0


class TextIndexInfo(Info):
    sources: list[Json]  # how each was read
    duplicates: str  # the key of the entry that has each document's uid
    blocks: list[IndexedBlock]
    screen: str | None = None


class TextIndex(Entry[TextIndexInfo]):
    kind = "indexes"
    version = 2

    @classmethod
    def of(cls, store: Store, release_id: str) -> Self:
        return store.entry(cls, release_id)


def write_text_index(build: Build, release_id: str) -> None:
    """Record which entries of the work folder hold the documents of this release."""
    survivors, blocks = build.tokenized.survivors, []
    for number, (block, final) in enumerate(zip(build.corpus.blocks, survivors.texts, strict=True)):
        records = build.corpus.inputs.get(number)
        steps = build.cleaner.steps_of(records.piece) if records else []
        whole = build.corpus.records.blocks[number].text
        indexed = IndexedBlock(
            count=block.count,
            pretokenized=block.pretokenized,
            text=whole.key,
            final_text=None if final is block.text else final.key,
            steps=[step.result.key for step in steps],
            step_names=[step.operator.name for step in steps],
            corpus_steps=[changes.key for changes in survivors.changes_to(number)],
            spans=list(records.piece.spans) if records else [],
            records=whole.info.records,
            thinned=None if whole is block.text else block.text.key,
            source=records.piece.source.name if records else "",
            first_record=int(build.corpus.records.offsets[number]),
        )
        blocks.append(indexed)
    sources = [source.settings.how_to_read() for source in build.inputs.sources]
    screen = build.cleaner.signer.screen
    index = TextIndex.of(build.context.store, release_id)
    delete_entries([index])  # it may name entries that were lost and made again
    with index.create() as draft:
        draft.info = TextIndexInfo(
            sources=sources, duplicates=build.duplicates.key, blocks=blocks, screen=screen.key if screen else None
        )
