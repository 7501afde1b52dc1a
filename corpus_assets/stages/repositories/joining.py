"""Moves each surviving file's text, under its path, to the row of the file that leads its document."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.keys import sum_by
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.release.tables import to_numpy
from corpus_assets.runtime.memory import Sizes
from corpus_assets.runtime.shuffle import Runs, runs_in
from corpus_assets.runtime.table_shuffle import read_table_range, write_table_runs
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.survivors import NO_LEADER, BlockChanges, Outcome, Survivors
from corpus_assets.stages.repositories.plan import JoinPlan, RepositoryFiles, plan_documents
from corpus_assets.tokenizer.repository_format import RepositoryFormat

_MOVED = pa.schema([("leader", pa.int64()), ("position", pa.int64()), ("text", pa.large_string())])


class JoiningPass:
    """Is the `Pass` that joins files. A document's text is in the row of its first file, and the others' are empty."""

    def __init__(self, context: Context, before: Survivors) -> None:
        self._context, self._before = context, before
        self._outcome = context.store.entry(Outcome, before.verdicts.key, "joined", context.recipe.repositories)
        self._joined = {
            number: context.store.entry(BlockChanges, self._outcome.key, number)
            for number, block in before.corpus.inputs.items()
            if block.piece.source.repositories
        }

    @property
    def after(self) -> Survivors:
        texts = [self._joined.get(number, text) for number, text in enumerate(self._before.texts)]
        return replace(self._before, verdicts=self._outcome, texts=texts, joined=self._joined)

    def ready(self) -> bool:
        return self._outcome.ready() and all(entry.ready() for entry in self._joined.values())

    def run(self) -> None:
        context, before, corpus = self._context, self._before, self._before.corpus
        for code, source in enumerate(context.recipe.sources):
            blocks = {
                entry: RepositoryFiles(
                    corpus.blocks[n].text, before.texts[n], before.duplicates, before.verdicts, corpus.documents_in(n)
                )
                for n, entry in self._joined.items()
                if corpus.inputs[n].piece.code == code
            }
            if source.repositories and not all(entry.ready() for entry in blocks):
                context.store.clear_scratch()
                plan = plan_documents(context, list(blocks.values()), source.repositories.max_bytes)
                _join(context, blocks, plan, RepositoryFormat(*source.repositories.tokens))
                context.store.clear_scratch()
        reasons = before.reason.copy()
        for number, entry in self._joined.items():
            reasons[corpus.documents_in(number)][entry.leader != NO_LEADER] = Reason.JOINED
        with self._outcome.create() as draft:
            draft.append(reason=reasons)


def _join(
    context: Context, blocks: dict[BlockChanges, RepositoryFiles], plan: JoinPlan, format: RepositoryFormat
) -> None:
    moved = [context.store.entry(Runs, "repository files", number) for number in range(len(blocks))]
    sends = [(entry, files, plan, format, context.sizes) for entry, files in zip(moved, blocks.values(), strict=True)]
    reached = context.run("Moving files", _send, sends)
    runs = [runs_in([entry]) for entry in moved]

    def runs_for(rows: slice) -> list[Path]:
        """Return the runs that may hold files for these leaders. Inputs sorted by repository leave only a few."""
        near = (sent for sent, (low, high) in zip(runs, reached, strict=True) if low < rows.stop and high >= rows.start)
        return [run for sent in near for run in sent]

    size = context.sizes.run_bytes
    tasks = [(entry, files, plan, runs_for(files.rows), size) for entry, files in blocks.items() if not entry.ready()]
    context.run("Joining repositories", _write, tasks)


def _send(
    entry: Runs, files: RepositoryFiles, plan: JoinPlan, format: RepositoryFormat, sizes: Sizes
) -> tuple[int, int]:
    """Write the block's files to runs by their leaders, and return the least and the greatest of those."""
    places = plan.places(files.rows)
    rows, leaders, positions = places["document"] - files.rows.start, places["leader"], places["position"]
    paths, names = files.cleaned.paths(rows), files.cleaned.group_names(files.cleaned.group[rows])

    def batches() -> Iterator[tuple[np.ndarray, pa.Table]]:
        files.text.read_ahead(rows)
        for batch in chunks(files.text.lengths(rows), sizes.batch_bytes):
            columns = (
                column.to_pylist() for column in (names[batch], paths[batch], files.text.take(rows[batch]).strings())
            )
            texts = [
                ("" if position else format.opening(name)) + format.entry(path, content)
                for position, name, path, content in zip(positions[batch].tolist(), *columns, strict=True)
            ]
            yield leaders[batch], pa.table([leaders[batch], positions[batch], texts], _MOVED)

    write_table_runs(entry, batches(), sizes.run_bytes)
    return (int(leaders.min()), int(leaders.max())) if len(leaders) else (NO_LEADER, NO_LEADER)


def _write(entry: BlockChanges, files: RepositoryFiles, plan: JoinPlan, runs: list[Path], run_bytes: int) -> None:
    places, first, count = plan.places(files.rows), files.rows.start, files.cleaned.info.count
    rows, follows = places["document"] - first, places["position"] > 0
    leaders = np.full(count, NO_LEADER, np.int32)
    leaders[rows[follows]] = places["leader"][follows]
    sizes, repeats_path = np.zeros(count, np.int64), np.zeros(count, bool)
    sizes[rows[~follows]], repeats_path[rows] = places["joined_size"][~follows], places["repeats_path"]
    with entry.create() as draft:
        for batch in chunks(sizes, run_bytes // 2):
            moved = read_table_range(runs, first + batch.start, first + batch.stop, _MOVED)
            moved = moved.sort_by([("leader", "ascending"), ("position", "ascending")])
            texts = Ragged.from_strings(moved["text"].combine_chunks())
            lengths = sum_by(to_numpy(moved["leader"]) - first - batch.start, texts.lengths, batch.stop - batch.start)
            draft.append_rows(Ragged(texts.values, offsets_from(lengths)))
        draft.append(leader=leaders, repeats_path=repeats_path)
