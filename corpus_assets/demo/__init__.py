"""Provides the demo: real text from this machine, and recipes that build from it."""

from pathlib import Path

KINDS = ("family-split", "merge", "cramming", "text")
DEFAULT_FOLDER = Path("corpus-demo")
