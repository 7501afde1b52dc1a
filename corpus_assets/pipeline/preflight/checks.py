"""Finds the mistakes that would otherwise stop a build halfway."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.preflight.costs import Costs, costs_of
from corpus_assets.pipeline.preflight.sample import take_sample
from corpus_assets.readers.fields import missing_field
from corpus_assets.readers.files import InputFile
from corpus_assets.runtime.objects.cache import cache_folder
from corpus_assets.runtime.places import stored
from corpus_assets.stages.clean.source_warnings import SourceWarning, merged
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.stages.ingest.probe import Probe, probe
from corpus_assets.stages.ingest.source_files import ListedSource

_LEAST_PROBES, _MOST_PROBES = 24, 200
_BYTES_PER_PROBE = 64_000_000  # between those limits; a probe may decompress megabytes
_PROBES_PER_TASK = 8
_QUICK_BYTES = 200_000_000  # cleaning this little finds any damaged file within seconds anyway
# No input needs this many times its size, so with that much room nothing is read to find out.
_AMPLE_ROOM = 200
_ESTIMATE_ERROR = 1.15
_SPARE_ROOM = 2  # text is stored plainly only if the build then fits this many times


def check_before_cleaning(build: Build, pieces: list[Piece]) -> bool:
    """Probe the files of the `pieces` that are yet to be cleaned, and check that the disk has room for the build.

    Return whether the cleaned text should be compressed, which takes a seventh of a build's time.
    """
    due = [piece for piece in pieces if not build.cleaner.is_cleaned(piece)]
    build.raw.unpack(due)
    if sum(piece.size for piece in due) < _QUICK_BYTES:
        due = list({piece.code: piece for piece in reversed(due)}.values())
    check_inputs(build, due)
    work_free, output_free = map(_free, _folders(build))
    is_sent = bool(stored(build.recipe.work_folder)) or not build.context.workers.are_local
    if min(work_free, output_free) >= _AMPLE_ROOM * sum(piece.size for piece in build.raw.pieces):
        return is_sent
    sample = take_sample(build, thorough=False)
    check_disk(build, costs := costs_of(build, sample))
    needed = costs.work_bytes + costs.scratch_bytes + costs.release_bytes + sample.total("cleaned_bytes")
    return is_sent or work_free < _SPARE_ROOM * needed


def check_inputs(build: Build, pieces: list[Piece]) -> None:
    """Load the tokenizers, screens and exclusions, and probe files of every source for the fields it names."""
    _ = build.space, build.inputs.exclusions
    build.cleaner.prepare()
    starts = [piece for piece in pieces if piece.spans[0].number == 0]
    firsts = {piece.code: piece for piece in reversed(starts)}
    count = min(max(sum(piece.size for piece in pieces) // _BYTES_PER_PROBE, _LEAST_PROBES), _MOST_PROBES)
    chosen = list(dict.fromkeys([*firsts.values(), *starts[:: len(starts) // count + 1]]))
    batches = [chosen[at : at + _PROBES_PER_TASK] for at in range(0, len(chosen), _PROBES_PER_TASK)]
    results = build.context.run(
        "Probing inputs", _probe_all, [(batch, build.space.limits.largest_id) for batch in batches]
    )
    probes = [result for batch in results for result in batch]
    warnings: list[SourceWarning] = []
    for source in build.inputs.sources:
        probed = [(piece, result) for piece, result in zip(chosen, probes, strict=True) if piece.code == source.code]
        warnings += _check_fields(
            source,
            [piece.spans[0].file for piece, _ in probed],
            [result for _, result in probed if result.readable],
        )
    for warning in merged(warnings):
        build.context.observer.warn(warning)


def _check_fields(source: ListedSource, probed: list[InputFile], probes: list[Probe]) -> Iterator[SourceWarning]:
    """Raise, or yield a warning, for each of the source's fields that no probe found.

    A missing payload field is an error. Another field may yet turn up in a later record, so it gets only a warning,
    unless every file's schema has been seen.
    """
    settings = source.settings
    all_seen = len(probed) == len(source.files) + source.unseen
    certain = all_seen and all(file.format and settings.reader(file.format).same_fields for file in probed)
    for field in settings.fields if probes else ():
        if any(field in result.found for result in probes):
            continue
        if certain or field == settings.payload:
            raise missing_field(f"source {settings.name} ({probed[0].name})", field, probes[0].available)
        yield SourceWarning(field, settings.name, f"source {settings.name}: its first records have no field {field!r}")


def _probe_all(pieces: list[Piece], largest_id: int) -> list[Probe]:
    return [probe(piece, largest_id) for piece in pieces]


def _folders(build: Build) -> list[Path]:
    """Return the work and output folders, or their nearest ancestors that exist, or the cache for a stored one."""
    folders = (build.recipe.work_folder, build.recipe.output_folder)
    wanted = [cache_folder() if stored(path) else path.absolute() for path in folders]
    return [next(folder for folder in [path, *path.parents] if folder.exists()) for path in wanted]


def _free(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def check_disk(build: Build, expected: Costs) -> None:
    """Raise `CorpusError` if the work folder or the output folder lacks the room that the build is expected to need."""
    work, output = _folders(build)
    work_bytes = expected.work_bytes - expected.cached_bytes + expected.scratch_bytes
    if stored(build.recipe.work_folder):  # copies in the cache make way, but local workers' scratch does not
        work_bytes = expected.scratch_bytes if build.context.workers.are_local else 0
    needs = [(work, work_bytes), (output, 0 if stored(build.recipe.output_folder) else expected.release_bytes)]
    if work.stat().st_dev == output.stat().st_dev:
        needs = [(output, sum(size for _, size in needs))]
    for folder, size in needs:
        if size > _free(folder) * _ESTIMATE_ERROR:
            raise CorpusError(
                f"{folder}: the build needs about {size / 1e6:,.0f} MB more disk, "
                f"and {_free(folder) / 1e6:,.0f} MB are free; free some, or move output or work"
            )
