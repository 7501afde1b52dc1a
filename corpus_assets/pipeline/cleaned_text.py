"""Names the cleaned text of each piece by all that decides it, and makes what is missing."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from corpus_assets.heldouts.continuity import Continuation
from corpus_assets.heldouts.frozen_text import FrozenText, load_frozen
from corpus_assets.heldouts.uncut_text import UncutText, load_uncut
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.partitions import require_partitions
from corpus_assets.pipeline.raw_sources import RawSources
from corpus_assets.pipeline.token_space import TokenSpace, trash_tokenizer
from corpus_assets.readers.chat import RENDERING_VERSION
from corpus_assets.recipe.sections import Near
from corpus_assets.release import layout as release
from corpus_assets.release.tables import read_batches
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.runner import Task, call
from corpus_assets.runtime.store import Store
from corpus_assets.stages.clean.cleaned_text import CleanedText
from corpus_assets.stages.clean.cleaner import TokenLimits, clean_piece
from corpus_assets.stages.clean.corpus import Block, Corpus
from corpus_assets.stages.clean.reasons import reason_names
from corpus_assets.stages.clean.screen_index import ScreenIndex, build_index
from corpus_assets.stages.clean.signatures import Permutations, Signatures, Signer
from corpus_assets.stages.clean.source_checks import check_source
from corpus_assets.stages.clean.steps import Step, StepResult
from corpus_assets.stages.clean.verdicts import InputFields, Judgement, Verdicts, judge_piece, names_in
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer
from corpus_assets.steps.protocol import Operator
from corpus_assets.steps.registry import spell_step
from corpus_assets.tokenizer.chat_template import ChatFormat


class Cleaner:
    """`space` is called only for token sources, chats with markers, and a trash filter with the recipe's tokenizer."""

    def __init__(
        self,
        context: Context,
        inputs: Inputs,
        raw: RawSources,
        continuation: Continuation,
        near: Near | None,
        space: Callable[[], TokenSpace],
    ) -> None:
        self.context, self._recipe, self._store = context, context.recipe, context.store
        self._inputs, self._raw, self._continuation, self._space = inputs, raw, continuation, space
        self._near = near

    @cached_property
    def trash_tokenizer(self) -> StoredTokenizer | None:
        return trash_tokenizer(self.context, self._continuation, self._space, self._raw.pieces)

    @cached_property
    def _operators(self) -> list[list[tuple[Operator, str]]]:
        """For each source its steps, each with a fingerprint of its own settings, version and ingredients."""

        def ready(step: Operator) -> tuple[Operator, str]:
            spelled = spell_step(step)
            if self.trash_tokenizer and (trash := self._recipe.clean.trash) and spelled == spell_step(trash):
                step = step.model_copy(update={"tokenizer": str(self.trash_tokenizer.path)})
            return step, fingerprint(spelled, step.version, step.ingredients())

        return [list(map(ready, self._recipe.steps_for(source))) for source in self._recipe.sources]

    @cached_property
    def _step_reasons(self) -> list[tuple[int, ...]]:
        names = reason_names(self._recipe)
        return [tuple(names.index(step.reason) for step, _ in own) for own in self._operators]

    def _limits(self, piece: Piece) -> TokenLimits:
        return self._space().limits if piece.source.pretokenized else TokenLimits()

    def _chat(self, piece: Piece) -> ChatFormat | None:
        marked = self._recipe.has_chat_markers(piece.source)
        return self._space().markups.inputs[piece.source.name].chat if marked else None

    def _plan(self, piece: Piece) -> tuple[list[Step], CleanedText]:
        """A step's result is named by the piece and by the steps up to it, so an edit reruns only those from it on."""
        spans = [span.identity() for span in piece.spans]
        content: object = self._raw.content(piece) or [span.file.location for span in piece.spans]
        key = fingerprint(content, spans, piece.source.reading(), vars(self._limits(piece)))
        if piece.source.chat:
            key = fingerprint(key, RENDERING_VERSION, self._chat(piece))
        steps = []
        for operator, identity in self._operators[piece.code]:
            steps.append(Step(operator, self._store.entry(StepResult, key, identity)))
            key = steps[-1].result.key
        return steps, self._store.entry(CleanedText, key)

    def steps_of(self, piece: Piece) -> list[Step]:
        return self._plan(piece)[0]

    def is_cleaned(self, piece: Piece) -> bool:
        return bool(self._raw.content(piece)) and self._plan(piece)[1].ready()

    @cached_property
    def signer(self) -> Signer:
        """Indexes the screens and stores the permutations, unless that is done."""
        near, screens, checksums = self._near, self._inputs.screens, self._raw.checksums
        screen, permutations, tasks = None, None, dict[ScreenIndex | Permutations, Task]()
        if near:
            permutations = self._store.entry(Permutations, near.hashes)
            tasks[permutations] = (permutations.write, near.hashes)
        if screens:
            checksums.compute(self.context, [(file, own) for own, files in screens for file in files])
            screen = self._store.entry(
                ScreenIndex, [(own, list(map(checksums.of_content, files))) for own, files in screens]
            )
            tasks[screen] = (build_index, screen, screens)
        self.context.run(
            "Preparing screens and signatures", call, [task for own, task in tasks.items() if not own.ready()]
        )
        return Signer(screen, near, permutations)

    def _signer_for(self, pretokenized: bool) -> Signer:
        return Signer() if pretokenized else self.signer

    def _block(self, piece: Piece | None, pretokenized: bool, text: CleanedText) -> Block:
        signatures = self._store.entry(Signatures, text.key, self._signer_for(pretokenized).identity())
        if piece is None:
            return Block(None, pretokenized, text, signatures)
        judgement = None
        if conditions := self._recipe.conditions_for(piece.source):
            fields = self._store.entry(InputFields, text.key, names_in(conditions))
            verdicts = self._store.entry(Verdicts, text.key, [own[:2] for own in conditions])
            judgement = Judgement(conditions, fields, verdicts)
        return Block(piece, pretokenized, text, signatures, self._step_reasons[piece.code], judgement)

    def blocks_of(self, pieces: list[Piece]) -> list[Block]:
        unknown = (self._raw.partition(piece) for piece in pieces if not self._raw.content(piece))
        require_partitions(self._recipe, "raw_sources", unknown)
        return list(map(self.block_of, pieces))

    def block_of(self, piece: Piece) -> Block:
        return self._block(piece, piece.source.pretokenized, self._plan(piece)[1])

    def trial(self, store: Store, signed: bool) -> "Cleaner":
        """The same steps, with their results in another store, for pieces that need not be checksummed."""
        context = replace(self.context, store=store)
        trial = Cleaner(context, self._inputs, self._raw, self._continuation, self._near, self._space)
        trial._operators, trial.signer = self._operators, self.signer if signed else Signer()
        return trial

    @cached_property
    def source_names(self) -> list[str]:
        """The recipe's sources, and then those that only frozen heldouts come from."""
        names = [source.name for source in self._recipe.sources]
        batches = read_batches(heldouts, ["source"]) if (heldouts := self._continuation.heldouts) else ()
        return names + sorted({name for batch in batches for name in batch["source"].unique().to_pylist()} - set(names))

    @cached_property
    def _frozen_blocks(self) -> list[Block]:
        """One of text and one of tokens, if heldouts are frozen."""
        if not (self._continuation.previous and self._continuation.heldouts):
            return []
        identity: list[object] = [
            release.read_checksums(self._continuation.previous.folder)[release.HELDOUTS],
            self.source_names,
        ]
        identity += sorted(self._continuation.joined_sources.items())
        return [self._block(None, kind, self._store.entry(FrozenText, identity, kind)) for kind in (False, True)]

    @cached_property
    def _uncut_block(self) -> Block | None:
        """If any frozen heldout was cut by line or substring dedup."""
        previous = self._continuation.previous
        checksums = release.read_checksums(previous.folder) if previous and self._continuation.heldouts else {}
        checksum = checksums.get(release.UNCUT_HELDOUTS)
        return self._block(None, False, self._store.entry(UncutText, "uncut", checksum)) if checksum else None

    @property
    def inherited_blocks(self) -> list[Block]:
        """Those that come from the previous release."""
        return [*self._frozen_blocks, *filter(None, [self._uncut_block])]

    def _text_task(self, block: Block) -> Task:
        if isinstance(block.text, UncutText) and (previous := self._continuation.previous):
            return load_uncut, block.text, previous.folder / release.UNCUT_HELDOUTS
        if block.piece is None:
            heldouts, repositories = self._continuation.heldouts, self._continuation.joined_sources
            return load_frozen, block.text, heldouts, block.pretokenized, self.source_names, repositories
        steps, limits = self._plan(block.piece)[0], self._limits(block.piece)
        return (
            clean_piece,
            block.text,
            block.piece,
            steps,
            limits,
            self.context.sizes.batch_bytes,
            self._chat(block.piece),
        )

    def clean(self, blocks: list[Block]) -> list[Block]:
        """Makes what is missing of `blocks`, the largest first, and returns those that needed work."""
        due = [block for block in blocks if not block.ready()]
        due.sort(key=lambda block: -block.piece.size if block.piece else 0)
        size = self.context.sizes.batch_bytes
        tasks = [(block, self._text_task(block), self._signer_for(block.pretokenized), size) for block in due]
        self.context.run("Cleaning", _clean_and_sign, tasks)
        return due

    @cached_property
    def _input_blocks(self) -> list[Block]:
        return self.blocks_of(self._raw.pieces)

    @property
    def blocks(self) -> list[Block]:
        """All that must be cleaned."""
        return self.inherited_blocks + self._input_blocks

    def is_complete(self) -> bool:
        return all(map(self._raw.content, self._raw.pieces)) and all(block.ready() for block in self.blocks)

    @cached_property
    def corpus(self) -> Corpus:
        """Raises, naming the partitions, unless every piece is cleaned."""
        missing = (self._raw.partition(block.piece) for block in self.blocks if not block.ready())
        require_partitions(self._recipe, "cleaned_text", missing)
        return Corpus(self._frozen_blocks + self._input_blocks, self.source_names, self.signer.near, self._uncut_block)

    @cached_property
    def warnings(self) -> list[str]:
        """Those of the sources. Raises if one of them cannot be used."""
        found = [warning for source in self._inputs.sources for warning in check_source(source, self.corpus)]
        return found + (self._space().warnings if self._recipe.uses_chat_template else [])


def _clean_and_sign(block: Block, make_text: Task, signer: Signer, batch_bytes: int) -> None:
    if not block.text.ready():
        call(*make_text)
    if block.piece and block.judgement and not block.judgement.verdicts.ready():
        judge_piece(block.judgement, block.piece, block.text, batch_bytes)
    if not block.signatures.ready():
        signer.write(block.signatures, block.text)
