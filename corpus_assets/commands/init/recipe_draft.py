"""Drafts a working, commented recipe for the files given to `corpus init`."""

import json
import math
import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import yaml

from corpus_assets.commands.init.list_draft import ListDraft, is_list, without_damaged
from corpus_assets.commands.init.source_draft import Drafts, SourceDraft, draft_sources
from corpus_assets.commands.init.step_draft import StepDraft, draft_steps
from corpus_assets.errors import CorpusError
from corpus_assets.kernels import unicode
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.readers.detection import is_document
from corpus_assets.readers.registry import is_document_format
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sources import Source
from corpus_assets.release.group_keys import Label
from corpus_assets.stages.clean.groups import group_keys
from corpus_assets.stages.ingest import pieces
from corpus_assets.stages.ingest.documents import DocumentBatch, ReadSummary, group_field, read_documents
from corpus_assets.stages.ingest.misreads import misread_warning
from corpus_assets.stages.ingest.probe import leading_sample
from corpus_assets.stages.ingest.source_files import MOST_UNREADABLE_DOCUMENTS, ListedSource, list_sources
from corpus_assets.tokenizer.settings import TokenizerSettings
from corpus_assets.tokenizer.trainer import train_up_to

_BYTES_PER_TOKEN = 4
_SAMPLED_PIECES = 4
_WHOLLY_READ_BYTES = 32_000_000
_WHOLLY_PARSED_BYTES, _SAMPLED_DOCUMENTS = 4_000_000, 16  # PDFs and the like, which are slower to read
_TRIAL_BYTES = 2_000_000
_USUAL_VOCABULARY = 32768
_MANY_MARKS = 0.02  # of the characters
_SHOWN_DOCUMENTS, _SHOWN_CHARACTERS, _SHOWN_IDS, _SHOWN_FILES = 2, 200, 24, 10


class RecipeDraft(NamedTuple):
    text: str
    notes: list[str]  # its comments on what was read, and what was not


@dataclass
class _Trial:
    """Holds the estimates and examples from a trial read of part of a source."""

    steps: StepDraft
    tokens: float = 0  # these two are estimates for the whole source
    documents: float = 0
    pieces: int = 0
    records: int = 0
    unreadable: int = 0
    first_problem: str = ""
    first_skipped: str = ""
    has_documents: bool = False  # such as PDFs
    first_documents: list[Any] = field(default_factory=list)
    groups: dict[int, list[bytes]] = field(default_factory=lambda: defaultdict(list))


