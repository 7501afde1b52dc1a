"""Tracks which files of a release have been written, so that an interrupted build can resume."""

from dataclasses import dataclass
from pathlib import Path

from corpus_assets.outputs.parts import Part
from corpus_assets.runtime.files import flush_to_disk, has_sha256, read_sealed, stamp, write_sealed
from corpus_assets.runtime.fingerprint import fingerprint


@dataclass(frozen=True)
class StagedRelease:
    """A release that is not yet verified. A receipt per part makes writing resumable."""

    folder: Path  # for the receipts
    release: Path

    def _receipt(self, part: Part) -> Path:
        return self.folder / "receipts" / fingerprint(part.file)

    def record(self, part: Part, checksums: dict[str, str]) -> None:
        """Flush the part's files to disk and write its receipt. This blocks, so workers leave it to the asset."""
        for name in checksums:
            flush_to_disk(self.release / name)
        write_sealed(
            self._receipt(part), {name: [stamp(self.release / name), checksum] for name, checksum in checksums.items()}
        )

    def checksums(self, part: Part) -> dict[str, str] | None:
        """Return the checksums of the part's files, or None unless all are written and unchanged since."""
        marks = read_sealed(self._receipt(part))
        if not marks:
            return None
        checksums = {name: checksum for name, (_, checksum) in marks.items()}
        if touched := [name for name, (written, _) in marks.items() if stamp(self.release / name) != written]:
            # A linked file gets a new stamp whenever another of its links comes or goes.
            if not (part.unchanged and all(has_sha256(self.release / name, checksums[name]) for name in touched)):
                return None
            self.record(part, checksums)
        return checksums
