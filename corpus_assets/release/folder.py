"""Opens a release's folder with its typed manifest, for use inside the package."""

from dataclasses import dataclass
from pathlib import Path

from corpus_assets.release.layout import MANIFEST, release_folder
from corpus_assets.release.manifest import Manifest


@dataclass(frozen=True)
class ReleaseFolder:
    """A release's resolved folder and its parsed manifest."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path | str) -> "ReleaseFolder":
        """Open a release. The path is resolved once, so a reader stays on its release when `latest` moves."""
        path = release_folder(folder)
        return cls(path, Manifest.read(path / MANIFEST))

    @property
    def id(self) -> str:
        return self.manifest.id

    @property
    def source_names(self) -> list[str]:
        return [source.name for source in self.manifest.counts.sources]

    def joins_repositories(self, source: int) -> bool:
        """Tell whether the source with this code has `repositories`, or had them when its heldouts were chosen."""
        if self.source_names[source] in self.manifest.frozen_settings.repository_markers:
            return True
        sources = self.manifest.settings["sources"]
        return source < len(sources) and "repositories" in sources[source]
