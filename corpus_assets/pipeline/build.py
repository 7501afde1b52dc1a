"""One recipe's results, each computed when it is first needed.

A global result is made on demand. A partitioned one is only ever made for the keys that were asked for, so a global
step that finds any missing names them instead of building on part of the data.
"""

from collections.abc import Iterable
from functools import cached_property

from corpus_assets.cleaning.cleaner import clean_piece
from corpus_assets.cleaning.corpus import Block, Corpus
from corpus_assets.cleaning.frozen_heldouts import load_frozen
from corpus_assets.cleaning.reasons import reason_names
from corpus_assets.cleaning.rules import Rules
from corpus_assets.cleaning.signatures import Marker, mark_piece, save_permutations
from corpus_assets.cleaning.source_checks import check_source
from corpus_assets.context import Context
from corpus_assets.decontam.screen_index import build_index
from corpus_assets.dedup.duplicates import decide_fates
from corpus_assets.dedup.substring import cut_repeats
from corpus_assets.errors import CorpusError
from corpus_assets.families.families import join_families
from corpus_assets.ingest.checksums import Checksums
from corpus_assets.ingest.pieces import Piece, pieces_of, spans_of, within_limit
from corpus_assets.mixing.selection import select
from corpus_assets.pipeline.continuity import Continuation, continue_from, previous_release
from corpus_assets.pipeline.graph import key_ranges
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.token_space import TokenSpace, settle_token_space
from corpus_assets.provenance.document_facts import Ledger
from corpus_assets.release import layout as release
from corpus_assets.release.layout import Release
from corpus_assets.release.tables import read_batches
from corpus_assets.runtime.runner import Task, call
from corpus_assets.runtime.store import Entry
from corpus_assets.tokens import vocabularies
from corpus_assets.tokens.token_ids import encode_block, tokens_entry
from corpus_assets.tokens.tokenized_corpus import Tokenized

# These settings of a source pick its files or judge the result, but do not change how a piece is read.
_NOT_READING = {"files", "release", "terms", "max_documents", "max_unreadable", "tokenizer"}


