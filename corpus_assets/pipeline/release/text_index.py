"""Where a release's documents lie in the work folder and in the inputs, so that they can be read after the build."""

from typing import Self

from corpus_assets.pipeline.build import Build
from corpus_assets.readers.files import Span
from corpus_assets.release.layout import Json
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Entry, Store


class IndexedBlock(Info):
    """A block of the corpus, with the keys of its entries."""

    count: int
    pretokenized: bool
    text: str
    cut_text: str | None  # after line and substring dedup
    steps: list[str]
    step_names: list[str] = []
    spans: list[Span]  # none for frozen heldouts
    records: list[int]  # per span


class TextIndexInfo(Info):
    sources: list[Json]  # how each was read
    duplicates: str  # the key of the entry that has each document's uid
    blocks: list[IndexedBlock]
    screen: str | None = None


class TextIndex(Entry[TextIndexInfo]):
    kind = "indexes"

    @classmethod
    def of(cls, store: Store, release_id: str) -> Self:
        return store.entry(cls, release_id)


def write_text_index(build: Build, release_id: str) -> None:
    blocks = [
        IndexedBlock(
            count=block.count,
            pretokenized=block.pretokenized,
            text=block.text.key,
            cut_text=None if final is block.text else final.key,
            steps=[step.result.key for step in steps],
            step_names=[step.operator.name for step in steps],
            spans=list(block.piece.spans) if block.piece else [],
            records=block.text.info.records,
        )
        for block, final in zip(build.corpus.blocks, build.texts, strict=True)
        for steps in [build.cleaner.steps_of(block.piece) if block.piece else []]
    ]
    sources = [source.settings.how_to_read() for source in build.inputs.sources]
    screen = build.cleaner.signer.screen
    with TextIndex.of(build.context.store, release_id).create() as draft:
        draft.info = TextIndexInfo(
            sources=sources, duplicates=build.duplicates.key, blocks=blocks, screen=screen.key if screen else None
        )
