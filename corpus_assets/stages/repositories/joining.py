"""Moves each surviving file's text, under its path, to the row of the file that leads its document."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from corpus_assets.heldouts.frozen_text import DOCUMENTS, FrozenText
from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.keys import sum_by
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.release.tables import to_numpy
from corpus_assets.runtime.memory import Sizes
from corpus_assets.runtime.shuffle import Runs, runs_in
from corpus_assets.runtime.table_shuffle import read_table_range, write_table_runs
from corpus_assets.stages.clean.corpus import Block, Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.cut_text import CutInfo, FinalText, bytes_cut, cut_reasons
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.repositories.joined_text import NO_LEADER, JoinedText
from corpus_assets.stages.repositories.plan import JoinPlan, RepositoryFiles, plan_documents
from corpus_assets.tokenizer.repository_format import RepositoryFormat

_MOVED = pa.schema([("leader", pa.int64()), ("position", pa.int64()), ("text", pa.large_string())])


def joined_texts(context: Context, corpus: Corpus, duplicates: Duplicates, given: list[FinalText]) -> list[FinalText]:
    """For each block, the entry that holds its text once `join_repositories` has run."""

    def entry(number: int, block: Block) -> FinalText:
        if block.piece and (settings := block.piece.source.repositories):
            return context.store.entry(JoinedText, duplicates.key, context.recipe.dedup.cuts, settings, number)
        if not block.piece and block.frozen.in_repository.any():
            return context.store.entry(JoinedText, block.text.key)
        return given[number]

    return [entry(number, block) for number, block in enumerate(corpus.blocks)]


def join_repositories(context: Context, corpus: Corpus, duplicates: Duplicates, given: list[FinalText]) -> None:
    """Writes those of the `joined_texts` that are missing, from the `given` text of each block."""
    blocks = list(zip(joined_texts(context, corpus, duplicates, given), given, corpus.ranges(), strict=True))
    frozen = [(entry, block.text) for entry, _, (block, _) in blocks if not block.piece and not entry.ready()]
    context.run("Restoring joined heldouts", _restore, frozen)
    for code, source in enumerate(context.recipe.sources):
        own = {
            entry: RepositoryFiles(block.text, text, duplicates, rows)
            for entry, text, (block, rows) in blocks
            if isinstance(entry, JoinedText) and block.piece and block.piece.code == code
        }
        if source.repositories and not all(entry.ready() for entry in own):
            context.store.clear_scratch()
            plan = plan_documents(context, list(own.values()), source.repositories.max_bytes)
            _join(context, own, plan, RepositoryFormat(*source.repositories.tokens))
            context.store.clear_scratch()


def _restore(entry: JoinedText, frozen: FrozenText) -> None:
    with entry.create() as draft:
        for table in frozen.tables(DOCUMENTS):
            draft.append_rows(Ragged.from_strings(table["text"].combine_chunks()))
        draft.append(reason=cut_reasons(frozen), source=frozen.source)
        draft.info = CutInfo()


def _join(
    context: Context, blocks: dict[JoinedText, RepositoryFiles], plan: JoinPlan, format: RepositoryFormat
) -> None:
    moved = [context.store.entry(Runs, "repository files", number) for number in range(len(blocks))]
    sends = [(entry, files, plan, format, context.sizes) for entry, files in zip(moved, blocks.values(), strict=True)]
    reached = context.run("Moving files", _send, sends)
    runs = [runs_in([entry]) for entry in moved]

    def runs_for(rows: slice) -> list[str]:
        """Inputs that are sorted by repository leave each block only a few to open."""
        near = (own for own, (low, high) in zip(runs, reached, strict=True) if low < rows.stop and high >= rows.start)
        return [run for own in near for run in own]

    size = context.sizes.run_bytes
    tasks = [(entry, files, plan, runs_for(files.rows), size) for entry, files in blocks.items() if not entry.ready()]
    context.run("Joining repositories", _write, tasks)


def _send(
    entry: Runs, files: RepositoryFiles, plan: JoinPlan, format: RepositoryFormat, sizes: Sizes
) -> tuple[int, int]:
    """Writes the block's files to runs by their leaders, and gives the least and the greatest of those."""
    places = plan.places(files.rows)
    rows, leaders, positions = places["document"] - files.rows.start, places["leader"], places["position"]
    paths, names = files.cleaned.paths(rows), files.cleaned.group_names(files.cleaned.group[rows])

    def batches() -> Iterator[tuple[np.ndarray, pa.Table]]:
        files.text.read_ahead(rows)
        for own in chunks(files.text.lengths(rows), sizes.batch_bytes):
            columns = (column.to_pylist() for column in (names[own], paths[own], files.text.take(rows[own]).strings()))
            texts = [
                ("" if position else format.opening(name)) + format.entry(path, content)
                for position, name, path, content in zip(positions[own].tolist(), *columns, strict=True)
            ]
            yield leaders[own], pa.table([leaders[own], positions[own], texts], _MOVED)

    write_table_runs(entry, batches(), sizes.run_bytes)
    return (int(leaders.min()), int(leaders.max())) if len(leaders) else (NO_LEADER, NO_LEADER)


def _write(entry: JoinedText, files: RepositoryFiles, plan: JoinPlan, runs: list[str], run_bytes: int) -> None:
    places, first, count = plan.places(files.rows), files.rows.start, files.cleaned.info.count
    rows, follows = places["document"] - first, places["position"] > 0
    reasons, leaders = cut_reasons(files.text).copy(), np.full(count, NO_LEADER, np.int32)
    reasons[rows[follows]], leaders[rows[follows]] = Reason.JOINED, places["leader"][follows]
    sizes, repeats_path = np.zeros(count, np.int64), np.zeros(count, bool)
    sizes[rows[~follows]], repeats_path[rows] = places["joined_size"][~follows], places["repeats_path"]
    with entry.create() as draft:
        for own in chunks(sizes, run_bytes // 2):
            moved = read_table_range(runs, first + own.start, first + own.stop, _MOVED)
            moved = moved.sort_by([("leader", "ascending"), ("position", "ascending")])
            texts = Ragged.from_strings(moved["text"].combine_chunks())
            lengths = sum_by(to_numpy(moved["leader"]) - first - own.start, texts.lengths, own.stop - own.start)
            draft.append_rows(Ragged(texts.values, offsets_from(lengths)))
        draft.append(reason=reasons, leader=leaders, repeats_path=repeats_path)
        draft.info = bytes_cut([files.text])
