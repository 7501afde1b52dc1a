"""Gathers real Chinese, Russian and Hindi prose from Debian's translated manuals, programs and sayings."""

import contextlib
import gettext
import gzip
import html
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

# Each language's letters, and the packages that hold text in it.
LANGUAGES = {
    "chinese": (
        "\u4e00-\u9fff",
        "libreoffice-help-zh-cn manpages-zh debian-reference-zh-cn fortunes-zh gimp-help-zh-cn",
    ),
    "russian": ("\u0400-\u04ff", "libreoffice-help-ru manpages-ru fortunes-ru gimp-help-ru"),
    "hindi": ("\u0900-\u097f", "libreoffice-help-hi libreoffice-l10n-hi"),
}
_LINES_PER_DOCUMENT = 40


def gather(folder: Path) -> None:
    """Write a Parquet file for each language. A line is kept once, and only if half of its bytes are in the script.

    That leaves out the menus that every page repeats, which would flatter any cache of words.
    """
    folder.mkdir(parents=True)
    for language, (letters, packages) in LANGUAGES.items():
        foreign = re.compile(f"[^{letters}]")
        lines = dict.fromkeys(line.strip() for text in _texts(packages) for line in text.splitlines())
        kept = [line for line in lines if 2 * len(foreign.sub("", line).encode()) > len(line.encode())]
        documents = ["\n".join(kept[at : at + _LINES_PER_DOCUMENT]) for at in range(0, len(kept), _LINES_PER_DOCUMENT)]
        pq.write_table(pa.table({"text": pa.array(documents, pa.large_string())}), folder / f"{language}.parquet")


def _texts(packages: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        unpack = f"apt-get download -qq {packages} && for package in *.deb; do dpkg-deb -x $package .; done"
        subprocess.run(unpack, shell=True, cwd=scratch, check=True)
        for file in sorted(Path(scratch).glob("usr/**/*")):
            if file.is_file() and not file.is_symlink():
                with contextlib.suppress(UnicodeDecodeError):  # images, indexes and other encodings
                    yield _text_of(file)


def _text_of(file: Path) -> str:
    if file.suffix == ".mo":
        with file.open("rb") as catalog:
            return "\n".join(text for key, text in gettext.GNUTranslations(catalog)._catalog.items() if key)
    text = (gzip.decompress if file.suffix == ".gz" else bytes)(file.read_bytes()).decode()
    return html.unescape(re.sub(r"<[^>]*>", "", text)) if file.suffix == ".html" else text
