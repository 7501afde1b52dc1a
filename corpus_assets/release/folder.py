"""A release's folder with its typed manifest, as the package itself reads it."""

from dataclasses import dataclass
from pathlib import Path

from corpus_assets.errors import CorpusError
from corpus_assets.release.layout import MANIFEST, OWN_MANIFESTS, release_folder
from corpus_assets.release.manifest import Manifest, OutputEntry


@dataclass(frozen=True)
class ReleaseFolder:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path | str) -> "ReleaseFolder":
        """`folder` is resolved once, so a reader stays on its release when `latest` moves."""
        path = release_folder(folder)
        return cls(path, Manifest.read(path / MANIFEST))

    @property
    def id(self) -> str:
        return self.manifest.id

    @property
    def source_names(self) -> list[str]:
        return [source.name for source in self.manifest.counts.sources]

    def output(self, *formats: str) -> OutputEntry:
        """The first output in one of `formats`, which are in order of preference."""
        for format in formats:
            for output in self.manifest.outputs:
                if output.format == format:
                    return output
        raise CorpusError(f"{self.folder} has no {' or '.join(formats)} output; add one to the recipe's outputs")


def own_manifest(output: OutputEntry) -> str:
    return Path(output.path, OWN_MANIFESTS[output.format]).as_posix()