class Build:
    def __init__(self, context: Context, fresh: bool = False) -> None:
        self.context, self.recipe, self.cache = context, context.recipe, context.cache
        self.fresh = fresh
        self.inputs = Inputs(self.recipe)
        self.checksums = Checksums(self.recipe.work_folder)
        self._text_entries: dict[Piece, Entry] = {}

    @cached_property
    def pieces(self) -> list[Piece]:
        sources = self.inputs.sources
        return [piece for one in sources for piece in pieces_of(one, within_limit(self.context, one, spans_of(one)))]

    def partition(self, piece: Piece | None) -> int:
        """Frozen heldouts, which are no piece, belong to the first partition."""
        return piece.partition(self.recipe.partitions) if piece else 0

    def pieces_in(self, keys: set[int]) -> list[Piece]:
        return [piece for piece in self.pieces if self.partition(piece) in keys]

    def require(self, asset: str, missing: Iterable[int]) -> None:
        if keys := key_ranges(missing):
            raise CorpusError(
                f"{self.recipe.name}/{asset} is missing or stale in partitions {keys}; backfill those keys, "
                "or build everything"
            )

    def checksum_inputs(self, keys: set[int]) -> None:
        wanted = [(span.file, piece.source) for piece in self.pieces_in(keys) for span in piece.spans]
        self.checksums.compute(
            self.context, [*wanted, *((f, screen) for screen, own in self.inputs.screens for f in own)]
        )

    def checksummed(self) -> bool:
        """Whether the content of every input is known."""
        screens = (file for _, own in self.inputs.screens for file in own)
        pieces = (piece for piece in self.pieces if piece not in self._text_entries)
        return all(map(self.checksums.of_content, [*(span.file for piece in pieces for span in piece.spans), *screens]))

    @cached_property
    def previous(self) -> Release | None:
        return None if self.fresh else previous_release(self.recipe, self.context.observer.warn)

    @cached_property
    def continuation(self) -> Continuation:
        return continue_from(self.previous, self.inputs)

    @cached_property
    def space(self) -> TokenSpace:
        return settle_token_space(self.context, self.inputs, self.continuation)

    @cached_property
    def rules(self) -> Rules:
        trash, previous, tokenizer = self.recipe.clean.trash, self.continuation.previous, None
        if trash and previous and self.continuation.same_tokenizer:
            tokenizer = vocabularies.inherited(self.cache, previous.folder / release.TRASH_TOKENIZER)
        elif trash and trash.tokenizer != "self":
            tokenizer = vocabularies.loaded(self.context, trash.tokenizer, "clean.trash.tokenizer")
        elif trash:
            tokenizer = self.space.tokenizer or vocabularies.trained_for_trash(self.context, self.pieces)
        return Rules(self.recipe.clean, self.inputs.base, tuple(self.inputs.ingredients["custom"]), tokenizer)

    @cached_property
    def marker(self) -> Marker:
        near, screen, permutations = self.recipe.dedup.near, None, None
        tasks: list[Task] = []
        if near:
            permutations = self.cache.entry("permutations", near.hashes)
            tasks.append((save_permutations, permutations, near.hashes))
        if self.recipe.screen:
            self.checksum_inputs(set())
            content = [(own, list(map(self.checksums.of_content, files))) for own, files in self.inputs.screens]
            screen = self.cache.entry("screens", content)
            tasks.append((build_index, screen, self.inputs.screens))
        self.context.run("Preparing screens and signatures", call, [task for task in tasks if not task[1].ready()])
        return Marker(screen, near, permutations)

    def text_entry(self, piece: Piece) -> Entry | None:
        """None until the piece's files have been checksummed."""
        if piece not in self._text_entries:
            contents = [self.checksums.of_content(span.file) for span in piece.spans]
            if not all(contents):
                return None
            spans = [(span.file.format, span.file.compression, span.file.folder, *span[1:]) for span in piece.spans]
            limits, settings = self.space.limits, piece.source.model_dump(mode="json", exclude=_NOT_READING)
            treatment = [limits.largest_id, limits.eos] if piece.source.pretokenized else self.rules.identity()
            self._text_entries[piece] = self.cache.entry("text", contents, spans, settings, treatment)
        return self._text_entries[piece]

    def is_cleaned(self, piece: Piece) -> bool:
        text = self.text_entry(piece)
        return text is not None and text.ready()

    def blocks_of(self, pieces: list[Piece]) -> list[Block]:
        texts = list(map(self.text_entry, pieces))
        self.require(
            "raw_sources", (self.partition(piece) for piece, text in zip(pieces, texts, strict=True) if not text)
        )
        return [
            self.block(piece, piece.source.pretokenized, text)
            for piece, text in zip(pieces, texts, strict=True)
            if text
        ]

    def _marker_for(self, piece: Piece | None, pretokenized: bool) -> Marker:
        marker = self.marker
        return Marker() if pretokenized else Marker(marker.screen if piece else None, marker.near, marker.permutations)

    def block(self, piece: Piece | None, pretokenized: bool, text: Entry) -> Block:
        marks = self.cache.entry("marks", text.key, self._marker_for(piece, pretokenized).identity())
        return Block(piece, pretokenized, text, marks)

    def _reading(self, block: Block) -> Task:
        if block.piece is None:
            return load_frozen, block.text, self.continuation.heldouts, block.pretokenized, self.source_names
        return clean_piece, block.text, block.piece, self.rules, self.space.limits, self.context.sizes.batch_bytes

    def clean(self, blocks: list[Block]) -> list[Block]:
        """Makes what is missing of `blocks`, the largest first, and returns those that needed work."""
        due = [block for block in blocks if not block.ready()]
        due.sort(key=lambda block: -block.piece.size if block.piece else 0)
        tasks = [(block, self._reading(block), self._marker_for(block.piece, block.pretokenized)) for block in due]
        self.context.run("Cleaning", _read_and_mark, tasks)
        return due

    @cached_property
    def source_names(self) -> list[str]:
        names = [source.name for source in self.recipe.sources]
        if heldouts := self.continuation.heldouts:
            stored = {
                name for batch in read_batches(heldouts, ["source"]) for name in batch["source"].unique().to_pylist()
            }
            names += sorted(stored - set(names))
        return names

    @cached_property
    def corpus(self) -> Corpus:
        blocks = self.blocks_of(self.pieces)
        self.require("cleaned_text", (self.partition(b.piece) for b in blocks if not b.ready()))
        if self.previous and self.continuation.heldouts:
            identity = [release.read_checksums(self.previous.folder)[release.HELDOUTS], self.source_names]
            frozen = [self.block(None, kind, self.cache.entry("text", identity, kind)) for kind in (False, True)]
            self.clean(frozen)
            blocks = frozen + blocks
        return Corpus(blocks, self.source_names)

    @cached_property
    def source_warnings(self) -> list[str]:
        return [warning for source in self.inputs.sources for warning in check_source(source, self.corpus)]

    @cached_property
    def fates(self) -> Entry:
        for warning in self.source_warnings:
            self.context.observer.warn(warning)
        return decide_fates(self.context, self.corpus)

    @cached_property
    def texts(self) -> list[Entry]:
        return cut_repeats(self.context, self.corpus, self.fates)

    @cached_property
    def families(self) -> Entry:
        return join_families(self.context, self.corpus, self.fates)

    @cached_property
    def tokenizer(self) -> Entry | None:
        if self.space.tokenizer or not self.recipe.trains_tokenizer:
            return self.space.tokenizer
        return vocabularies.trained(self.context, self.corpus, self.fates, self.families, self.texts)

    def _tokenizer_for(self, block: Block) -> Entry | None:
        return None if block.pretokenized else self.tokenizer

    @cached_property
    def tokens(self) -> list[Entry]:
        pairs = zip(self.corpus.blocks, self.texts, strict=True)
        return [tokens_entry(self.cache, text, self._tokenizer_for(block)) for block, text in pairs]

    def encode(self, keys: set[int]) -> list[int]:
        """Encodes the blocks of these partitions, and returns the numbers of those that needed it."""
        blocks = self.corpus.blocks
        due = [
            n for n, block in enumerate(blocks) if self.partition(block.piece) in keys and not self.tokens[n].ready()
        ]
        due.sort(key=lambda n: -blocks[n].text.info.get("bytes", 0))
        size = self.context.sizes.batch_bytes
        tasks = [(self.tokens[n], self.texts[n], self._tokenizer_for(blocks[n]), size) for n in due]
        self.context.run("Tokenizing", encode_block, tasks)
        return due

    @cached_property
    def tokenized(self) -> Tokenized:
        pairs = zip(self.corpus.blocks, self.tokens, strict=True)
        self.require("document_tokens", (self.partition(block.piece) for block, tokens in pairs if not tokens.ready()))
        # Without a tokenizer the dtype follows the ids, and must not shrink under frozen heldouts.
        earlier = [self.previous.manifest["largest_id"]] if self.previous and self.continuation.heldouts else []
        seen = [*earlier, *self.space.framing.after, *(tokens.info["largest_id"] for tokens in self.tokens)]
        largest = self.tokenizer.info["largest_id"] if self.tokenizer else max(seen)
        return Tokenized(
            self.corpus, self.fates, self.families, self.texts, self.tokens, self.tokenizer, self.space.framing, largest
        )

    @cached_property
    def selection(self) -> Entry:
        return select(self.context, self.tokenized, self.continuation.same_split)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.tokenized, self.selection, reason_names(self.recipe))


def _read_and_mark(block: Block, read: Task, marker: Marker) -> None:
    if not block.text.ready():
        call(*read)
    if not block.marks.ready():
        mark_piece(block.marks, block.text, marker)
