"""Runs one corpus step over the survivors: chooses what it sees, names its results, and sums them up."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.settings import suggestion
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.applying import Application
from corpus_assets.stages.corpus_steps.batches import BlockReader
from corpus_assets.stages.corpus_steps.deciding import Decision, decide
from corpus_assets.stages.corpus_steps.features import BlockFeatures
from corpus_assets.stages.corpus_steps.lasting import LastingDecision, has_lasting_decision
from corpus_assets.stages.corpus_steps.new_copies import find_new_copies
from corpus_assets.stages.corpus_steps.sampling import sampled
from corpus_assets.stages.corpus_steps.searching import search
from corpus_assets.stages.corpus_steps.survivors import AppliedStep, BlockChanges, ChangesInfo, Outcome, Survivors
from corpus_assets.steps.corpus_protocol import BUILT_IN_COLUMNS, CorpusStep
from corpus_assets.steps.feature_protocol import FeatureStep
from corpus_assets.steps.protocol import ROW, TEXT
from corpus_assets.steps.registry import spell_step
from corpus_assets.steps.user_steps import UserCorpusStep


class StepPass:
    """Is the `Pass` of a corpus step. A document that the step removes gets the code `reason`.

    The release `previous` may have a lasting decision for it.
    """

    def __init__(
        self, context: Context, step: CorpusStep, reason: int, before: Survivors, previous: ReleaseFolder | None = None
    ) -> None:
        self._context, self._step, self._reason, self.before = context, step, reason, before
        with step.loaded() as loaded:
            self._loaded, self._edits = loaded, loaded.edits
            self._columns = [name for name in dict.fromkeys(loaded.columns()) if name != ROW]
        featured = self._featured = step if isinstance(step, FeatureStep) else None
        self.min_similarity = featured.min_similarity() if featured else None
        if self._edits and TEXT not in self._columns:
            self._columns.append(TEXT)
        self._reads_text = TEXT in self._columns or featured is not None
        made_of = [before.verdicts.key, spell_step(step), step.ingredients()]
        self.lasting = None
        if featured and has_lasting_decision(featured):
            self.lasting = LastingDecision(context.store, featured, previous, made_of)
        self.outcome = context.store.entry(Outcome, *([self.lasting.entry.key] if self.lasting else made_of))
        self._changes = {
            number: context.store.entry(BlockChanges, self.outcome.key, number)
            for number, block in before.corpus.inputs.items()
            if self._is_chosen(block.piece.source.name) and not self._obstacle(number)
        }
        corpus = before.corpus
        finished = [n for n, block in enumerate(corpus.blocks) if n not in corpus.inputs and not block.pretokenized]
        self._read_blocks = [*(finished if self._loaded.gathers_released_heldouts else []), *self._changes]
        texts = {number: before.texts[number] for number in self._read_blocks}
        self._features = BlockFeatures(context, featured, texts) if featured else None

    def _is_chosen(self, source: str) -> bool:
        return self._loaded.sources is None or source in self._loaded.sources

    def _obstacle(self, number: int) -> str | None:
        """Say why the step cannot take the records of block `number`, if it cannot."""
        block = self.before.corpus.inputs[number]
        if block.pretokenized and self._reads_text:
            return "it holds tokens and no text"
        if self._edits and (number in self.before.joined or self._context.recipe.has_chat_markers(block.piece.source)):
            return "an edit could break its markers"
        if self._edits and block.piece.source.masks_loss:
            return "an edit could break its loss mask"
        return None

    def passed_over(self) -> dict[str, str]:
        """Return the sources that the step is meant for and cannot take, each with the cause."""
        sources = ((block.piece.source.name, self._obstacle(n)) for n, block in self.before.corpus.inputs.items())
        return {source: obstacle for source, obstacle in sources if obstacle and self._is_chosen(source)}

    @property
    def after(self) -> Survivors:
        before, edited = self.before, self._changes if self._edits else {}
        return replace(
            before,
            verdicts=self.outcome,
            texts=[edited.get(number, text) for number, text in enumerate(before.texts)],
            file_texts=[edited.get(number, text) for number, text in enumerate(before.file_texts)],
            steps=(*before.steps, AppliedStep(self._step.name, self.outcome, self._changes)),
        )

    def ready(self) -> bool:
        is_decided = not self.lasting or self.lasting.entry.ready()
        return is_decided and self.outcome.ready() and all(entry.ready() for entry in self._changes.values())

    def run(self) -> None:
        context, readers = self._context, self._readers()
        removes_copies = self._edits and self._loaded.removes_new_copies and context.recipe.dedup.exact
        due = [number for number, entry in self._changes.items() if not entry.ready()]
        if due or (self.lasting and not self.lasting.entry.ready()):
            context.store.clear_scratch()
            if self._features:
                self._features.complete()
            deciding = partial(self._decide, list(readers.values()))
            decision = self.lasting.decision(deciding) if self.lasting else deciding()
            application = Application(self._step, decision, self._edits, removes_copies, self.before.column_names())
            tasks = [(self._changes[number], readers[number]) for number in due]
            context.run(f"{self._step.name}: applying", application.write, tasks)
            context.store.clear_scratch()
        self._write_outcome(removes_copies)

    def _decide(self, readers: list[BlockReader]) -> Decision:
        if self._featured and self._featured.searches:
            return search(self._context, self._featured, self.before.corpus, readers)
        size = self._featured.sample_size() if self._featured else None
        return decide(self._context, self._step, readers if size is None else sampled(readers, size))

    def _readers(self) -> dict[int, BlockReader]:
        """Return a reader for each block that the step gathers from, by its number."""
        before, corpus, released = self.before, self.before.corpus, self._loaded.gathers_released_heldouts
        built_in = [name for name in self._columns if name in BUILT_IN_COLUMNS]
        stored = before.column_schema(self._require_known([name for name in self._columns if name not in built_in]))
        sizes = self._context.sizes
        return {
            number: BlockReader(
                corpus.blocks[number],
                corpus.documents_in(number),
                before.texts[number],
                before.column_entries(number),
                before.duplicates,
                before.verdicts,
                before.token_counts,
                corpus.source_names,
                built_in,
                stored,
                not released,
                sizes.column_batch_bytes if isinstance(self._step, UserCorpusStep) else sizes.batch_bytes,
                self._features.entries[number] if self._features else None,
            )
            for number in self._read_blocks
        }

    def _require_known(self, stored: list[str]) -> list[str]:
        """Return the names `stored`. Raise if the step asks for a column that no document has at this point."""
        known = self.before.column_names()
        if missing := [name for name in stored if name not in known]:
            raise CorpusError(
                f"corpus_steps: {self._step.name}: no document has the column {missing[0]!r}, which a step must add "
                "or a source keep; " + suggestion(missing[0], [*known, *BUILT_IN_COLUMNS], "columns")
            )
        return stored

    def _write_outcome(self, removes_copies: bool) -> None:
        corpus, reasons = self.before.corpus, self.before.reason.copy()
        edited, bytes_cut, counts, columns = 0, 0, Counter[str](), dict[str, None]()
        seen = 0
        for number, entry in self._changes.items():
            seen += int(np.count_nonzero(reasons[corpus.documents_in(number)] == Reason.KEPT))
            reasons[corpus.documents_in(number)][entry.removed] = self._reason
            edited, bytes_cut = edited + entry.info.edited, bytes_cut + entry.info.bytes_cut
            counts.update(entry.info.counts)
            columns |= dict.fromkeys(entry.info.columns)
        if removes_copies and edited:
            copies = find_new_copies(self._context, self.before, self._changes, reasons)
            reasons[copies] = self._reason
            bytes_cut += sum(int(np.sum(self.after.texts[n].lengths(rows))) for n, rows, _ in corpus.by_block(copies))
        summary = self.lasting.summary(counts) if self.lasting else []
        with self.outcome.create() as draft:
            draft.append(reason=reasons)
            draft.info = ChangesInfo(
                edited=edited,
                bytes_cut=bytes_cut,
                counts={} if summary else counts,
                columns=list(columns),
                summary=summary,
                warnings=self._featured.warnings(counts, seen) if self._featured else [],
            )
