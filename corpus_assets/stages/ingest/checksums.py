"""Computes the checksums of input files, and caches each until its file changes."""

import hashlib
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from corpus_assets.errors import DamagedFile
from corpus_assets.kernels.batches import batched_by_weight
from corpus_assets.readers.files import InputFile, open_raw
from corpus_assets.readers.settings import Files
from corpus_assets.runtime.files import read_sealed, write_sealed
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.damage import or_damage
from corpus_assets.stages.ingest.file_access import require_unchanged, with_retries

_TASK_BYTES = 32_000_000
_FILE_COST = 32_000  # opening a file takes about as long as hashing this much
_SAVE_SECONDS = 10

Wanted = tuple[InputFile, Files]


def checksum_of(file: InputFile, settings: Files) -> str:
    """Return the checksum that the file's server gave, or else read the file and compute its SHA-256."""

    def compute() -> str:
        try:
            with open_raw(file, settings.storage_options) as stream:
                digest = hashlib.sha256()
                while block := stream.read(8 << 20):
                    digest.update(block)
        except (FileNotFoundError, PermissionError) as error:
            raise DamagedFile(
                f"{file.name}: cannot read it ({error.strerror}); restore it or its permissions"
            ) from None
        require_unchanged(file, settings)
        return f"sha256:{digest.hexdigest()}"

    return file.server_checksum or with_retries(file, settings, compute)


def _checksum_all(wanted: list[Wanted]) -> list[str | DamagedFile]:
    return [or_damage(settings, partial(checksum_of, file, settings)) for file, settings in wanted]


class Checksums:
    """A cache of the input files' checksums, stored in the work folder."""

    def __init__(self, work: Path) -> None:
        self._file = work / "checksums.json"
        self._known: dict[str, list[str]] = read_sealed(self._file) or {}

    def known(self, file: InputFile) -> str | None:
        """Return the file's checksum, or None if it was never computed or the file has changed since."""
        remembered, checksum = self._known.get(file.location, ("", ""))
        return file.server_checksum or (checksum if remembered == file.stamp else None)

    def of_content(self, file: InputFile) -> list[str] | None:
        """Return the checksums of the file and of its index, if it has one. Return None until all are known."""
        checksum, index_checksum = self.known(file), file.index and self.known(file.index)
        if not checksum or (file.index and not index_checksum):
            return None
        return [checksum, index_checksum] if index_checksum else [checksum]

    def compute(self, context: Context, wanted: Iterable[Wanted]) -> dict[InputFile, DamagedFile]:
        """Checksum, on the workers, those of the files and their indexes whose checksums are not known yet.

        Return the damage that was met in sources that allow some.
        """
        damage = {}
        files = {file.location: (file, settings) for main, settings in wanted for file in (main, main.index) if file}
        missing = [(file, settings) for file, settings in files.values() if not self.known(file)]
        weights = [file.size + _FILE_COST for file, _ in missing]
        batches = [missing[batch] for batch in batched_by_weight(weights, _TASK_BYTES)]
        saved = time.monotonic()
        tasks = [(batch,) for batch in batches]
        for number, results in context.as_done("Checksumming inputs", _checksum_all, tasks):
            for (file, _), checksum in zip(batches[number], results, strict=True):
                if isinstance(checksum, DamagedFile):
                    damage[file] = checksum
                else:
                    self._known[file.location] = [file.stamp, checksum]
            if time.monotonic() - saved > _SAVE_SECONDS:
                write_sealed(self._file, self._known)
                saved = time.monotonic()
        if batches:
            write_sealed(self._file, self._known)
        return damage
