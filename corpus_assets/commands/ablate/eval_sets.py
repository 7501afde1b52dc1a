"""Gathers the text on which models are scored: the heldouts that all releases share, and the user's own files."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from corpus_assets.commands.ablate.candidates import Candidate
from corpus_assets.commands.ablate.passages import sample_passages
from corpus_assets.commands.ablate.settings import Settings
from corpus_assets.errors import CorpusError
from corpus_assets.kernels.hashes import digests
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.readers.detection import identify
from corpus_assets.readers.fields import as_text, missing_field
from corpus_assets.readers.files import InputFile, Span
from corpus_assets.readers.records import open_content, read_records
from corpus_assets.readers.settings import WHOLE_FILES, Files
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.progress import Observer
from corpus_assets.stages.clean.screen_items import joined
from corpus_assets.stages.ingest.source_files import list_files

_BATCH_BYTES = 4_000_000
_LEAST_SHARED_BYTES = 10_000  # less than this, shared by chance, says little about either release
_SAME_HELDOUTS = "build them into the same `output` (or with `extends:`), which keeps the heldouts"


@dataclass(frozen=True)
class EvalSet:
    """The passages of one evaluation set that are scored."""

    name: str
    passages: Ragged

    @property
    def bytes(self) -> int:
        return len(self.passages.values)

    @cached_property
    def identity(self) -> str:
        return fingerprint(digests(self.passages).tolist())


def gather_eval_sets(candidates: list[Candidate], settings: Settings, observer: Observer) -> list[EvalSet]:
    """Return the shared heldouts, if any, and the outside sets. Raise `CorpusError` if there is nothing to score."""
    outside = [_outside_set(name, settings, observer) for name in settings.evals]
    # Choosing a corpus by the test split would spoil it for the final model, so it is only the fallback.
    for split in ("validation", "test"):
        if shared := _shared_heldouts(split, candidates, settings, observer):
            if split in settings.evals:
                raise CorpusError(f"--eval: {split} is the name of the releases' shared heldouts; choose another")
            return [shared, *outside]
    without = [candidate.label for candidate in candidates if len(candidate.manifest.counts.splits) == 1]
    cause = f"{without[0]} has no heldouts" if without else "the releases have different heldouts"
    remedy = f"add a `split` to the recipes and {_SAME_HELDOUTS}" if without else _SAME_HELDOUTS
    if not outside:
        raise CorpusError(
            f"{cause}, so there is no text on which to compare fairly; give --eval NAME=FILES, or {remedy}"
        )
    observer.inform(f"Only the --eval sets are scored, since {cause}")
    return outside


def _sampled(name: str, batches: Iterable[Ragged], settings: Settings) -> EvalSet:
    """Sample passages by their digests, so that the order of the releases or files does not change the set."""
    passages = sample_passages(
        batches, settings.passage_bytes, settings.eval_bytes, lambda texts: digests(texts)[:, 0].astype(np.float64)
    )
    return EvalSet(name, passages)


def _text_keys(texts: Ragged) -> np.ndarray:
    """Hash texts without their outer spaces, which decoding from tokens may add."""
    return digests(Ragged.from_strings(pc.ascii_trim_whitespace(texts.strings())))[:, 0]


def _shared_heldouts(split: str, candidates: list[Candidate], settings: Settings, observer: Observer) -> EvalSet | None:
    """Return the documents that are in this split of every release, or None if they are too few."""
    if not all(split in candidate.manifest.counts.splits for candidate in candidates):
        return None
    keys = [np.unique(np.concatenate([*map(_text_keys, candidate.heldout_texts(split))])) for candidate in candidates]
    shared, most = reduce(np.intersect1d, keys), max(map(len, keys))
    batches = candidates[0].heldout_texts(split)
    batches = (texts.take(np.flatnonzero(np.isin(_text_keys(texts), shared))) for texts in batches)
    found = _sampled(split, batches, settings)
    if len(shared) == most:
        return found
    if found.bytes < min(_LEAST_SHARED_BYTES, settings.eval_bytes):
        return None
    observer.warn(
        f"{split}: only the {len(shared):,} of {most:,} documents that every release holds out are scored, which "
        f"favours the release that keeps just such text; to score all, {_SAME_HELDOUTS}"
    )
    return found


def _outside_set(name: str, settings: Settings, observer: Observer) -> EvalSet:
    reading, files = list_files(Path.cwd(), Files(files=settings.evals[name]), f"--eval {name}")
    fields = list(settings.fields.get(name, ["text"]))
    batches = (texts for file in files for texts in _file_texts(file, reading, fields, observer))
    try:
        found = _sampled(name, batches, settings)
    except CorpusError as error:
        option = f" in --field {name}=FIELD" if "no record has the field" in str(error) else ""
        raise CorpusError(f"--eval {name}: {error}{option}") from None
    if not found.bytes:
        raise CorpusError(f"--eval {name}: its files hold no text in {', '.join(fields)}; correct them, or --field")
    return found


def _file_texts(file: InputFile, reading: Files, fields: list[str], observer: Observer) -> Iterator[Ragged]:
    """Yield a file's records in batches, with their fields joined as lines. A plain text file is one record."""
    with open_content(file, reading) as content:
        if identify(content, reading).format == "text":
            reading = reading.model_copy(update={"separator": WHOLE_FILES})
    unreadable = 0
    for records in read_records(Span(file), reading, fields, _BATCH_BYTES):
        if missing := [field for field in fields if field not in records.columns]:
            raise missing_field(file.name, missing[0], records.available)
        columns = [as_text(records.columns[field], field, records.problems, set()).strings() for field in fields]
        unreadable += len(records.problems)
        readable = np.setdiff1d(np.arange(records.count), [*records.problems, *records.skipped]).astype(np.int64)
        yield Ragged.from_strings(joined(*columns)).take(readable)
    if unreadable:
        observer.warn(f"{file.name}: {unreadable:,} of its records cannot be read as text, and are not scored")
