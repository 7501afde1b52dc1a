"""Tells whether an input file is damaged, and holds a source to its `max_damaged_files`."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from corpus_assets.errors import CorpusError, DamagedFile
from corpus_assets.readers.files import InputFile, Span
from corpus_assets.readers.records import read_records
from corpus_assets.readers.settings import Files
from corpus_assets.recipe.sources import Source
from corpus_assets.stages.ingest.file_access import require_unchanged, with_retries

MISSING = "it is missing"
_BATCH_BYTES = 1_000_000  # fixed, so that a cause does not depend on `memory`

Result = TypeVar("Result")


def allows_damage(settings: Files) -> bool:
    return isinstance(settings, Source) and bool(settings.max_damaged_files)


def or_damage(settings: Files, action: Callable[[], Result]) -> Result | DamagedFile:
    """Return the action's result, or the damage that it met if the source allows some."""
    try:
        return action()
    except DamagedFile as damage:
        if not allows_damage(settings):
            raise
        return damage


def cause_of_damage(span: Span, settings: Source, other_fields: Sequence[str] = ()) -> str | None:
    """Read the span's records, and return why that fails, or None if it does not."""
    fields = list(dict.fromkeys([*settings.fields, *other_fields]))

    def read() -> str | None:
        count = 0
        try:
            for records in read_records(span, settings, fields, _BATCH_BYTES, settings.keep == "all"):
                if (count := count + records.count) >= (span.limit or count + 1):
                    break
        except DamagedFile as damage:
            require_unchanged(span.file, settings)  # a file that is being rewritten also looks damaged
            return _cause(damage, span.file)
        return None

    return with_retries(span.file, settings, read)


def is_about(damage: DamagedFile, file: InputFile) -> bool:
    """Tell whether the damage is to this file, to one of its members or to its index."""
    return any(str(damage).startswith((f"{part.name}:", f"{part.name}/")) for part in (file, file.index) if part)


def _cause(damage: DamagedFile, file: InputFile) -> str:
    """Return the damage's message without the file's name and the remedy."""
    message = str(damage).removeprefix(f"{file.name}: ").removeprefix(f"{file.name}/")
    cause, _, remedy = message.rpartition("; ")
    return cause or remedy


def most_damaged(settings: Source, file_count: int) -> int:
    """Return how many of a source's `file_count` files may be damaged or missing. One file must be left."""
    limit = settings.max_damaged_files
    return min(limit if isinstance(limit, int) else int(limit * file_count + 1e-9), max(file_count - 1, 0))


def require_few_damaged(settings: Source, causes: Mapping[str, str], file_count: int) -> None:
    """Raise if the files in `causes` are more than the source allows."""
    if len(causes) <= most_damaged(settings, file_count):
        return
    limit, first = settings.max_damaged_files, min(causes)
    spelled = f"{limit:,}" if isinstance(limit, int) else f"{limit * 100:g}%"
    excess, remedy = f"over its max_damaged_files ({spelled})", "raise max_damaged_files"
    if len(causes) == file_count:
        excess, remedy = "which is all of them", "correct files"
    raise CorpusError(
        f"source {settings.name}: at least {len(causes):,} of {file_count:,} files are damaged or missing, {excess}. "
        f"The first is {first}: {causes[first]}. Restore them, or {remedy}"
    )
