"""Raw text to a verified pretraining corpus. The other public modules are `loader`, `steps` and `definitions`."""

from corpus_assets.api import ablation_asset, build, corpus_definitions
from corpus_assets.errors import CorpusError
from corpus_assets.release.reader import Release, open_release
from corpus_assets.version import __version__

__all__ = ["CorpusError", "Release", "__version__", "ablation_asset", "build", "corpus_definitions", "open_release"]
