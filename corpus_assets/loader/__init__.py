"""The loader reads a release in training code.

It needs only NumPy; `corpus_assets.loader.torch` adds a torch dataset.
"""

from corpus_assets.loader.evaluation import Score, Window, evaluate, heldout_windows, summarize
from corpus_assets.loader.token_loader import TokenLoader

__all__ = ["Score", "TokenLoader", "Window", "evaluate", "heldout_windows", "summarize"]
