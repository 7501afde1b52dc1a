"""A release while it is being written."""

from dataclasses import dataclass
from pathlib import Path

from corpus_assets.outputs.parts import Part
from corpus_assets.runtime.files import flush_to_disk, read_sealed, stamp, write_sealed
from corpus_assets.runtime.fingerprint import fingerprint


@dataclass(frozen=True)
class StagedRelease:
    """A release that is not yet verified. A receipt per part makes writing resumable."""

    folder: Path

    @property
    def release(self) -> Path:
        return self.folder / "release"

    def _receipt(self, part: Part) -> Path:
        return self.folder / "receipts" / fingerprint(part.file)

    def record(self, part: Part, checksums: dict[str, str]) -> None:
        """Waits for the disk, which is why a worker leaves this to the asset's process."""
        for name in checksums:
            flush_to_disk(self.release / name)
        write_sealed(self._receipt(part), {name: [stamp(self.release / name), own] for name, own in checksums.items()})

    def checksums(self, part: Part) -> dict[str, str] | None:
        """Those of the part's files, if they are all written and untouched since."""
        marks = read_sealed(self._receipt(part))
        if marks and all(stamp(self.release / name) == written for name, (written, _) in marks.items()):
            return {name: checksum for name, (_, checksum) in marks.items()}
        return None