def draft_recipe(
    paths: list[str], folder: Path, encoding: str = "utf-8", format: str | None = None, base: str | None = None
) -> RecipeDraft:
    """Draft a recipe for these paths, to be saved in `folder`. Each source is tried, so that a build accepts it."""
    listed = ListDraft(paths[0], base) if is_list(paths, base) else None
    if listed and listed.is_untried:
        return _untried_recipe(listed, folder)
    drafts = Drafts([listed.sample(encoding, format)]) if listed else draft_sources(paths, encoding, format)
    sources = [source.settings for source in drafts.sources]
    stub = {"name": "draft", "sources": sources, "tokenizer": {"load": "any"}, "outputs": [{"format": "parquet"}]}
    recipe = Recipe.model_validate(stub)
    recipe._file = Path.cwd() / "recipe.yaml"
    if listed:
        sample = without_damaged(list_sources(recipe)[0])
        trials = [_try_list(sample, listed.count, paths[0])]
        drafts.sources = [listed.completed(drafts.sources[0], len(sample.files))]
    else:
        trials = list(map(_try_source, list_sources(recipe)))
    tokens, documents = sum(trial.tokens for trial in trials), sum(trial.documents for trial in trials)
    if not documents:
        cause = next((f" ({trial.first_skipped})" for trial in trials if trial.first_skipped), "")
        raise CorpusError(f"{paths[0]}: it holds no documents{cause}; give files that do")

    name = re.sub(r"\W", "_", sources[0]["name"] if len(sources) == 1 else "corpus")
    name = name if name[0].isalpha() else f"corpus_{name}"
    # Pieces hash into partitions, so with two for each, about one partition in seven stays empty.
    partitions = min(max(sum(trial.pieces for trial in trials) // 2, 1), 8 if tokens < 1e9 else 32)
    lines = [
        f"# About {tokens:,.0f} tokens in {documents:,.0f} documents. Paths start at this file's folder.",
        "# Check it with `corpus plan`, and run it with `corpus build`.",
        f"name: {_spelled(name)}",
        f"output: build/{name}",
        "seed: 1",
        f"partitions: {partitions}  # in Dagster; they never change the release",
        "sources:",
    ]
    notes = []
    for source, parsed, trial in zip(drafts.sources, recipe.sources, trials, strict=True):
        source_notes = _notes_on(parsed, trial)
        lines += _source_lines(source, trial, folder) + [f"    # {note}" for note in source_notes]
        notes += [f"{parsed.name}: {note}" for note in source_notes]
    left_out = [f"Left out: {_one_line(cause)}" for cause in drafts.left_out[:_SHOWN_FILES]]
    if len(drafts.left_out) > _SHOWN_FILES:
        left_out.append(f"Left out: {len(drafts.left_out) - _SHOWN_FILES:,} more files")
    lines += [f"# {note}" for note in left_out]
    return RecipeDraft("\n".join([*lines, *_later_sections(recipe, trials), ""]), notes + left_out)


def _untried_recipe(listed: ListDraft, folder: Path) -> RecipeDraft:
    """Draft the recipe for one of Common Crawl's lists, without fetching any of its files."""
    source, note = listed.untried_crawl(), f"The list names {listed.count:,} of Common Crawl's files; none was read."
    lines = [
        f"# {note} Paths start at this file's folder.",
        "# Check it with `corpus plan`, and try it with `corpus build --sample 0.01%`.",
        *("name: crawl", "output: build/crawl", "seed: 1", "partitions: 32", "sources:"),
        *_source_lines(source, _Trial(StepDraft()), folder),
        "dedup: {exact: true, near: true}",
        f"tokenizer: {{train: bpe, vocab_size: {_USUAL_VOCABULARY}}}  # or {{load: PATH_OR_HUB_ID}}",
        "split: {validation: 200e6, test: 100e6}  # tokens, in whole families",
        "outputs:",
        "  - {format: megatron, shards: 32}  # the world size must divide it",
    ]
    return RecipeDraft("\n".join([*lines, ""]), [note])


def _source_lines(source: SourceDraft, trial: _Trial, folder: Path) -> list[str]:
    settings, remarks = source.settings | {"files": _relative(source.settings["files"], folder)}, source.remarks
    if trial.steps.remark:
        settings["steps"], remarks["steps"] = trial.steps
    if trial.has_documents:
        settings["max_unreadable"] = f"{MOST_UNREADABLE_DOCUMENTS:.0%}"
        remarks["max_unreadable"] = "a damaged document is listed, and costs only itself"
    elif 200 * trial.unreadable > trial.records:
        settings["max_unreadable"] = f"{min(math.ceil(150 * trial.unreadable / trial.records) + 1, 100)}%"
        remarks["max_unreadable"] = f"{trial.unreadable:,} of {trial.records:,} are, such as: {trial.first_problem}"
    return [
        f"  {' ' if number else '-'} {key}: {_spelled(value)}"
        + (f"  # {_one_line(remarks[key])}" if key in remarks else "")
        for number, (key, value) in enumerate(settings.items())
    ]


def _notes_on(source: Source, trial: _Trial) -> list[str]:
    def shown(document: Any) -> str:
        whole = str(document[:_SHOWN_IDS].tolist()) if source.pretokenized else document.tobytes().decode()
        return _one_line(whole[:_SHOWN_CHARACTERS]) + ("..." if len(whole) > _SHOWN_CHARACTERS else "")

    notes = [f"Document {number}: {shown(document)}" for number, document in enumerate(trial.first_documents, 1)]
    if trial.has_documents:
        causes = [("unreadable", trial.first_problem), ("skipped", trial.first_skipped)]
        notes += [f"A file is listed as {reason}: {_one_line(cause)}" for reason, cause in causes if cause]
    texts = [] if source.pretokenized else [group[0][:4000] for group in list(trial.groups.values())[:100]]
    return notes + [f"Warning: {warning}" for warning in filter(None, [misread_warning(texts)])]


def _one_line(text: str) -> str:
    """Escape the characters that would end a YAML comment or control a terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _later_sections(recipe: Recipe, trials: list[_Trial]) -> list[str]:
    tokens, documents = sum(trial.tokens for trial in trials), sum(trial.documents for trial in trials)
    if recipe.sources[0].pretokenized:
        return ["outputs:", "  - {format: parquet}  # other formats need each source's eos_id"]
    marks = ", keep_marks: true" if any(map(_has_many_marks, trials)) else ""
    tokenizer = f"{{train: bpe, vocab_size: {_vocabulary_size(trials, tokens)}{marks}}}"
    lines = [
        "# screen:  # benchmarks that must not be trained on",
        "#   - {files: HumanEval.jsonl.gz, fields: [prompt, canonical_solution]}",
        "dedup: {exact: true, near: true}",
        f"tokenizer: {tokenizer}  # or {{load: PATH_OR_HUB_ID}}",
    ]
    tokens = sum(trial.tokens * _share_after_dedup(trial) for trial in trials)
    if documents >= 50 and tokens >= 500:
        validation = min(int(float(f"{tokens * (0.01 if tokens > 1e7 else 0.05):.1g}")), 200_000_000)
        lines.append(f"split: {{validation: {validation:_}, test: {validation // 2:_}}}  # tokens, in whole families")
    shards = 1 if tokens < 1e6 or documents < 200 else 8 if tokens < 1e9 else 32
    return [*lines, "outputs:", f"  - {{format: megatron, shards: {shards}}}  # the world size must divide it"]


def _has_many_marks(trial: _Trial) -> bool:
    """Tell whether a source writes its words with combining marks, as Indic scripts and Thai do."""
    text = "".join(group[0][:4000].decode(errors="ignore") for group in list(trial.groups.values())[:100])
    marks = sum(count for character, count in Counter(text).items() if unicode.category(character).startswith("M"))
    return marks > _MANY_MARKS * len(text)


def _share_after_dedup(trial: _Trial) -> float:
    """Estimate cautiously the share of a source that survives deduplication, from how well it compresses.

    Text without duplicates compresses to no less than a tenth, and duplicates add almost nothing.
    """
    text = b"".join(text for group in trial.groups.values() for text in group)[:_TRIAL_BYTES]
    return min(10 * len(pa.compress(text, "zstd")) / len(text), 1) if text else 1


def _spelled(value: Any) -> str:
    if isinstance(value, str) and not value.isprintable():
        return json.dumps(value)
    listed = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=10**9, sort_keys=False)
    return listed.strip()[1:-1]


def _relative(files: str | list[str] | dict[str, str], folder: Path) -> str | list[str] | dict[str, str]:
    if isinstance(files, dict):
        return {key: str(_relative(place, folder)) for key, place in files.items()}
    if isinstance(files, list):
        return [str(_relative(file, folder)) for file in files]
    return files if "://" in files or os.path.isabs(os.path.expanduser(files)) else os.path.relpath(files, folder)


def _try_list(sample: ListedSource, file_count: int, path: str) -> _Trial:
    """Try a sample of a list's files, and scale the estimates up to all of them."""
    if not sample.files:
        raise CorpusError(f"{path}: the files that were tried are all damaged; restore them")
    trial, scale = _try_source(sample), file_count / len(sample.files)
    trial.tokens, trial.documents = trial.tokens * scale, trial.documents * scale
    trial.pieces = min(file_count, round(sum(file.size for file in sample.files) * scale / pieces.PIECE_BYTES))
    return trial


def _try_source(source: ListedSource) -> _Trial:
    """Read a small source whole, or the start of a few pieces of a large one, and estimate its size."""
    all_pieces = list(pieces.pieces_of(source, pieces.spans_of(source)))
    size, read = sum(piece.size for piece in all_pieces), 0.0
    # The build also divides a large file that cannot be entered midway.
    trial = _Trial(
        draft_steps(source), pieces=max(len(all_pieces), size // pieces.PIECE_BYTES if len(source.files) < 10 else 0)
    )
    trial.has_documents = any(is_document_format(file.format) for file in source.files)
    if trial.has_documents:
        sampled = (
            all_pieces if size < _WHOLLY_PARSED_BYTES else all_pieces[:: len(all_pieces) // _SAMPLED_DOCUMENTS + 1]
        )
    else:
        sampled = all_pieces if size < _WHOLLY_READ_BYTES else all_pieces[:: max(len(all_pieces) // _SAMPLED_PIECES, 1)]
    for piece in sampled:
        sample, share = leading_sample(piece)
        read += piece.size * share
        for documents in read_documents(sample, 2**32 - 1, _TRIAL_BYTES, ReadSummary()):
            _note_batch(trial, trial.steps.applied_to(documents), source.settings)
    if 2 * trial.unreadable > trial.records:
        raise CorpusError(f"{source.files[0].name}: most of its records cannot be read: {trial.first_problem}")
    trial.tokens, trial.documents = (count * size / max(read, 1) for count in (trial.tokens, trial.documents))
    return trial


def _note_batch(trial: _Trial, documents: DocumentBatch, source: Source) -> None:
    rows, group = documents.payload, group_field(source)
    readable = [row for row in rows.lengths.nonzero()[0].tolist() if row not in documents.problems]
    if not source.pretokenized and trial.tokens < 4 * _TRIAL_BYTES:
        keys = [0] * len(rows) if group is None else group_keys(Label.of(documents.labels[group]), source)[0].tolist()
        for row in readable:
            trial.groups[keys[row] or -len(trial.groups)].append(rows[row][:100_000].tobytes())
    trial.first_documents += [rows[row] for row in readable[: _SHOWN_DOCUMENTS - len(trial.first_documents)]]
    trial.tokens += len(rows.values) / (1 if source.pretokenized else _BYTES_PER_TOKEN)
    trial.documents += len(readable)
    trial.records += len(rows) - len(documents.skipped)
    trial.unreadable += len(documents.problems)
    trial.first_problem = trial.first_problem or next(iter(documents.problems.values()), "")
    trial.first_skipped = trial.first_skipped or next(iter(documents.skipped.values()), "")
    trial.has_documents |= source.whole_files and any(is_document(run.member) for run in documents.members)


def _vocabulary_size(trials: list[_Trial], tokens: float) -> int:
    """Choose a vocabulary size that the tokenizer's training sample is sure to fill.

    A trial tokenizer is trained on less text than that sample: at most about a quarter of the groups.
    """
    texts = []
    for trial in trials:
        by_size = sorted(trial.groups.values(), key=lambda group: sum(map(len, group)))
        chosen = by_size[::4] if len(by_size) >= 100 else by_size[: len(by_size) // 8 + 1]
        texts.append(Ragged.from_texts([text.decode(errors="ignore") for group in chosen for text in group]))
    settings = TokenizerSettings(train="bpe", vocab_size=_USUAL_VOCABULARY)
    filled = train_up_to(settings, lambda: texts).tokenizer.get_vocab_size()
    if tokens > 2e7 and filled == _USUAL_VOCABULARY:
        return _USUAL_VOCABULARY
    return max(1 << (filled * 3 // 4).bit_length() - 1, 257)
