"""Locates the folder in which the commands keep their Dagster instance and share what they know of each other."""

import os
from pathlib import Path


def dagster_home() -> Path:
    """Return DAGSTER_HOME, or else a folder in the user's data directory."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    return Path(os.environ.get("DAGSTER_HOME") or data / "corpus-assets/dagster").expanduser().absolute()
