"""Names the cleaned text of each piece by all that decides it, and makes what is missing."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from corpus_assets.errors import DamagedFile
from corpus_assets.heldouts.continuity import Continuation
from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts, open_heldouts, with_retired_sources
from corpus_assets.pipeline.classifiers import Classifiers
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.partitions import HELDOUT_PARTITION, require_partitions
from corpus_assets.pipeline.raw_sources import RawSources
from corpus_assets.pipeline.token_space import TokenSpace, trash_tokenizer
from corpus_assets.recipe.sections import Near
from corpus_assets.recipe.sources import Source
from corpus_assets.recipe.where.conditions import WHERE_VERSION
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.runner import Task, call
from corpus_assets.runtime.store import Store, fetch_records
from corpus_assets.stages.clean.blocks import Block, InputBlock
from corpus_assets.stages.clean.cleaned_text import CleanedText
from corpus_assets.stages.clean.cleaner import TokenLimits, clean_piece
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import cleaning_reason_names
from corpus_assets.stages.clean.screen_index import ScreenIndex, build_index
from corpus_assets.stages.clean.signatures import Permutations, Signatures, Signer
from corpus_assets.stages.clean.source_checks import check_source
from corpus_assets.stages.clean.source_warnings import merged
from corpus_assets.stages.clean.steps import Step, StepResult, identity_of
from corpus_assets.stages.clean.thinned_text import ThinnedText
from corpus_assets.stages.clean.verdicts import InputFields, Judgement, Verdicts, judge_piece, names_in
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.damage import or_damage
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer
from corpus_assets.steps.protocol import Operator
from corpus_assets.steps.user_steps import Custom, UserStep
from corpus_assets.tokenizer.chat_template import ChatFormat


class Cleaner:
    """Cleans, screens and signs pieces.

    `space` is called only for token sources, chats with markers, and a trash filter with the recipe's tokenizer.
    """

    def __init__(
        self,
        context: Context,
        inputs: Inputs,
        raw: RawSources,
        continuation: Continuation,
        near: Near | None,
        space: Callable[[], TokenSpace],
        classifiers: Classifiers,
    ) -> None:
        self.context, self._recipe, self._store = context, context.recipe, context.store
        self._inputs, self._raw, self._continuation, self._space = inputs, raw, continuation, space
        self._near, self._classifiers, self._thins = near, classifiers, True

    @cached_property
    def trash_tokenizer(self) -> StoredTokenizer | None:
        return trash_tokenizer(self.context, self._continuation, self._space, self._raw.pieces)

    @cached_property
    def _operators(self) -> list[list[tuple[Operator, str]]]:
        """Return each source's steps, each with a fingerprint of its settings, version and ingredients."""
        trash_tokenizer = self.trash_tokenizer.path if self.trash_tokenizer else None
        listed = (self._recipe.steps_for(source, trash_tokenizer) for source in self._recipe.sources)
        return [
            [(step, identity_of(step)) for step in self._classifiers.with_models(code, steps)]
            for code, steps in enumerate(listed)
        ]

    @cached_property
    def _step_reasons(self) -> list[tuple[int, ...]]:
        names = cleaning_reason_names(self._recipe)
        return [tuple(names.index(step.reason) for step, _ in steps) for steps in self._operators]

    def _limits(self, piece: Piece) -> TokenLimits:
        return self._space().limits if piece.source.pretokenized else TokenLimits()

    def chat_of(self, source: Source) -> ChatFormat | None:
        """Return the format that renders the source's chats, if that puts markers into them."""
        return self._space().markups.inputs[source.name].chat if self._recipe.has_chat_markers(source) else None

    def _plan(self, piece: Piece) -> tuple[list[Step], CleanedText]:
        """Name each step's result by the piece and the steps up to it, so that an edit reruns only those from it on."""
        spans = [span.identity() for span in piece.spans]
        content: object = self._raw.content(piece) or [span.file.location for span in piece.spans]
        key = fingerprint(content, spans, piece.source.reading(), vars(self._limits(piece)))
        if piece.source.chat:
            key = fingerprint(key, piece.source.chat.version, self.chat_of(piece.source))
        steps = []
        for operator, identity in self._operators[piece.code]:
            steps.append(Step(operator, self._store.entry(StepResult, key, identity)))
            key = steps[-1].result.key
        return steps, self._store.entry(CleanedText, key)

    def steps_of(self, piece: Piece) -> list[Step]:
        return self._plan(piece)[0]

    def reading(self, piece: Piece) -> tuple[list[Operator], ChatFormat | None]:
        """Return the piece's steps, and the chat format that it is read with."""
        return [operator for operator, _ in self._operators[piece.code]], self.chat_of(piece.source)

    def is_cleaned(self, piece: Piece) -> bool:
        return bool(self._raw.content(piece)) and self._plan(piece)[1].ready()

    @cached_property
    def signer(self) -> Signer:
        """Name the screens' index and MinHash's permutations. `prepare` writes them."""
        near, screens, checksums = self._near, self._inputs.screens, self._raw.checksums
        permutations, screen = self._store.entry(Permutations, near.hashes) if near else None, None
        if screens:
            checksums.compute(self.context, [(file, settings) for settings, files in screens for file in files])
            contents = [(settings, list(map(checksums.of_content, files))) for settings, files in screens]
            screen = self._store.entry(ScreenIndex, contents)
        return Signer(screen, near, permutations)

    def prepare(self) -> None:
        """Index the screens and store MinHash's permutations, where those are missing."""
        signer, tasks = self.signer, list[Task]()
        if signer.near and signer.permutations and not signer.permutations.ready():
            tasks.append((signer.permutations.write, signer.near.hashes))
        if signer.screen and not signer.screen.ready():
            tasks.append((build_index, signer.screen, self._inputs.screens))
        self.context.run("Preparing screens and signatures", call, tasks)

    def _signer_for(self, pretokenized: bool) -> Signer:
        return Signer() if pretokenized else self.signer

    def _signatures(self, text: CleanedText, pretokenized: bool) -> Signatures:
        return self._store.entry(Signatures, text.key, self._signer_for(pretokenized).identity())

    def blocks_of(self, pieces: list[Piece]) -> list[InputBlock]:
        """Name the blocks of these pieces. Raise, naming the partitions, unless their files are checksummed."""
        unknown = (self._raw.partition(piece) for piece in pieces if not self._raw.content(piece))
        require_partitions(self._recipe, "raw_sources", unknown)
        return list(map(self.block_of, pieces))

    def block_of(self, piece: Piece) -> InputBlock:
        text, pretokenized, judgement = self._plan(piece)[1], piece.source.pretokenized, None
        if conditions := self._recipe.conditions_for(piece.source):
            fields = self._store.entry(InputFields, text.key, names_in(conditions))
            verdicts = self._store.entry(Verdicts, text.key, WHERE_VERSION, conditions)
            judgement = Judgement(conditions, fields, verdicts)
        signatures = self._signatures(text, pretokenized)
        thinned = self._store.entry(ThinnedText, text.key).of(text) if self._thins else None
        return InputBlock(text, signatures, pretokenized, piece, self._step_reasons[piece.code], judgement, thinned)

    def trial(self, store: Store, signed: bool) -> "Cleaner":
        """Return a cleaner with the same steps and another store, for pieces that need not be checksummed."""
        context = replace(self.context, store=store)
        trial = Cleaner(
            context, self._inputs, self._raw, self._continuation, self._near, self._space, self._classifiers
        )
        trial._operators, trial.signer = self._operators, self.signer if signed else Signer()
        trial._thins = False  # estimates scale up every record of the sample
        return trial

    @cached_property
    def _source_names(self) -> list[str]:
        return with_retired_sources([source.name for source in self._recipe.sources], self._continuation.heldouts)

    @cached_property
    def heldouts(self) -> FrozenHeldouts:
        return open_heldouts(self._store, self._continuation, self._source_names, self._signatures)

    def clean(
        self,
        blocks: list[InputBlock],
        with_heldouts: bool = False,
        on_damage: Callable[[Piece, DamagedFile], None] | None = None,
        saves_space: bool = True,
        then: Callable[[InputBlock], None] | None = None,
    ) -> list[InputBlock]:
        """Make what is missing of `blocks`, the largest first. Return those that needed work.

        Damage in a source that allows some goes to `on_damage`, and leaves its block unmade. If it `saves_space`, the
        text is compressed. A worker calls `then` with each block that it has made.
        """
        self.prepare()
        due = sorted((block for block in blocks if not block.ready()), key=lambda block: -block.piece.size)
        frozen = [block for block in self.heldouts.stored_blocks if with_heldouts and not block.ready()]
        tasks: list[Task] = [(_load, block, block.load, self._signer_for(block.pretokenized)) for block in frozen]
        sizes = self.context.sizes
        for block in due:
            piece, signer = block.piece, self._signer_for(block.pretokenized)
            steps = self.steps_of(piece)
            has_user_code = any(isinstance(step.operator, UserStep | Custom) for step in steps)
            infers_types = piece.source.keep or block.judgement or has_user_code
            # Reading ahead can meet damage past `max_documents`, and `memory` must not decide whether it does.
            size = sizes.column_batch_bytes if infers_types or piece.source.max_damaged_files else sizes.batch_bytes
            limits, chat = self._limits(piece), self.chat_of(piece.source)
            store_text = partial(clean_piece, block.text, piece, steps, limits, size, chat, saves_space)
            work = partial(_clean, block, store_text, signer, size, then)
            tasks.append((or_damage, piece.source, work))
        read = [0] * len(frozen) + [block.piece.size for block in due]
        for number, damage in self.context.as_done("Cleaning", call, tasks, read):
            if damage and not on_damage:
                raise damage
            if damage and on_damage:
                on_damage(due[number - len(frozen)].piece, damage)
        return due

    @cached_property
    def _input_blocks(self) -> list[InputBlock]:
        return self.blocks_of(self._raw.pieces)

    def _missing_partitions(self) -> list[int]:
        fetch_records(entry for block in self._input_blocks for entry in (block.text, block.signatures))
        missing = [self._raw.partition(block.piece) for block in self._input_blocks if not block.ready()]
        return missing + [HELDOUT_PARTITION for block in self.heldouts.stored_blocks if not block.ready()]

    def is_complete(self) -> bool:
        return all(map(self._raw.content, self._raw.pieces)) and not self._missing_partitions()

    @cached_property
    def corpus(self) -> Corpus:
        """Return the cleaned corpus. Raise, naming the partitions, unless every piece is cleaned."""
        require_partitions(self._recipe, "cleaned_text", self._missing_partitions())
        blocks = [block.numbered() for block in self._input_blocks]
        return Corpus(blocks, self._source_names, self.signer.near, self.heldouts.blocks).require_few_enough()

    def _blocks_with(self, records: np.ndarray) -> dict[int, tuple[InputBlock, np.ndarray]]:
        changed, corpus = dict[int, tuple[InputBlock, np.ndarray]](), self.corpus
        for number, rows, _ in corpus.records.by_block(records):
            block = corpus.inputs[number]
            if len(new := np.setdiff1d(rows, block.text.record_rows()) if block.records is not block else rows[:0]):
                text = self._store.entry(ThinnedText, block.text.key, new.tolist()).of(block.records.text)
                changed[number] = block.records.with_rows(text, self._signatures(text, block.pretokenized)), new
        return changed

    def recalled_blocks(self, records: np.ndarray) -> dict[int, InputBlock]:
        """Name, by their numbers, the blocks that change when the sorted `records` get document numbers."""
        return {number: block for number, (block, _) in self._blocks_with(records).items()}

    def recall(self, records: np.ndarray) -> Corpus:
        """Make what is missing of the corpus in which the sorted `records` have numbers too, and return it."""
        changed = self._blocks_with(records)
        tasks = [
            (block, rows, self._signer_for(block.pretokenized)) for block, rows in changed.values() if not block.ready()
        ]
        self.context.run("Recalling dropped records", _sign, tasks)
        return self.corpus.with_blocks({number: block for number, (block, _) in changed.items()}).require_few_enough()

    @cached_property
    def warnings(self) -> list[str]:
        """Return the warnings about the sources. Raise if one of them cannot be used."""
        records = self.corpus.records
        found = merged(warning for source in self._inputs.sources for warning in check_source(source, records))
        return found + (self._space().warnings if self._recipe.uses_chat_template else [])


def _clean(
    block: InputBlock,
    store_text: Callable[[], None],
    signer: Signer,
    batch_bytes: int,
    then: Callable[[InputBlock], None] | None,
) -> None:
    if not block.text.ready():
        store_text()
    if block.judgement and not block.judgement.verdicts.ready():
        judge_piece(block.judgement, block.piece, block.text, batch_bytes)
    _sign(block.numbered(), np.empty(0, np.int64), signer)
    if then:
        then(block.numbered())


def _sign(block: InputBlock, recalled: np.ndarray, signer: Signer) -> None:
    if isinstance(block.text, ThinnedText) and not block.text.ready():
        block.text.write(recalled)
    if not block.signatures.ready():
        signer.write(block.signatures, block.text)


def _load(block: Block, load: Task, signer: Signer) -> None:
    if not block.text.ready():
        call(*load)
    if not block.signatures.ready():
        signer.write(block.signatures, block.text)
