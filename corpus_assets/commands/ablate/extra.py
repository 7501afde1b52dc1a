"""Checks for the libraries of the extra `ablate`, without importing them."""

from importlib import util

from corpus_assets.errors import CorpusError


def require_extra() -> None:
    """Raise `CorpusError` unless the extra is installed."""
    if missing := [module for module in ("torch", "transformers") if util.find_spec(module) is None]:
        raise CorpusError(
            f'an ablation needs {" and ".join(missing)}; run `pip install ".[ablate]"` in the corpus-assets folder'
        )
