"""Keeps track of the damaged files that a build goes on without.

No file is read just to check it. A file whose reading fails becomes a suspect, and is read again, alone and whole. That
rules out a passing fault, and gives one cause whichever piece failed first. The verdicts are kept in the work folder.
"""

from collections.abc import Sequence
from functools import cached_property

from corpus_assets.errors import DamagedFile
from corpus_assets.kernels.batches import batched_by_weight
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.readers.files import InputFile, Span
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sources import Source
from corpus_assets.release.manifest import DamagedEntry
from corpus_assets.runtime.files import read_sealed, write_sealed
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.runner import Runner
from corpus_assets.stages.clean.verdicts import names_in
from corpus_assets.stages.ingest.damage import MISSING, cause_of_damage, is_about, most_damaged, require_few_damaged
from corpus_assets.stages.ingest.source_files import ListedSource

_RECORD = "damaged.json"
_BATCH_BYTES, _BATCH_FILES = 16_000_000, 1000


def may_heal(recipe: Recipe) -> bool:
    """Tell whether the last build left out a remote file, which a server may now send well under the same stamp."""
    return any(
        "://" in name for causes in (read_sealed(recipe.work_folder / _RECORD) or {}).values() for name in causes
    )


class DamagedFiles:
    """The files of each source that have proved damaged, with the causes."""

    def __init__(self, runner: Runner, inputs: Inputs) -> None:
        self._runner, self._inputs, self._recipe = runner, inputs, inputs.recipe
        self._file = inputs.recipe.work_folder / _RECORD
        self._failures: dict[int, dict[InputFile, DamagedFile]] = {}  # by source, those that await `settle`
        self._neighbours: dict[int, list[InputFile]] = {}
        self._acquitted: set[InputFile] = set()

    def _key(self, source: ListedSource) -> str:
        """Fingerprint all that decides which damage a build meets, so that no verdict of an earlier build adds to it.

        A pilot and `max_documents` read only parts of files, and which parts depends on all the other files.
        """
        settings, pilot = source.settings, self._recipe.pilot
        reading = [settings.reading(), settings.max_documents, self._where_fields(source)]
        return fingerprint(settings.name, source.stamps(), reading, pilot and [pilot.share, self._recipe.seed])

    def _where_fields(self, source: ListedSource) -> list[str]:
        return names_in(self._recipe.conditions_for(source.settings))

    @cached_property
    def _causes(self) -> list[dict[str, str]]:
        stored = read_sealed(self._file) or {}
        return [
            stored.get(self._key(source), {}) if stored and source.settings.max_damaged_files else {}
            for source in self._inputs.sources
        ]

    def _save(self) -> None:
        sources = zip(self._inputs.sources, self._causes, strict=True)
        write_sealed(self._file, {self._key(source): causes for source, causes in sources if causes})

    def of(self, source: ListedSource) -> dict[str, str]:
        """Return the cause for each damaged or missing file, by name. Raise if they are more than the source allows."""
        causes = dict.fromkeys(source.missing, MISSING) | self._causes[source.code]
        require_few_damaged(source.settings, causes, source.file_count)
        return causes

    def entries(self) -> list[DamagedEntry]:
        """List the damaged and missing files of all sources, for the manifest."""
        return [
            DamagedEntry(source=source.settings.name, file=name, cause=cause)
            for source in self._inputs.sources
            for name, cause in sorted(self.of(source).items())
        ]

    def try_again(self) -> None:
        """Read the damaged files again. If a source's verdicts have changed, forget them, to be found anew."""
        if not read_sealed(self._file):
            return
        for source, causes in zip(self._inputs.sources, self._causes, strict=True):
            if self._examined(source, [file for file in source.files if file.name in causes]) != causes:
                causes.clear()
        self._save()

    def suspect(self, source: ListedSource, spans: Sequence[Span], damage: DamagedFile) -> None:
        """Note that reading these spans met `damage`. Raise at once if that takes the source over its limit."""
        failures = self._failures.setdefault(source.code, {})
        if not (file := next((span.file for span in spans if is_about(damage, span.file)), None)):
            raise damage
        failures[file] = damage
        # Otherwise a bundle would be cleaned again for each of its damaged files.
        whole = [span.file for span in spans if span.whole and span.limit is None]
        self._neighbours.setdefault(source.code, []).extend(whole)
        if len(failures) + len(self.of(source)) > most_damaged(source.settings, source.file_count):
            self._judge(source)

    def settle(self) -> bool:
        """Examine the suspects, and record those that are damaged. Return whether there were any suspects."""
        sources = [self._inputs.sources[code] for code in self._failures]
        for source in sources:
            self._judge(source)
        self._failures.clear()
        return bool(sources)

    def _judge(self, source: ListedSource) -> None:
        failures, self._failures[source.code] = self._failures[source.code], {}
        causes = self._examined(source, list(dict.fromkeys([*failures, *self._neighbours.pop(source.code, [])])))
        self._causes[source.code] |= causes
        self._save()
        self.of(source)
        for file, damage in failures.items():
            if file.name not in causes:
                if file in self._acquitted:  # it fails again and again, but not when it is examined
                    raise damage
                self._acquitted.add(file)

    def _examined(self, source: ListedSource, files: list[InputFile]) -> dict[str, str]:
        """Read these files on the workers, and return the causes for those that are damaged."""
        weights = [file.size + _BATCH_BYTES // _BATCH_FILES for file in files]
        batches = [files[batch] for batch in batched_by_weight(weights, _BATCH_BYTES)]
        tasks = [(batch, source.settings, self._where_fields(source)) for batch in batches]
        results = self._runner.run(f"Examining damage in {source.settings.name}", _causes_among, tasks)
        return {name: cause for causes in results for name, cause in causes.items()}


def _causes_among(files: list[InputFile], settings: Source, other_fields: list[str]) -> dict[str, str]:
    return {file.name: cause for file in files if (cause := cause_of_damage(Span(file), settings, other_fields))}
